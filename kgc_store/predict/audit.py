"""What in a graph looks wrong: facts that a model which never saw them doubts, and axioms that the facts ignore."""

from dataclasses import dataclass, replace

import numpy as np

from kgc_store.arrays import Bools, Floats, Ints, distinct_rows, flagged, related
from kgc_store.errors import LearningError
from kgc_store.graph import Graph, Typing, hold_out
from kgc_store.learn.choices import fit
from kgc_store.learn.effort import Effort, blocks
from kgc_store.learn.embeddings import as_triples, both_ways, forward
from kgc_store.learn.recipe import Recipe
from kgc_store.predict.backtest import HELD_SHARE, LEAST_FACTS
from kgc_store.predict.candidates import shortlist
from kgc_store.predict.evidence import Evidence
from kgc_store.predict.ranker import fit_across_slots, folds_of
from kgc_store.predict.weighing import among, learn_beside

FOLDS = 5
_MOST_LESSONS = 20_000
"""Facts of one fold that get corrupted copies."""
_CHUNK = 400_000


def doubt_facts(graph: Graph, recipe: Recipe, seed: int, effort: Effort) -> tuple[Ints, Floats]:
    """The facts, and for each the log odds that it is one rather than a likely mistake.

    Each fold's facts are described by embeddings, rules and slots learned from the other folds. A ranker then learns
    to tell them from corrupted copies, and scores each fact with the network that did not see it. Facts that the
    others entail cannot be held out, and are left out.
    """
    if len(graph.facts) < LEAST_FACTS:
        raise LearningError(f"{len(graph.facts):,} facts are too few to judge each other; that takes {LEAST_FACTS}")
    facts, rows, lessons = [], [], []
    for fold in range(FOLDS):
        effort.progress("audit", fold, FOLDS)
        part = replace(effort.share(1 / (FOLDS - fold + 0.5)), progress=lambda *_: None)
        rng = np.random.default_rng([seed, fold])
        rest, held = hold_out(graph, 1 / FOLDS, np.random.default_rng(seed), fold)
        # The audited facts must not steer the training either, so a few others do.
        training, steering = hold_out(rest, min(HELD_SHARE, 1000 / len(rest.facts)), rng)
        fitted = fit(training, steering, recipe, seed, part.share(0.6))
        recipe, evidence = fitted.recipe, learn_beside(fitted, rest, seed, part.share(0.5)).evidence(rest)
        facts.append(held)
        rows.append(_describe(evidence, held, part))
        sample = rng.permutation(len(held))[:_MOST_LESSONS]
        wrong = _corrupted(evidence, held[sample], rng, part)
        wrong = wrong[~among(wrong, graph.facts)]
        lessons.append((held[sample], rows[-1][sample], np.ones(len(sample), np.bool_)))
        lessons.append((wrong, _describe(evidence, wrong, part), np.zeros(len(wrong), np.bool_)))
    effort.progress("audit", FOLDS, FOLDS)
    triples, described, labels = map(np.concatenate, zip(*lessons, strict=True))
    if labels.all():
        raise LearningError("every link that could be made is a fact, so none looks less likely than another")
    ranker = fit_across_slots(described, triples, labels, graph.n_predicates, seed, effort)
    scores = [
        ranker.scores(some, held[:, 1], effort)[np.arange(len(held)), folds_of(held)]
        for held, some in zip(facts, rows, strict=True)
    ]
    return np.concatenate(facts), np.concatenate(scores)


def _describe(evidence: Evidence, triples: Ints, effort: Effort) -> Floats:
    chunks = blocks(len(triples), _CHUNK) or [slice(0, 0)]
    return np.concatenate([evidence.describe(forward(triples[chunk]), effort)[0] for chunk in chunks])


def _corrupted(evidence: Evidence, facts: Ints, rng: np.random.Generator, effort: Effort) -> Ints:
    """Mistakes of two kinds, for each end of each fact: another fact's value, and a value that the model favours."""
    queries = both_ways(facts)
    queries = queries[np.argsort(queries[:, 1], kind="stable")]
    starts, stops = (np.searchsorted(queries[:, 1], queries[:, 1], side) for side in ("left", "right"))
    swapped = np.column_stack([queries[:, :2], queries[rng.integers(starts, stops), 2]])
    favoured = shortlist(evidence, distinct_rows(queries[:, :2]), _FAVOURED, effort)
    return distinct_rows(as_triples(np.concatenate([swapped, rng.permutation(favoured)[: len(queries)]])))


_FAVOURED = 10


@dataclass(frozen=True)
class Misfits:
    """The entities at one end of a property whose stated classes have nothing to do with its domain or range."""

    typed: int
    """Entities at that end with any stated class."""
    entities: Ints
    disjoint: int
    """How many of `entities` are in a class that is declared disjoint with it: a contradiction in OWL's sense."""
    usual_class: int
    """The commonest stated class of `entities`, or -1."""


def misfits(graph: Graph, typing: Typing, role: int, classes: Ints) -> Misfits:
    """For an axiom that puts the subjects of a role into one of `classes`.

    RDFS itself would only infer the class. So an entity fits if it has one of the classes, or if all it has are more
    general ones: a person may well be a musician.
    """
    schema, above = graph.schema, graph.schema.superclasses
    roles = flagged(2 * schema.n_properties, schema.implies[:, [role]].nonzero()[0])
    facts = graph.facts
    ends = flagged(graph.n_entities, facts[roles[2 * facts[:, 1]], 0], facts[roles[2 * facts[:, 1] + 1], 2])
    typed = np.flatnonzero(ends & (np.diff(typing.asserted.indptr) > 0))
    stated = typing.asserted[typed]

    def having(wanted: Bools) -> Bools:
        return np.asarray(stated @ wanted, np.bool_)

    general = [flagged(graph.n_classes, related(above, classes[[at]])[1]) for at in range(len(classes))]
    excluded = np.logical_and.reduce([having(schema.disjoint @ each) for each in general])
    unrelated = ~having(flagged(graph.n_classes, classes)) & having(~np.logical_or.reduce(general))
    entities = typed[unrelated | excluded]
    own = graph.types[flagged(graph.n_entities, entities)[graph.types[:, 0]], 1]
    own = own[~schema.anonymous_classes[own]]
    return Misfits(len(typed), entities, int(excluded.sum()), int(np.bincount(own).argmax()) if len(own) else -1)
