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
_MOST_ROWS = 2_000_000


def run_trial(graph: Graph, learned: Learned, held: Ints, effort: Effort, keep_all: bool = False) -> Trial:
    """`held` are facts outside the graph, which `learned` has not been trained on."""
    evidence = learned.evidence(graph)
    triples = open_candidates(evidence, effort if keep_all else effort.share(0.5))
    if len(triples) > _MOST_ROWS and not keep_all:  # a sample of subjects, so that their slots stay whole
        chosen = np.random.default_rng(0).random(graph.n_entities) < _MOST_ROWS / len(triples)
        triples, held = triples[chosen[triples[:, 0]]], held[chosen[held[:, 0]]]
    chunks = [chunk[:2] for chunk in weigh(evidence, triples, effort)]
    triples, rows = (np.concatenate(column) for column in zip(*chunks, strict=True))
    labels, lost = among(triples, held), both_ways(held)[:, :2]
    emptied = lost[evidence.survey.adjacency.counts(*lost.T) == 0]
    moot = among(both_ways(triples)[:, :2], emptied).reshape(2, -1).any(axis=0) & ~labels
    return Trial(triples, rows, labels, held, np.zeros(len(triples), np.int8), moot)


def backtest(
    graph: Graph, recipe: Recipe, seed: int, effort: Effort, checkpoint: Checkpoint | None
) -> tuple[Trial, Learned, Ints]:
    """All folds' candidates; what was learned in the first fold, and the facts held out from it.

    A small graph gets several folds, so that the ranker has enough hidden facts to learn from.
    """
    folds = min(_MOST_FOLDS, math.ceil(_WANTED_HELD / (HELD_SHARE * len(graph.facts))))
    trials: list[Trial] = []
    for fold in range(folds):
        if fold and effort.seconds_left <= 0:
            break
        part = effort.share(min(1, (1 if fold else 2) / (folds - fold)))
        if folds > 1:
            part = replace(part, progress=lambda *_, at=fold: effort.progress("backtest", at, folds))
        rest, held = hold_out(graph, HELD_SHARE, np.random.default_rng(seed), fold)
        fitted = fit(rest, held, recipe, seed, part.share(0.5), None if fold else checkpoint)
        learned = learn_beside(fitted, rest, seed, part.share(0.35))
        trials.append(run_trial(rest, learned, held, part))
        if not fold:
            recipe, first = fitted.recipe, (learned, held)
    if len(trials) == 1:
        return trials[0], *first
    effort.progress("backtest", folds, folds)
    columns = zip(
        *(vars(replace(trial, folds=trial.folds + n)).values() for n, trial in enumerate(trials)), strict=True
    )
    return Trial(*map(np.concatenate, columns)), *first
