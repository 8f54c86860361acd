"""The threads and the time that a run may use, and where it reports."""

import math
import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event
from typing import TypeVar

from threadpoolctl import threadpool_limits

from kgc_store.progress import Progress, silent

A = TypeVar("A")
B = TypeVar("B")


@dataclass(frozen=True)
class Effort:
    """The default is one thread, with no deadline."""

    threads: int = 1
    pool: Executor | None = None
    deadline: float = math.inf
    progress: Progress = silent
    stopping: Event = field(default_factory=Event)
    """Set when the run ends, also by an interrupt, so that work on other threads ends with it."""

    def map(self, work: Callable[[A], B], items: Iterable[A], stage: str | None = None) -> list[B]:
        """Results in the order of `items`, so they do not depend on which thread was first."""
        items = list(items)
        results = []
        for result in (self.pool.map if self.pool and len(items) > 1 else map)(work, items):
            results.append(result)
            if stage:
                self.progress(stage, len(results), len(items))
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


def available_cores() -> int:
    """The cores that this process may use, within a container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cores, math.ceil(int(quota) / int(period)))
    except (OSError, ValueError):  # no cgroup, or the quota is "max"
        return cores


@contextmanager
def working(threads: int | None, seconds: float | None = None, progress: Progress = silent) -> Iterator[Effort]:
    """Run BLAS on one thread inside each of ours: its own pool spins, and stalls on a busy machine."""
    threads = threads or available_cores()
    pool = ThreadPoolExecutor(threads) if threads > 1 else None
    effort = Effort(threads, pool, time.monotonic() + (math.inf if seconds is None else seconds), progress)
    try:
        with threadpool_limits(1, user_api="blas"):
            yield effort
    finally:
        effort.stopping.set()
        if pool:
            pool.shutdown(cancel_futures=True)


def blocks(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
