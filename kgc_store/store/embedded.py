"""An Oxigraph store inside this process: a folder, or a `pyoxigraph.Store` that the caller made."""

import re
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pyoxigraph as ox

from kgc_store.errors import InputError, StoreError
from kgc_store.machine import available_cores
from kgc_store.progress import Progress
from kgc_store.store.base import Answer, Rows, Scope, Store, StoreBusyError, syntax_errors
from kgc_store.store.links import BLOCK, Collector, Links, safe_term, whole_lines
from kgc_store.store.texts import Fragment, iri, query_text

# Rows of subject and object, where the object is a literal or a quoted triple.
_LITERAL_ROW = re.compile(rb"\n[^\t\n]+\t(?:[^<_]|<<)[^\n]*")
_READERS = 4


def is_store_folder(path: Path) -> bool:
    return (path / "CURRENT").is_file() and any(path.glob("MANIFEST-*"))


class EmbeddedStore(Store):
    kind = "embedded Oxigraph"

    def __init__(self, store: ox.Store, location: str = "memory") -> None:
        self._store: ox.Store | None = store
        self._written = False
        self.location = location

    @classmethod
    def open(cls, path: Path, *, create: bool = False) -> "EmbeddedStore":
        """Open a folder. Oxigraph itself would create a store at any path, even among other files."""
        try:
            if not is_store_folder(path):
                _check_new(path, create)
            return cls(ox.Store(str(path)), str(path.resolve()))
        except (OSError, RuntimeError) as error:
            if re.search(r"lock.*LOCK", str(error)):
                raise StoreBusyError(
                    f"another process holds the store {path}; stop it or, if it is a server, "
                    "give its URL instead, such as http://localhost:7878/query"
                ) from None
            raise StoreError(f"cannot open the store {path}: {error}; check its permissions and the disk") from None

    @property
    def oxigraph(self) -> ox.Store:
        """The store itself. A reference that outlives `close` keeps the folder locked."""
        if self._store is None:
            raise StoreError(f"the store {self.location} is closed; open it again")
        return self._store

    def close(self) -> None:
        try:
            if self._written and self._store is not None:
                with self._errors():
                    self._store.flush()  # otherwise the next open replays the log
        finally:
            self._store = None

    @contextmanager
    def _errors(self, *, writing: bool = False) -> Iterator[None]:
        self._written |= writing
        try:
            with syntax_errors():
                yield
        except (OSError, RuntimeError) as error:
            raise StoreError(f"the store {self.location} failed: {error}") from None

    def _query(self, text: str) -> Answer:
        with self._errors():
            return answer_of(self.oxigraph.query(text))

    def update(self, text: str, *, idempotent: bool = False) -> None:
        with self._errors(writing=True):
            self.oxigraph.update(text)

    def add(self, graph: str | None, ntriples: bytes) -> None:
        target = None if graph is None else iri(graph)
        with self._errors(writing=True):
            if len(ntriples) < BLOCK:  # a bulk load has a fixed cost, and leaves files to compact
                self.oxigraph.load(ntriples, ox.RdfFormat.N_TRIPLES, to_graph=target)
            else:
                self.oxigraph.bulk_load(ntriples, ox.RdfFormat.N_TRIPLES, to_graph=target)

    def add_quads(self, quads: Iterable[ox.Quad]) -> None:
        """Add all or nothing, keeping the labels of blank nodes, and leave the store compacted for reading."""
        with self._errors(writing=True):
            self.oxigraph.bulk_extend(quads)
            self.oxigraph.optimize()

    def replace_atomically(self, graph: str, ntriples: bytes) -> bool:
        """Only the difference is written: most records of one run are those of the last."""
        with self._errors(writing=True):
            dump = self.oxigraph.dump(format=ox.RdfFormat.N_TRIPLES, from_graph=iri(graph))
            if not dump:
                self.add(graph, ntriples)
                return True
            parsed = ox.serialize(ox.parse(ntriples, ox.RdfFormat.N_TRIPLES), format=ox.RdfFormat.N_TRIPLES)
            old, new = set(dump.splitlines()), set((parsed or b"").splitlines())
            # Sorted, the changes to one record reach the store's indexes together.
            gone, come = (Fragment(b"\n".join(sorted(lines)).decode()) for lines in (old - new, new - old))
            if "_:" in gone.text:  # DELETE DATA cannot name a blank node
                return False
            self.oxigraph.update(query_text("store/exchange", graph=graph, gone=gone, come=come))
        return True

    def read(self, scopes: Sequence[Scope], progress: Progress) -> list[Links]:
        """Looking a term's text up is what costs, so go by predicate: two look-ups a row instead of three."""
        collector = Collector()
        plan = [
            (scope, predicate, int(size.value))
            for scope in scopes
            for predicate, size in self.select(query_text("store/count-by-predicate", triples=scope.pattern()))
        ]
        done, total = 0, sum(size for *_, size in plan)
        texts = (query_text("store/pairs", triples=scope.pattern(predicate)) for scope, predicate, _ in plan)
        with closing(self._tables(texts)) as tables:
            for (_, predicate, size), table in zip(plan, tables, strict=True):
                self._collect(table, str(predicate).encode(), size, collector)
                progress("reading", done := done + size, total)
        return [collector.links(_decode)]

    def _collect(self, table: bytes, predicate: bytes, size: int, collector: Collector) -> None:
        start = table.index(b"\n") + 1  # cutting the header off would copy the table
        if table.count(b"\n", start) != size:
            raise StoreError(f"the store {self.location} changed during the read; try again when it is quiet")
        for block in whole_lines(table[at : at + BLOCK] for at in range(start, len(table), BLOCK)):
            block, literals = _LITERAL_ROW.subn(b"", b"\n" + block)
            cells = block[1:].replace(b"\n", b"\t").split(b"\t")[:-1]
            collector.add(cells, (0, predicate, 1), 2)
            collector.literals += literals

    def _tables(self, texts: Iterable[str]) -> Generator[bytes, None, None]:
        """In order, fetched a few ahead: Oxigraph lets other threads run while it answers."""
        pool, ahead = ThreadPoolExecutor(min(available_cores(), _READERS)), deque[Future[bytes]]()
        try:
            for text in texts:
                ahead.append(pool.submit(self._table, text))
                if len(ahead) > 4 * _READERS:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def _table(self, text: str) -> bytes:
        with self._errors():
            table = self.oxigraph.query(text).serialize(format=ox.QueryResultsFormat.TSV)  # type: ignore[arg-type]
        return table or b"\n"


def answer_of(result: ox.QuerySolutions | ox.QueryBoolean | ox.QueryTriples) -> Answer:
    if isinstance(result, ox.QuerySolutions):
        return Rows([variable.value for variable in result.variables], list(map(tuple, result)))
    return bool(result) if isinstance(result, ox.QueryBoolean) else list(result)


def _decode(cell: bytes) -> str:
    return cell.decode() if cell.startswith(b"_:") else safe_term(cell[1:-1].decode())


def _check_new(path: Path, create: bool) -> None:
    if path.is_file():
        raise InputError(f"{path} is a file, not a store; make one from it with `kgc load FOLDER {path}`")
    if not create:
        raise InputError(f"there is no store at {path}; check the path, or make one with `kgc load {path} FILE...`")
    if path.is_dir() and any(path.iterdir()):
        raise InputError(f"{path} holds other files and no store; name a new or empty folder")
    path.mkdir(parents=True, exist_ok=True)
