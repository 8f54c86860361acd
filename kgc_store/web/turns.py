"""Sharing an embedded store, which one process holds at a time, with a sync and other commands."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from kgc_store.job.definition import Job
from kgc_store.store.connection import is_url

_LONGEST_RUN = 1.0
_PAUSE = 0.3
"""Seconds. A command that waits for the store tries five times a second."""


class Turns:
    """The server opens the store for one request at a time, and however busy it is, leaves gaps for others."""

    def __init__(self, job: Job) -> None:
        self._embedded = not all(is_url(store) for store in (job.store, job.output.output_store) if store)
        self._lock = threading.Lock()
        self._since = self._freed = 0.0

    @contextmanager
    def take(self) -> Iterator[None]:
        if not self._embedded:
            yield
            return
        with self._lock:
            if self._freed - self._since > _LONGEST_RUN:
                time.sleep(max(self._freed + _PAUSE - time.monotonic(), 0))
            if time.monotonic() - self._freed >= _PAUSE:
                self._since = time.monotonic()
            try:
                yield
            finally:
                self._freed = time.monotonic()
