"""A backtest of the whole pipeline: hide facts, propose and weigh candidates, and learn from which were hidden."""

import math
from dataclasses import replace

import numpy as np

from kgc_store.arrays import Ints
from kgc_store.graph import Graph, hold_out
from kgc_store.learn.checkpoint import Checkpoint
from kgc_store.learn.choices import fit
from kgc_store.learn.effort import Effort
from kgc_store.learn.embeddings import both_ways
from kgc_store.learn.recipe import Recipe
from kgc_store.predict.candidates import open_candidates
from kgc_store.predict.judge import HELD_SHARE, Trial
from kgc_store.predict.weighing import Learned, among, learn_beside, weigh

LEAST_FACTS = 300
"""Below this, a backtest finds too few facts to judge by."""
LEAST_FOUND = 30
_WANTED_HELD = 6000
_MOST_FOLDS = 8


def run_trial(graph: Graph, learned: Learned, held: Ints, effort: Effort, share: float = 0.5) -> Trial:
    """`held` are facts outside the graph, which `learned` has not been trained on. Proposing gets a `share` of time."""
    evidence = learned.evidence(graph, effort)
    triples, rows, _ = weigh(evidence, open_candidates(evidence, effort.share(share)), effort)
    labels, lost = among(triples, held), both_ways(held)[:, :2]
    emptied = lost[evidence.survey.adjacency.counts(*lost.T) == 0]
    moot = among(both_ways(triples)[:, :2], emptied).reshape(2, -1).any(axis=0) & ~labels
    return Trial(triples, rows, labels, held, np.zeros(len(triples), np.int8), moot)


def _fold(
    graph: Graph, recipe: Recipe, seed: int, fold: int, effort: Effort, checkpoint: Checkpoint | None = None
) -> tuple[Trial, Learned]:
    rest, held = hold_out(graph, HELD_SHARE, np.random.default_rng(seed), fold)
    fitted = fit(rest, held, recipe, seed, effort.share(0.5), checkpoint)
    learned = learn_beside(fitted, rest, seed, effort.share(0.35))
    trial = run_trial(rest, learned, held, effort)
    return replace(trial, folds=trial.folds + fold), learned


def _later_fold(graph: Graph, task: tuple[Recipe, int, int], effort: Effort) -> Trial | None:
    return _fold(graph, *task, effort)[0] if effort.seconds_left > 0 else None


def later_folds(graph: Graph, recipe: Recipe, seed: int, folds: int, effort: Effort) -> list[Trial]:
    """All but the first, as far as there is time."""
    tasks = [(recipe, seed, fold) for fold in range(1, folds)]
    return list(filter(None, effort.delegate(_later_fold, tasks, graph, stage="backtest")))


def backtest(
    graph: Graph, recipe: Recipe, seed: int, effort: Effort, checkpoint: Checkpoint | None
) -> tuple[Trial, Learned, Ints]:
    """All folds' candidates; what was learned in the first fold, and the facts held out from it.

    A small graph gets several folds, so that the ranker has enough hidden facts to learn from. The first makes the
    recipe's choices for all.
    """
    folds = min(_MOST_FOLDS, math.ceil(_WANTED_HELD / (HELD_SHARE * len(graph.facts))))
    first, learned = _fold(graph, recipe, seed, 0, effort.share(min(1, 2 / folds)), checkpoint)
    if folds == 1:
        return first, learned, first.held
    trials = [first, *later_folds(graph, learned.fitted.recipe, seed, folds, effort)]
    columns = zip(*(vars(trial).values() for trial in trials), strict=True)
    return Trial(*map(np.concatenate, columns)), learned, first.held
