"""The threads, the workers and the time that a run may use, and where it reports."""

import math
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Event
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from kgc_store.learn.cluster import Cluster
from kgc_store.machine import available_cores
from kgc_store.progress import Progress, silent

A = TypeVar("A")
B = TypeVar("B")


@dataclass(frozen=True)
class Effort:
    """The default is one thread, with no deadline."""

    threads: int = 1
    """How work is cut up, which decides the result of training. Without a pool, the parts run in turn."""
    pool: Executor | None = None
    deadline: float = math.inf
    progress: Progress = silent
    stopping: Event = field(default_factory=Event)
    """Set when the run ends, also by an interrupt, so that work on other threads ends with it."""
    cluster: Cluster | None = None

    def map(self, work: Callable[[A], B], items: Iterable[A], stage: str | None = None) -> list[B]:
        """Results in the order of `items`, so they do not depend on which thread was first."""
        items = list(items)
        results = []
        for result in (self.pool.map if self.pool and len(items) > 1 else map)(work, items):
            results.append(result)
            if stage:
                self.progress(stage, len(results), len(items))
        return results

    def spread(
        self, work: Callable[..., B], items: Sequence[Any], *shared: Any, stage: str | None = None
    ) -> Generator[B, None, None]:
        """`work(*shared, item)` of each item in order, on the cluster if there is one. Close it to drop the rest.

        `work` must be a module's own function and change nothing. Each of `shared` goes to a worker once.
        """
        if self.cluster:
            results = self.cluster.spread(work, items, shared)
        else:
            results = (self.pool.map if self.pool and len(items) > 1 else map)(partial(work, *shared), items)
        for done, result in enumerate(results, 1):
            if stage:
                self.progress(stage, done, len(items))
            yield result

    def delegate(self, work: Callable[..., B], items: Sequence[Any], *shared: Any, stage: str) -> list[B]:
        """The same for long work, as `work(*shared, item, effort)`: here one by one on all threads, or one a worker."""
        self.progress(stage, 0, len(items))
        if self.cluster:
            seconds = self.seconds_left / math.ceil(len(items) / self.cluster.workers())
            end = time.time() + self.seconds_left  # the one clock that machines share
            tasks = [(work, item, self.threads, seconds, end) for item in items]
            return list(self.spread(_delegated, tasks, *shared, stage=stage))
        results = []
        for done, item in enumerate(items):
            results.append(work(*shared, item, replace(self.share(1 / (len(items) - done)), progress=silent)))
            self.progress(stage, done + 1, len(items))
        return results

    def begin(self, work: Callable[[], B]) -> Callable[[], B]:
        """Start work that keeps to one thread, beside what follows. Call the result to wait for it."""
        return self.pool.submit(work).result if self.pool else work

    @property
    def seconds_left(self) -> float:
        return 0 if self.stopping.is_set() else self.deadline - time.monotonic()

    def share(self, share: float) -> "Effort":
        """The effort for a step that may take this share of the time that is left."""
        return replace(self, deadline=time.monotonic() + share * self.seconds_left)

    def at_least(self, seconds: float) -> "Effort":
        """The effort for a step without which the others were in vain."""
        return replace(self, deadline=max(self.deadline, time.monotonic() + seconds))


def _delegated(*arguments: Any) -> Any:
    *shared, (work, item, threads, seconds, end) = arguments
    return work(*shared, item, Effort(threads, deadline=time.monotonic() + min(seconds, end - time.time())))


@contextmanager
def working(
    threads: int | None, seconds: float | None = None, progress: Progress = silent, address: str | None = None
) -> Iterator[Effort]:
    """Run BLAS on one thread inside each of ours: its own pool spins, and stalls on a busy machine."""
    threads = threads or available_cores()
    cluster = Cluster(address, progress) if address else None
    pool = ThreadPoolExecutor(threads) if threads > 1 else None
    effort = Effort(
        threads, pool, time.monotonic() + (math.inf if seconds is None else seconds), progress, cluster=cluster
    )
    try:
        with threadpool_limits(1, user_api="blas"):
            yield effort
    finally:
        effort.stopping.set()
        if cluster:
            cluster.close()
        if pool:
            pool.shutdown(cancel_futures=True)
