"""This project's side of the comparison. Like the peers, it is timed without loading or compilation."""

import time
from functools import partial

import numpy as np
from task import COMPLEX_WIDTH, NEGATIVES, TRANSE_DIM, Race, Task, serve

from kgc_store.learn.adjacency import Adjacency
from kgc_store.learn.effort import Effort, working
from kgc_store.learn.embeddings import Embeddings, both_ways
from kgc_store.learn.margin import MarginTrainer
from kgc_store.learn.models import COMPARATORS, MODELS
from kgc_store.learn.ranks import filtered_ranks
from kgc_store.learn.softmax import SoftmaxTrainer

N3 = 0.05
"""Fixed, as the peers' settings are: no system is charged for a search."""

Trainer = MarginTrainer | SoftmaxTrainer


def new_trainer(task: Task, model: str, distance: str, n3: float = N3) -> Trainer:
    softmax, rate = MODELS[model].softmax, MODELS[model].learning_rate
    dim = COMPLEX_WIDTH // 2 if softmax else TRANSE_DIM
    embeddings = Embeddings.random(model, distance, dim, task.n_entities, task.n_predicates, np.random.default_rng(0))
    return SoftmaxTrainer(embeddings, rate, n3, NEGATIVES) if softmax else MarginTrainer(embeddings, rate)


def compiled_trainer(task: Task, model: str, distance: str, n3: float = N3) -> Trainer:
    new_trainer(task, model, distance).epoch(task.train[:100], np.random.default_rng(0), Effort())
    return new_trainer(task, model, distance, n3)


def epoch_seconds(trainer: Trainer, task: Task, rng: np.random.Generator, effort: Effort) -> float:
    start = time.perf_counter()
    trainer.epoch(task.train, rng, effort)
    return time.perf_counter() - start


def rate(task: Task, model: str, distance: str, epochs: int) -> float:
    """Over the first epochs, which are the slowest: later, most margins are met and need no update."""
    trainer, rng = compiled_trainer(task, model, distance), np.random.default_rng(0)
    with working(task.threads) as effort:
        return epochs * len(task.train) / sum(epoch_seconds(trainer, task, rng, effort) for _ in range(epochs))


def transe(task: Task) -> dict:
    return {"rate": rate(task, "transe", "l1", 5)}


def models(task: Task) -> dict:
    names = [name for name, model in MODELS.items() if not model.softmax]
    return {f"{name} {distance}": rate(task, name, distance, 5) for name in names for distance in COMPARATORS}


def complex_rate(task: Task) -> dict:
    return {"rate": rate(task, "complex", "dot", 1)}


def evaluation(task: Task) -> dict:
    """Raw and filtered ranks of the whole test split in both directions, the building of the filter included."""
    embeddings = new_trainer(task, "transe", "l1").embeddings
    with working(task.threads) as effort:
        for test in (task.test[:10], task.test):  # the first pass compiles
            start = time.perf_counter()
            known = Adjacency.of(task.known, task.n_entities, task.n_predicates)
            filtered_ranks(embeddings, both_ways(test), known, effort)
        return {"rate": len(task.test) / (time.perf_counter() - start), "setting": f"{len(task.test):,} test facts"}


def score(embeddings: Embeddings, facts: np.ndarray, subject: bool) -> np.ndarray:
    sources = facts[:, 2 if subject else 0]
    return embeddings.operated(sources, 2 * facts[:, 1] + subject, embeddings.operator) @ embeddings.entities.T


def race(task: Task, target: float, limit: float, n3: float = N3) -> dict:
    trainer, judge = compiled_trainer(task, "complex", "dot", n3), Race(task, target, limit)
    rng, seconds = np.random.default_rng(0), 0.0
    while True:
        with working(task.threads) as effort:
            seconds += epoch_seconds(trainer, task, rng, effort)
        if judge.is_over(seconds, partial(score, trainer.embeddings)):
            return judge.result


if __name__ == "__main__":
    serve(transe, models, complex_rate, evaluation, race)
