"""A job: a store, and every setting of its runs."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from kgc_store import store as stores
from kgc_store.errors import InputError
from kgc_store.graph.reading import Reading
from kgc_store.job.config import JOB_FILE, JobFile, absolute
from kgc_store.job.gate import Gate
from kgc_store.job.reviewing import Reviewing, Serving
from kgc_store.job.state import History, State
from kgc_store.publish.output import PREDICTIONS, Destination, Output, digest
from kgc_store.settings import Learning, Selection, Settings, between, setting
from kgc_store.store.connection import Connection, is_url, redact

if TYPE_CHECKING:
    from kgc_store.store.opening import Location

WAIT_TO_PUBLISH = 600
"""Seconds. With the training done, a held store is worth a longer wait."""


@dataclass(frozen=True, kw_only=True)
class Running(Settings):
    """What a job needs of the machine it runs on."""

    state: Path | None = setting(
        None, "Folder for the model, the history and the lock. Default: in ~/.local/state/kgc."
    )
    wait: float = setting(10.0, "Seconds to wait for an embedded store that another process holds.", between(0))


GROUPS: dict[str, type[Settings]] = {
    "reading": Reading,
    "learning": Learning,
    "selection": Selection,
    "output": Output,
    "gate": Gate,
    "running": Running,
    "connection": Connection,
}
FILE_GROUPS = (*GROUPS.values(), Reviewing, Serving)
"""A job file also has the settings of the commands that review its predictions."""


@dataclass(frozen=True)
class Job:
    """`store` is a folder, a URL, or a store object. An object has no state between runs unless `running` names it."""

    store: "Location" = field(repr=False)
    _: KW_ONLY
    reading: Reading = field(default_factory=Reading)
    learning: Learning = field(default_factory=Learning)
    selection: Selection = field(default_factory=Selection)
    output: Destination = field(default_factory=Output, repr=False)
    gate: Gate = field(default_factory=Gate)
    running: Running = field(default_factory=Running)
    connection: Connection = field(default_factory=Connection, repr=False)

    @classmethod
    def from_file(cls, path: str | Path = JOB_FILE) -> "Job":
        """The job that a file describes. The environment overrides it, as on the command line."""
        file = JobFile.read(Path(path), FILE_GROUPS)
        if not (store := os.environ.get("KGC_STORE") or file.store):
            raise InputError(f'{path} names no store; add a line such as store = "FOLDER_OR_URL"')
        groups: dict[str, Any] = {name: file.resolve(group, {}) for name, group in GROUPS.items()}
        return cls(store, **groups)

    @contextmanager
    def open_source(self) -> Iterator["stores.Store"]:
        connection, other = self.connection, self.output.output_store
        if is_url(other):
            connection = replace(connection, update_url=None, graph_store_url=None)
            if is_url(self.store) and _origin(str(self.store)) != _origin(str(other)):
                # The credentials are the output store's. Empty files keep the environment's from being read.
                connection = replace(connection, user=None, password_file=Path(os.devnull), token_file=Path(os.devnull))
        with self._opened(stores.open_store, self.store, connection, self.running.wait) as store:
            yield store

    @contextmanager
    def open_output(self, least_wait: float = 0) -> Iterator["stores.Store"]:
        file, wait = self.output.output_file, max(self.running.wait, least_wait)
        opener = stores.open_store if file is None else _open_file
        with self._opened(opener, file or self.output.output_store or self.store, self.connection, wait) as store:
            yield store

    @contextmanager
    def open_both(self) -> Iterator[tuple["stores.Store", "stores.Store"]]:
        """The source and the output. Mostly they are one store, which is then opened once."""
        elsewhere = self.output.output_file or self.output.output_store
        same = not elsewhere or (isinstance(self.store, str | Path) and absolute(elsewhere) == absolute(self.store))
        with self.open_output() as output, nullcontext(output) if same else self.open_source() as source:
            yield source, output

    @staticmethod
    @contextmanager
    def _opened(
        opener: Callable[..., "stores.Store"], location: "Location", connection: Connection, wait: float
    ) -> Iterator["stores.Store"]:
        deadline = time.monotonic() + wait
        while True:
            try:
                store = opener(location, connection)
                break
            except stores.StoreBusyError:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(0.2)
        try:
            yield store
        finally:
            if store is not location:  # a store that the caller opened is the caller's to close
                store.close()

    @property
    def state(self) -> State | None:
        """The job's own folder, the same from any working directory. Each output of a store is a job of its own."""
        root = self.running.state
        if root is None and isinstance(self.store, str | Path):
            place = redact(absolute(self.store))
            name = re.sub(r"\W+", "-", urlsplit(place).netloc if is_url(place) else Path(place).name, flags=re.A)
            home = Path(os.environ.get("XDG_STATE_HOME", ""))
            home = home if home.is_absolute() else Path.home() / ".local/state"
            root = home / "kgc" / f"{name.strip('-')[:40] or 'store'}-{digest(place, 12)}"
        if root is None:
            return None
        elsewhere = self.output.output_file or self.output.output_store
        target = self.output.output_graph + (redact(absolute(elsewhere)) if elsewhere else "")
        folder = Path(absolute(root), "job" if target == PREDICTIONS else f"job-{digest(target, 12)}")
        for store in (self.store, self.output.output_store):
            if isinstance(store, str | Path) and not is_url(store) and folder.is_relative_to(absolute(store)):
                raise InputError(f"the state would lie inside the store, in {folder}; name another folder with --state")
        return State(folder)

    def history(self) -> History:
        """The last runs: from the state, which needs no store, or else as the store records them."""
        if (state := self.state) and (history := state.history()).runs:
            return history
        from kgc_store.publish.graphs import read_runs

        with self.open_output() as store:
            graphs = self.output.graphs
            return History(read_runs(store, graphs.history) or read_runs(store, graphs.predictions))

    @contextmanager
    def held(self, *, dry_run: bool = False) -> Iterator[State]:
        """The state, with other runs of the job kept out. A dry run takes no lock, as that would create a file."""
        if (state := self.state) is None:
            with TemporaryDirectory(prefix="kgc-") as folder:
                yield State(Path(folder))
        elif dry_run:
            yield state
        else:
            with state.locked():
                yield state


def _origin(url: str) -> tuple[str, str]:
    return urlsplit(redact(url).lower())[:2]


def _open_file(path: Path, connection: Connection) -> "stores.Store":
    from kgc_store.store.files import syntax_of

    if Path(path).is_dir() or not syntax_of(Path(path)):
        raise InputError(f"{path} is not the name of an RDF file; end it in .trig, .nq, .ttl or .nt")
    return stores.open_output(path, connection)
