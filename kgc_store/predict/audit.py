"""What in a graph looks wrong: facts that a model which never saw them doubts, and axioms that the facts ignore."""

from dataclasses import dataclass, replace

import numpy as np

from kgc_store.arrays import Bools, Floats, Ints, blocks, flagged, related
from kgc_store.errors import LearningError
from kgc_store.graph import Graph, Typing, hold_out
from kgc_store.learn.choices import fit
from kgc_store.learn.effort import Effort
from kgc_store.learn.embeddings import forward
from kgc_store.learn.recipe import Recipe
from kgc_store.predict.backtest import LEAST_FACTS
from kgc_store.predict.evidence import COLUMNS
from kgc_store.predict.judge import HELD_SHARE
from kgc_store.predict.weighing import learn_beside
from kgc_store.progress import silent

_SMALL = 10_000
_CHUNK = 400_000
_SIGNS = [COLUMNS.index(name) for name in (("paths", "logit"), ("embeddings", "lead"), ("embeddings", "against known"))]
_SIGNS.append(COLUMNS.index(("slots", "item")))
"""How far the rules bear a fact out, its score against the slot's best other answer and its known values, and how
well a popular value suits the entity."""


class TooFewFactsError(LearningError):
    """Unlike other failures, this leaves an audit of the axioms alone worth having."""


def doubt_facts(graph: Graph, recipe: Recipe, seed: int, effort: Effort) -> tuple[Ints, Floats]:
    """The facts that can be judged, and their plausibility in standard deviations from the mean.

    Each fold is judged by embeddings and rules learned from the other folds. The signs weigh equally: a ranker has no
    true mistakes to learn from, and fitted to made-up ones it finds real ones less well. A fact is left out if the
    others entail it, or say nothing about one of its ends.
    """
    if len(graph.facts) < LEAST_FACTS:
        raise TooFewFactsError(f"{len(graph.facts):,} facts are too few to judge each other; that takes {LEAST_FACTS}")
    facts, signs = [graph.facts[:0]], [np.empty((0, len(_SIGNS)), np.float32)]
    folds = 10 if len(graph.facts) < _SMALL else 5  # a small graph can spare less of its evidence
    for fold in range(folds):
        effort.progress("audit", fold, folds)
        part = replace(effort.share(1 / (folds - fold)), progress=silent)
        rest, held = hold_out(graph, 1 / folds, np.random.default_rng(seed), fold)
        # The audited facts must not steer the training either, so a few others do.
        training, steering = hold_out(
            rest, min(HELD_SHARE, 1000 / len(rest.facts)), np.random.default_rng([seed, fold])
        )
        fitted = fit(training, steering, recipe, seed, part.share(0.6))
        recipe, evidence = fitted.recipe, learn_beside(fitted, rest, seed, part.share(0.6)).evidence(rest, part)
        held = held[training.has_seen(held)]
        facts.append(held)
        for chunk in blocks(len(held), _CHUNK):
            rows = evidence.describe(forward(held[chunk]), part.at_least(np.inf))[1]
            signs.append(rows.reshape(len(rows), 2, -1)[:, :, _SIGNS].sum(axis=1, dtype=np.float32))
    effort.progress("audit", folds, folds)
    if sum(map(len, facts)) < 2:
        raise TooFewFactsError("no fact has others about both of its ends to be judged by")
    return np.concatenate(facts), _standard(_standard(np.concatenate(signs)).sum(axis=1))


def _standard(values: Floats) -> Floats:
    return np.asarray((values - values.mean(axis=0, dtype=np.float64)) / (values.std(axis=0, dtype=np.float64) + 1e-9))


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
