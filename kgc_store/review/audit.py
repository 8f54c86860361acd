"""Finding what is wrong in a store, rather than missing."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from kgc_store.graph import Knowledge, close_types
from kgc_store.job.definition import WAIT_TO_PUBLISH, Job
from kgc_store.job.models import as_job
from kgc_store.job.source import read_source
from kgc_store.learn.effort import working
from kgc_store.model.memory import require_room
from kgc_store.model.training import recipe_of
from kgc_store.predict.audit import TooFewFactsError, doubt_facts, misfits
from kgc_store.predict.completion import require_facts
from kgc_store.progress import Progress, silent
from kgc_store.publish.findings import DoubtedAxiom, DoubtedFact, Findings, audit_graph, findings_graph
from kgc_store.publish.publication import now
from kgc_store.publish.staging import check_writable, replace_graph
from kgc_store.settings import Learning
from kgc_store.vocabulary import BLANK

if TYPE_CHECKING:
    from kgc_store.store.opening import Location

LEAST_SHARE, LEAST_ENTITIES = 0.1, 3
"""Fewer misfits are more likely wrong facts than a wrong axiom."""
_EXAMPLES = 3


def audit_store(
    job: "Job | Location", *, limit: int | None = 100, write: bool = False, progress: Progress = silent
) -> Findings:
    """The `limit` least plausible facts, and the axioms that the facts contradict. `write` keeps them in a graph."""
    job = as_job(job)
    graph = audit_graph(job.output.graphs)
    with job.open_both() as (store, output):
        if write:
            check_writable(output, graph)
        knowledge = read_source(store, job.reading, progress, output).knowledge
    findings = audit(knowledge, job.learning, limit, progress)
    if write:
        with job.open_output(WAIT_TO_PUBLISH) as store:
            replace_graph(store, graph, findings_graph(findings, graph))
    return findings


def audit(knowledge: Knowledge, learning: Learning, limit: int | None = 100, progress: Progress = silent) -> Findings:
    graph, terms = knowledge.graph, knowledge.terms
    require_facts(graph)
    recipe = recipe_of(knowledge, learning)
    require_room(graph, recipe, True)
    axioms = sorted(_doubted_axioms(knowledge), key=lambda each: (-each.outside / each.typed, each.axiom))
    try:
        with working(learning.threads, learning.time_budget, progress, learning.cluster) as effort:
            triples, scores = doubt_facts(graph, recipe, learning.seed, effort)
    except TooFewFactsError as error:
        return Findings(now(), 0, [], axioms, str(error))
    order = np.argsort(scores, kind="stable")
    order = order[~graph.anonymous[triples[order, ::2]].any(axis=1)][:limit]
    facts = [
        DoubtedFact((terms.entities[s], terms.predicates[p], terms.entities[o]), score)
        for (s, p, o), score in zip(triples[order].tolist(), scores[order].tolist(), strict=True)
    ]
    return Findings(now(), len(triples), facts, axioms)


def _doubted_axioms(knowledge: Knowledge) -> Iterator[DoubtedAxiom]:
    terms, typing = knowledge.terms, close_types(knowledge.graph)
    for role, axiom in knowledge.declarations:
        names = (axiom.property, *axiom.classes)
        classes = [terms.class_ids[name] for name in axiom.classes if name in terms.class_ids]
        if not classes or any(name.startswith(BLANK) for name in names):
            continue
        found = misfits(knowledge.graph, typing, role, np.array(classes))
        if found.disjoint or len(found.entities) >= max(LEAST_ENTITIES, LEAST_SHARE * found.typed):
            named = found.entities[~knowledge.graph.anonymous[found.entities]]
            examples = tuple(terms.entities[entity] for entity in named[:_EXAMPLES].tolist())
            usual = terms.classes[found.usual_class] if found.usual_class >= 0 else None
            yield DoubtedAxiom(axiom, found.typed, len(found.entities), found.disjoint, usual, examples)
