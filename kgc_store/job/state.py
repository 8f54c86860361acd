"""What a job keeps on disk between runs. Every file is replaced whole, so a crash leaves the old one or the new."""

import fcntl
import gzip
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from kgc_store.errors import BusyError, StateError
from kgc_store.files import PARTIAL, replacing
from kgc_store.publish.publication import RUN_ID, UNCHANGED, WITHHELD, Publication, Record, Run

FORMAT = 1
KEPT_RUNS = 30
KEPT_PUBLICATIONS = 3
"""The current one, and those that rollbacks can reach."""


@dataclass(frozen=True)
class History:
    runs: list[Run] = field(default_factory=list)
    """Oldest first."""

    @property
    def current(self) -> Run | None:
        return next((run for run in reversed(self.runs) if run.status not in (WITHHELD, UNCHANGED)), None)

    def adding(self, run: Run) -> "History":
        """The history with one more run. The current run outlasts any number of withheld ones."""
        runs = [*(earlier for earlier in self.runs if earlier.id != run.id), run]
        while len(runs) > KEPT_RUNS:
            del runs[1 if runs[0] is History(runs).current else 0]
        return History(runs)


@dataclass(frozen=True)
class State:
    """One job's folder. Nothing is created before `locked`."""

    folder: Path

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.npz"

    def model_file(self, run_id: str) -> Path:
        return self.folder / f"{run_id}.model.npz"

    def _publication_file(self, run_id: str) -> Path:
        return self.folder / f"{run_id}.predictions.json.gz"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs of this job out. The kernel holds the lock, so it ends with the process."""
        made = [folder for folder in (self.folder, *self.folder.parents) if not folder.exists()]
        path = self.folder / "lock"
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = path.open("ab")
        except OSError as error:
            raise StateError(
                f"cannot keep state in {self.folder}: {error.strerror}; choose a folder with --state"
            ) from error
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.fstat(lock.fileno()).st_nlink == 0:  # its last holder removed it
                    raise BlockingIOError
            except BlockingIOError:
                raise BusyError(f"another run of this job holds {path}; try again when it has ended") from None
            try:
                yield
            finally:
                # A run that saved nothing, as after a mistyped store, leaves nothing.
                with suppress(OSError):
                    if list(self.folder.iterdir()) == [path]:
                        path.unlink()
                        for folder in made or [self.folder]:
                            folder.rmdir()

    def history(self) -> History:
        with self._reading(self.folder / "state.json") as saved:
            return History([Run(**run) for run in saved["runs"]]) if saved else History()

    def publication(self, run_id: str | None) -> Publication | None:
        """A run's predictions, if they are still kept."""
        if run_id is None:
            return None
        with self._reading(self._publication_file(run_id)) as saved:
            if not saved:
                return None
            return Publication(
                run=Run(**saved["run"]),
                records=[Record(*row) for row in saved["records"]],
                rules=saved["rules"],
                weights=saved["weights"],
                gone={fate: [Record(*row) for row in rows] for fate, rows in saved["gone"].items()},
            )

    def save_publication(self, publication: Publication) -> None:
        content = {**vars(publication), "run": asdict(publication.run)}
        self._write(self._publication_file(publication.run.id), content)

    def save_history(self, history: History) -> None:
        """The last step of a run. Files that no rollback can reach any more are removed."""
        self._write(self.folder / "state.json", asdict(history))
        by_id, run, needed = {run.id: run for run in history.runs}, history.current, set()
        for _ in range(KEPT_PUBLICATIONS):
            if run:
                needed |= {self._publication_file(run.id), self.model_file(run.model_id or run.id)}
                run = by_id.get(run.previous or "") or self._run_of(run.previous)
        for path in self._run_files() - needed:
            path.unlink()

    def clear(self) -> None:
        """Remove this job's files, and no others: the folder may have been chosen by the user."""
        for path in (self.folder / "state.json", *self._run_files()):
            path.unlink(missing_ok=True)

    def _run_of(self, run_id: str | None) -> Run | None:
        publication = self.publication(run_id)
        return publication.run if publication else None

    def _run_files(self) -> set[Path]:
        return {
            path
            for path in self.folder.iterdir()
            if RUN_ID.match(path.name) or path.suffix == PARTIAL or path.name.startswith(self.checkpoint.name)
        }

    def _write(self, path: Path, content: dict[str, Any]) -> None:
        text = json.dumps({"format": FORMAT, **content}).encode()
        with replacing(path) as file:
            file.write(gzip.compress(text, compresslevel=1) if path.suffix == ".gz" else text)

    @contextmanager
    def _reading(self, path: Path) -> Iterator[dict[str, Any] | None]:
        """A file's content, or None if there is no such file. Whatever the caller finds missing in it is damage too."""
        if not path.exists():
            yield None
            return
        try:
            raw = path.read_bytes()
            saved = json.loads(gzip.decompress(raw) if path.suffix == ".gz" else raw)
            if saved["format"] > FORMAT:
                raise StateError(
                    f"{path} has the newer format {saved['format']}; upgrade kgc-store, or use another --state"
                )
            yield saved
        except (ValueError, KeyError, TypeError, AttributeError, EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise StateError(
                f"{path} is damaged; restore it, or move it away and sync carries on from what the store holds"
            ) from error
