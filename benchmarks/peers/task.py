"""What every runner is given, and the one judge of all their models. Needs numpy alone.

A runner is called as `RUNNER JOB SPLITS.npz THREADS [JSON options]` and prints its result as a last line of JSON.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

TRANSE_DIM = 100
COMPLEX_WIDTH = 256
"""Floats in an entity's vector: 128 complex numbers."""
NEGATIVES = 512
"""For each side of a fact."""

Scorer = Callable[[np.ndarray, bool], np.ndarray]
"""Scores of all entities as the object of each fact or, if the flag is set, as its subject."""


@dataclass(frozen=True)
class Task:
    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray
    n_entities: int
    n_predicates: int
    threads: int

    @property
    def known(self) -> np.ndarray:
        return np.concatenate([self.train, self.valid, self.test])


class Race:
    """Training time until the filtered MRR on all validation facts reaches a target. Judging is not timed."""

    def __init__(self, task: Task, target: float, limit: float) -> None:
        self._task, self._target, self.limit = task, target, limit
        self._valid = np.random.default_rng(0).permutation(task.valid)
        # Test facts are in the filter, as in every published figure, and are never scored.
        self._answers: tuple[dict, dict] = {}, {}
        for s, p, o in task.known.tolist():
            self._answers[0].setdefault((s, p), []).append(o)
            self._answers[1].setdefault((o, p), []).append(s)
        self.result = {"seconds": 0.0, "reached": False, "best_mrr": 0.0}

    def is_over(self, seconds: float, score: Scorer) -> bool:
        mrr = self._mrr(self._valid[:2000], score)
        if mrr > self._target - 0.015:  # a sample is enough to see that the target is still far
            mrr = self._mrr(self._valid, score)
        best = max(mrr, self.result["best_mrr"])
        self.result = {"seconds": seconds, "reached": mrr >= self._target, "best_mrr": best}
        return mrr >= self._target or seconds >= self.limit

    def _mrr(self, facts: np.ndarray, score: Scorer) -> float:
        total = 0.0
        for block in np.array_split(facts, -(-len(facts) // 256)):
            for subject in (False, True):
                asked = block[:, ::-1] if subject else block
                for scores, (entity, p, answer) in zip(score(block, subject), asked.tolist(), strict=True):
                    own = scores[answer]
                    scores[self._answers[subject][entity, p]] = -np.inf
                    total += 1 / (1 + (np.count_nonzero(scores > own) + np.count_nonzero(scores >= own)) / 2)
        return float(total) / (2 * len(facts))


def serve(*jobs: Callable[..., dict]) -> None:
    job, path, threads, *options = sys.argv[1:]
    splits = np.load(path)
    task = Task(splits["train"], splits["valid"], splits["test"], *splits["sizes"].tolist(), int(threads))
    run = next(candidate for candidate in jobs if candidate.__name__ == job)
    print(json.dumps(run(task, **json.loads(options[0]) if options else {})))
