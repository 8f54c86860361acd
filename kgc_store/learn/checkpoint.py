"""A training in progress, kept on disk so that an interrupted run can go on."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from kgc_store.errors import StateError
from kgc_store.learn import archive
from kgc_store.learn.recipe import Recipe

SECONDS_BETWEEN = 10.0
PATIENCE = 20


class Checkpoint:
    """`key` stands for the data and the settings: what was saved under another is of no use."""

    def __init__(self, path: Path, key: str) -> None:
        self._path, self._key, self._due = path, key, time.monotonic() + SECONDS_BETWEEN
        self.saved: dict[str, Any] = {}
        with suppress(StateError):  # a missing or damaged checkpoint only costs time
            content = archive.read(path, [Recipe])
            self.saved = content if content.get("key") == key else {}

    def offer(self, content: dict[str, Any]) -> None:
        """Save if it is time to. Saving takes at most a twentieth of the run."""
        if (started := time.monotonic()) >= self._due:
            archive.write(self._path, content | {"key": self._key})
            self._due = time.monotonic() + max(SECONDS_BETWEEN, PATIENCE * (time.monotonic() - started))
