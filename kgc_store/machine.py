"""The cores and the memory that this process may use, within the limits of its container or service."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from kgc_store.errors import LearningError

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def _limits(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in these files, for the process's cgroup and each one above it. Version 2 has no controller."""
    with suppress(OSError):
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                own = Path(path.lstrip("/"))
                for group in (own, *own.parents):
                    with suppress(OSError, ValueError):  # not mounted here, or "max"
                        text = " ".join((CGROUPS / controller / group / name).read_text() for name in names)
                        yield [int(word) for word in text.split()]


def available_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = (*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"))
    return min([cores, *(math.ceil(quota / period) for quota, period in quotas if quota > 0)])


@cache
def available_memory() -> float:
    """Bytes. What other programs use now is not taken off: they may be gone when it is needed."""
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
    limits = (*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes"))
    return min([physical, *(limit for [limit] in limits)])


def require_memory(needed: float, work: str, remedy: str) -> None:
    if needed > available_memory():
        raise LearningError(
            f"{work} needs about {needed / 2**20:,.0f} MB of memory, and this machine or container has "
            f"{available_memory() / 2**20:,.0f} MB; give it more, {remedy}"
        )
