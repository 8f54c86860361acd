"""From a model and its predictions to a publication."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kgc_store.declared import declared_in
from kgc_store.graph import Entailment, Knowledge
from kgc_store.publish.graphs import write_publication
from kgc_store.publish.names import Names
from kgc_store.publish.output import Output
from kgc_store.publish.publication import Publication, Record, Run, now
from kgc_store.publish.records import plain_triples, rule_triples
from kgc_store.settings import Settings
from kgc_store.store import Store, prefixes
from kgc_store.vocabulary import BLANK

if TYPE_CHECKING:
    from kgc_store.model import Model, Prediction, Rule

_LEARNED = (
    "model",
    "dim",
    "distance",
    "epochs",
    "training",
    "quality",
    "missing_share",
    "missing_share_source",
    "no_confidence",
)
_UNRECORDED = ("output-store", "output-file", "cluster")
"""A URL may hold a secret, and a path says nothing to the store's readers."""


def publish_predictions(
    store: Store, model: "Model", predictions: Iterable["Prediction"], graph: str = Output().output_graph
) -> Run:
    """Make these predictions the content of `graph`, with their rules, λ and a record of the run.

    This is the last step of `sync_store` alone: it has no gate, and starts the history anew.
    """
    output = Output(output_graph=str(graph))
    run = begin_run(model.knowledge, recorded(model.learning, output))
    publication = publication_of(run, model, predictions, Names(prefixes(store)))
    write_publication(store, output.graphs, publication, [publication.run], None)
    return publication.run


def recorded(*groups: Settings) -> dict[str, Any]:
    """The settings that have a value, by key, as JSON holds them."""
    values = {each.key: getattr(group, each.name) for group in groups for each in declared_in(type(group))}
    return {
        key: value.name if isinstance(value, Path) else list(map(str, value)) if isinstance(value, tuple) else value
        for key, value in values.items()
        if value not in (None, ()) and key not in _UNRECORDED
    }


def begin_run(knowledge: Knowledge, settings: dict[str, Any]) -> Run:
    return Run(
        facts=len(knowledge.graph.facts),
        types=len(knowledge.graph.types),
        source_graphs=knowledge.source_graphs,
        left_out=knowledge.left_out,
        settings=settings,
    )


def learned_by(model: "Model") -> dict[str, Any]:
    summary = model.summary
    return {name: summary[name] for name in _LEARNED if summary.get(name) is not None}


def publication_of(run: Run, model: "Model", predictions: Iterable["Prediction"], names: Names) -> Publication:
    rules: dict[str, str] = {}

    @cache
    def cite(rule: "Rule") -> str | None:
        if any(str(constant).startswith(BLANK) for constant in (rule.head_constant, rule.body_constant)):
            return None
        node, text = rule_triples(rule, names.brief)
        rules.setdefault(node, text)
        return node

    records = []
    for each in predictions:
        confidence = None if each.confidence is None else float(each.confidence)
        triple = str(each.subject), str(each.predicate), str(each.object)
        evidence = bool(each.outside_domain), bool(each.outside_range), tuple(filter(None, map(cite, each.rules)))
        records.append(Record(*triple, float(each.score), confidence, run.started, confidence, *evidence))
    weights = {str(predicate): (float(d), float(r)) for predicate, (d, r) in model.schema_weights.items()}
    run = replace(run, ended=now(), written=len(records), learned=run.learned or learned_by(model))
    return Publication(run=run, records=records, rules=rules, weights=weights)


def deductions_of(knowledge: Knowledge) -> bytes:
    """What the axioms entail and the store does not state, as N-Triples."""
    terms, entailment = knowledge.terms, Entailment(knowledge.graph)
    entities = terms.entities
    facts = ((entities[s], terms.properties[p], entities[o]) for s, p, o in entailment.deductions().tolist())
    types = ((entities[e], terms.type_predicate, terms.classes[c]) for e, c in entailment.type_deductions().tolist())
    return plain_triples(facts) + plain_triples(types)
