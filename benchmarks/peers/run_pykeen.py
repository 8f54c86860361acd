"""PyKEEN's TransE, its filtered evaluation, and its ComplEx-N3."""

import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import torch
from pykeen.evaluation import RankBasedEvaluator
from pykeen.models import ComplEx, TransE
from pykeen.regularizers import PowerSumRegularizer
from pykeen.training import LCWATrainingLoop, SLCWATrainingLoop, TrainingLoop
from pykeen.training.callbacks import TrainingCallback
from pykeen.triples import CoreTriplesFactory
from task import COMPLEX_WIDTH, TRANSE_DIM, Race, Task, serve


class Finished(Exception):
    """Leaves PyKEEN's loop in the middle of an epoch."""


class Clock(TrainingCallback):
    """Times the batches after the first, and asks `is_over` after each batch and each epoch, off the clock."""

    def __init__(self, is_over: Callable[["Clock", bool], bool]) -> None:
        super().__init__()
        self._is_over, self._since = is_over, None
        self.facts, self.seconds = 0, 0.0

    def post_batch(self, epoch: int, batch, **_) -> None:
        if self._since:
            self.facts += len(batch["positives"]) if "positives" in batch else 0
        self._tick(end_of_epoch=False)

    def post_epoch(self, epoch: int, epoch_loss: float, **_) -> None:
        self._tick(end_of_epoch=True)

    def _tick(self, end_of_epoch: bool) -> None:
        if self._since:
            self.seconds += time.perf_counter() - self._since
        if self._is_over(self, end_of_epoch):
            raise Finished
        self._since = time.perf_counter()


def triples(task: Task, inverse: bool = False) -> CoreTriplesFactory:
    torch.set_num_threads(task.threads)
    mapped = torch.from_numpy(task.train).long()
    return CoreTriplesFactory.create(mapped, task.n_entities, task.n_predicates, create_inverse_triples=inverse)


def train(kind: type[TrainingLoop], model, factory: CoreTriplesFactory, batch_size: int, clock: Clock) -> None:
    optimizer = torch.optim.Adagrad(model.parameters(), lr=0.1)
    loop = kind(model=model, triples_factory=factory, optimizer=optimizer, automatic_memory_optimization=False)
    with suppress(Finished):
        loop.train(factory, num_epochs=10**6, batch_size=batch_size, callbacks=clock, use_tqdm=False, pin_memory=False)


def new_transe(factory: CoreTriplesFactory) -> TransE:
    return TransE(triples_factory=factory, embedding_dim=TRANSE_DIM, scoring_fct_norm=1, random_seed=0)


def transe(task: Task, seconds: float = 2.5) -> dict:
    """One negative for each fact, at the best of several batch sizes."""
    factory, rates = triples(task), {}
    for batch_size in (1024, 4096, 16_384, 65_536):
        clock = Clock(lambda clock, _: clock.seconds >= seconds)
        train(SLCWATrainingLoop, new_transe(factory), factory, min(batch_size, len(task.train)), clock)
        rates[f"batch size {batch_size}"] = clock.facts / clock.seconds
    best = max(rates, key=rates.__getitem__)
    return {"rate": rates[best], "setting": best}


def evaluation(task: Task, sample: int = 200) -> dict:
    """Filtered ranks in both directions, at the best of several batch sizes. An untrained model costs the same."""
    model, rates = new_transe(triples(task)), {}
    test = torch.from_numpy(np.random.default_rng(0).permutation(task.test)[:sample]).long()
    known = torch.from_numpy(task.known).long()

    def seconds(facts: torch.Tensor, batch_size: int) -> float:
        start = time.perf_counter()
        RankBasedEvaluator(filtered=True).evaluate(
            model, facts, batch_size=batch_size, additional_filter_triples=[known], use_tqdm=False
        )
        return time.perf_counter() - start

    # A whole test split would amortise the preparation of the filter, so a sample is not charged for it.
    preparation = min(seconds(test[:1], 1) for _ in range(2))
    for batch_size in (1, 4, 32):
        rates[f"batch size {batch_size}"] = (len(test) - 1) / (seconds(test, batch_size) - preparation)
    best = max(rates, key=rates.__getitem__)
    return {"rate": rates[best], "setting": f"{best}, {len(test)} test facts"}


def race(task: Task, target: float, limit: float, batch_size: int = 512, n3: float = 0.05) -> dict:
    """The recipe of Lacroix et al. (2018): inverse predicates, a softmax over all entities, N3 and AdaGrad."""
    factory, judge = triples(task, inverse=True), Race(task, target, limit)
    small = {"mean": 0.0, "std": 1e-3}
    model = ComplEx(
        triples_factory=factory,
        embedding_dim=COMPLEX_WIDTH // 2,
        loss="crossentropy",
        regularizer=PowerSumRegularizer,
        regularizer_kwargs={"weight": n3, "p": 3.0},
        entity_initializer=lambda tensor: torch.nn.init.normal_(tensor, **small),
        relation_initializer=lambda tensor: torch.nn.init.normal_(tensor, **small),
        random_seed=0,
    )

    @torch.no_grad()
    def score(facts: np.ndarray, subject: bool) -> np.ndarray:
        batch = torch.from_numpy(facts).long()
        return (model.predict_h(batch[:, 1:]) if subject else model.predict_t(batch[:, :2])).numpy()

    def is_over(clock: Clock, end_of_epoch: bool) -> bool:
        return (end_of_epoch or clock.seconds >= limit) and judge.is_over(clock.seconds, score)

    train(LCWATrainingLoop, model, factory, batch_size, Clock(is_over))
    return judge.result


if __name__ == "__main__":
    serve(transe, evaluation, race)
