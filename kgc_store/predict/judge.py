"""Two rankers and a calibration: a first look at each candidate alone, then a second beside its rivals."""

from dataclasses import dataclass, replace

import numpy as np

from kgc_store.arrays import Bools, Floats, Ints
from kgc_store.graph import Graph
from kgc_store.learn.effort import Effort
from kgc_store.learn.renumbering import moved
from kgc_store.predict.confidence import Calibration, calibrate
from kgc_store.predict.evidence import COLUMNS
from kgc_store.predict.missing_share import Outcomes
from kgc_store.predict.ranker import Ranker, fit_across_slots, folds_of
from kgc_store.predict.rivals import Rivals

HELD_SHARE = 0.05
_FIRST_EPOCHS = 8
_MOST_SHARED_FOLDS = 4


@dataclass(frozen=True)
class Judge:
    first: Ranker
    second: Ranker
    calibration: Calibration
    folds: int
    """Of the backtest."""

    def _score(self, ranker: Ranker, rows: Floats, triples: Ints, effort: Effort) -> Floats:
        # Each fold shows a really missing fact as false once more, until the networks that see it know it by heart.
        if self.folds > _MOST_SHARED_FOLDS:
            return ranker.scores_by(folds_of(triples), rows, triples[:, 1], effort)
        return np.asarray(ranker.scores(rows, triples[:, 1], effort).mean(axis=1))

    def glance(self, rows: Floats, triples: Ints, effort: Effort) -> Floats:
        return self._score(self.first, rows, triples, effort)

    def scores(self, rows: Floats, triples: Ints, rivals: Rivals, effort: Effort) -> Floats:
        return self._score(self.second, np.hstack([rows, rivals.of(triples)]), triples, effort)

    def renumbered(self, predicates: Ints, n_predicates: int) -> "Judge":
        """A new predicate is judged as the average one is."""

        def follow(ranker: Ranker) -> Ranker:
            entries = [[net.entries[0], moved(net.entries[1], predicates, n_predicates)] for net in ranker.networks]
            return replace(
                ranker, networks=[replace(n, entries=e) for n, e in zip(ranker.networks, entries, strict=True)]
            )

        return replace(self, first=follow(self.first), second=follow(self.second))


@dataclass(frozen=True)
class Trial:
    """Weighed candidates, and which of them were among the held-out facts."""

    triples: Ints
    rows: Floats
    labels: Bools
    held: Ints
    folds: Ints
    """The backtest fold of each candidate."""
    moot: Bools
    """Wrong guesses for a slot that only the holding out emptied. The final run finds it filled, and makes none."""

    def judge(self, graph: Graph, missing: float | None, seed: int, effort: Effort) -> tuple[Judge, Floats]:
        """The fitted judge, and each candidate's score by the networks that did not see it."""
        triples, unseen_by, folds = self.triples, folds_of(self.triples), np.unique(self.folds)
        first = fit_across_slots(self.rows, triples, self.labels, graph.n_predicates, seed, effort, _FIRST_EPOCHS)
        glances = first.scores_by(unseen_by, self.rows, triples[:, 1], effort)
        beside = [
            Rivals.among(triples[own], glances[own], graph.n_entities, graph.n_predicates).of(triples[own])
            for own in (self.folds == fold for fold in folds)
        ]
        rows = np.hstack([self.rows, np.concatenate(beside)])
        fair = ~self.moot
        second = fit_across_slots(rows, triples, self.labels, graph.n_predicates, seed, effort, used=fair)
        scores = second.scores_by(unseen_by, rows, triples[:, 1], effort)
        copies = self.rows[fair, COLUMNS.index(("constants", "direct links"))] > 0
        outcomes = Outcomes(self.labels[fair], triples[fair, 1], copies, len(self.held), HELD_SHARE, len(folds))
        calibration = calibrate(scores[fair], outcomes, missing)
        return Judge(first, second, calibration, len(folds)), scores
