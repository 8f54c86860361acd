"""A store behind a SPARQL 1.1 endpoint."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property
from http.client import HTTPResponse
from typing import Any, TypeVar
from urllib.parse import urlencode
from urllib.request import Request

import pyoxigraph as ox
from SPARQLWrapper import POST, SPARQLWrapper

from kgc_store.errors import InputError, StoreError
from kgc_store.progress import Progress
from kgc_store.store.base import Answer, Rows, Scope, Store
from kgc_store.store.connection import Connection, redact
from kgc_store.store.layouts import Layout, layout_of
from kgc_store.store.links import Links
from kgc_store.store.paging import LinkReader
from kgc_store.store.results import JSON, RDF, read_json, read_triples
from kgc_store.store.texts import Fragment, form, iri, limit_of, nest, query_text, shield_escapes
from kgc_store.store.transport import RequestError, Transport

T = TypeVar("T")

INSERT_BATCH = 1000
UPLOAD_BYTES = 64 << 20
"""Oxigraph takes 128 MB in a request, Neptune 150 MB."""


class _Operation(SPARQLWrapper):
    """One request of the SPARQL Protocol, for our own opener to send."""

    def __init__(self, url: str, text: str, accept: str, *, update: bool = False) -> None:
        self._update = update
        super().__init__(url)
        self.setMethod(POST)
        self.setOnlyConneg(True)
        self.setQuery(text)
        self.addCustomHttpHeader("Accept", accept)

    def _parseQueryType(self, query: str) -> str:
        # SPARQLWrapper's guess takes some updates for queries.
        return "INSERT" if self._update else "SELECT"

    def request(self) -> Request:
        return self._createRequest()


class EndpointStore(Store):
    def __init__(self, url: str, connection: Connection) -> None:
        self.location = redact(url)
        self._url, self._connection = url, connection
        self._uploads = connection.graph_store_url != "none"
        named = (url, connection.update_url, connection.graph_store_url if self._uploads else None)
        self._transport = Transport([url for url in named if url], connection)
        self._most_rows = 10  # the longest answer so far: a shorter one has met no cap
        self._batch = INSERT_BATCH

    @cached_property
    def layout(self) -> Layout:
        """The URLs to write to: those that the user gave, or else the usual ones of this kind of server."""
        if not self._transport.server:
            self.fetch(query_text("store/ping"))
        usual, given = layout_of(self._url, self._transport.server), self._connection
        # Updates that go elsewhere, as to the primary of a replica, must not be mixed with uploads to this one.
        uploads = usual.graph_store if given.update_url in (None, usual.update) else None
        uploads = (given.graph_store_url or uploads) if self._uploads else None
        return Layout(usual.kind, given.update_url or usual.update, uploads, usual.default_graph)

    @property
    def kind(self) -> str:  # type: ignore[override]
        return self.layout.kind

    def send(self, text: str, accept: str, read: Callable[[HTTPResponse], T]) -> T:
        return self._transport.send(_Operation(self._url, text, accept).request(), read)

    def fetch(self, text: str) -> Rows:
        """The rows of one response, which a cap may have shortened."""
        if not isinstance(rows := self.send(text, JSON, read_json), Rows):
            raise StoreError(f"{self.location} did not answer a SELECT with rows; check the URL")
        return rows

    def _query(self, text: str) -> Answer:
        try:
            if form(text) == "SELECT":
                return self._select(text)
            if form(text) == "ASK":  # Virtuoso 7.2.5 may answer with a row or none
                return bool(self.send(text, JSON, read_json))
            triples = self.send(text, RDF, read_triples)
        except RequestError as error:
            if error.status == 400:
                raise InputError(str(error).replace("see the server's log", "correct the query")) from None
            raise
        if len(triples) >= self._most_rows and self.row_cap(len(triples) + 1):
            raise StoreError(
                f"{self.location} cut the answer at {len(triples):,} triples; use a SELECT, which is paged"
            )
        return triples

    def _select(self, text: str) -> Rows:
        """An answer that a cap or a time limit may have cut is counted, and completed page by page."""
        started = time.monotonic()
        answer = self.fetch(text)
        size, slow = len(answer), time.monotonic() - started > 1
        doubtful = (size >= self._most_rows or slow) and size != limit_of(text)
        self._most_rows = max(self._most_rows, size)
        counting = nest("store/count-rows", text) if doubtful else ""
        if not doubtful or (total := self.number(counting)) <= size:
            return answer
        rows: list[tuple[Any, ...]] = []
        while len(rows) < total and size:
            page = self.fetch(nest("store/page", text, limit=size, offset=len(rows)))
            if not page:
                break
            order = [page.variables.index(name) for name in answer.variables]
            rows += [tuple([row[at] for at in order]) for row in page]
        # Pages come in no promised order: one that repeats rows of another has missed as many.
        repeats = len(set(rows)) != len(rows) and len(set(rows)) != self.number(nest("store/count-distinct", text))
        if len(rows) != total or repeats or self.number(counting) != total:
            raise StoreError(f"{self.location} gave no consistent answer of {total:,} rows; try when it is quiet")
        return Rows(answer.variables, rows)

    def number(self, text: str) -> int:
        return self._number(self.fetch(text))

    def row_cap(self, rows: int) -> int | None:
        """The server's cap on the rows of an answer, if it is below `rows` (at most a million). No data is read."""
        rows = min(rows, 1_000_000)
        served = len(self.fetch(query_text("store/numbers", limit=rows)))
        return served if served < rows else None

    def update(self, text: str, *, idempotent: bool = False) -> None:
        request = _Operation(self.layout.update, text, f"{JSON}, */*;q=0.1", update=True).request()
        self._transport.send(request, self._confirm, write=True, repeat=idempotent)

    def _confirm(self, response: HTTPResponse) -> None:
        if b'type="password"' in response.read(1 << 16):
            raise StoreError(f"{redact(response.url)} answered a write with a login page; give a token or a --user")

    def add(self, graph: str | None, ntriples: bytes) -> None:
        if graph is None and not self.layout.default_graph:
            raise InputError(f"{self.kind} has no default graph to write to; name a graph with --graph")
        # A blank node's label holds for one request only, and sending it twice would make two nodes.
        blank = b"_:" in ntriples and any(_has_blank(quad) for quad in ox.parse(ntriples, ox.RdfFormat.N_TRIPLES))
        if self._uploads and self.layout.graph_store:
            try:
                return self._upload(self.layout.graph_store, graph, ntriples, blank)
            except RequestError as error:
                if self._connection.graph_store_url or error.status == 429 or (blank and error.passing):
                    raise
                self._uploads = False
        return self._insert(graph, ntriples, blank)

    def _upload(self, url: str, graph: str | None, ntriples: bytes, blank: bool) -> None:
        """POST, since a failed PUT can empty a graph; and with a length, since Virtuoso drops a chunked body."""
        url += ("&" if "?" in url else "?") + ("default" if graph is None else urlencode({"graph": iri(graph).value}))
        start = 0
        while start < len(ntriples):
            end = len(ntriples) if blank else ntriples.find(b"\n", start + UPLOAD_BYTES) + 1 or len(ntriples)
            request = Request(url, ntriples[start:end], {"Content-Type": "application/n-triples"}, method="POST")
            self._transport.send(request, self._confirm, write=True, repeat=not blank)
            start = end
        if ntriples.strip() and graph and not self.holds(graph):
            raise RequestError(f"{redact(url)} took an upload and stored nothing; try --graph-store-url none")

    def _insert(self, graph: str | None, ntriples: bytes, blank: bool) -> None:
        """INSERT DATA, in batches that shrink until the server takes them. Blank nodes must share one."""
        try:
            quads = list(ox.parse(ntriples, ox.RdfFormat.N_TRIPLES))
        except SyntaxError as error:
            raise InputError(f"syntax error: {error.msg}; correct the text") from None
        done, plain = 0, [quad for quad in quads if not _has_blank(quad)]
        while done < len(plain):
            batch = plain[done : done + self._batch]
            try:
                self._insert_batch(graph, batch, idempotent=True)
                done += len(batch)
            except RequestError as error:
                if len(batch) == 1 or error.status not in (0, 400, 413, 414, 500, 502, 504):
                    raise
                self._batch = max(len(batch) // 4, 1)
        if blank:
            self._insert_batch(graph, list(filter(_has_blank, quads)), idempotent=False)

    def _insert_batch(self, graph: str | None, quads: list[ox.Quad], *, idempotent: bool) -> None:
        triples = Fragment(shield_escapes("".join(f"{quad} .\n" for quad in quads)))
        if graph is None:
            self.update(query_text("store/insert-default", triples=triples), idempotent=idempotent)
        else:
            self.update(query_text("store/insert", graph=graph, triples=triples), idempotent=idempotent)

    def drop(self, graph: str) -> None:
        self._manage("drop", graph=graph)

    def copy(self, source: str, target: str) -> None:
        self._manage("copy", source=source, target=target)

    def _manage(self, operation: str, **graphs: str) -> None:
        try:
            self.update(query_text(f"store/{operation}", **graphs), idempotent=True)
        except RequestError as error:
            if error.status not in (400, 501):
                raise
            self.update(query_text(f"store/{operation}-by-pattern", **graphs), idempotent=True)

    def graph_names(self) -> list[str]:
        # The quick form finds nothing on servers that know a graph only by its triples.
        return super().graph_names() if self.kind == "Oxigraph" else self._names("store/graphs-in-use")

    def default_scopes(self, left_out: Sequence[str], others: Sequence[str]) -> list[Scope]:
        """Many servers show the union of all graphs as the default graph, our own output included."""
        if not self.layout.default_graph:
            return []
        samples = [graph for graph in [*left_out, *others[:2]] if not graph.startswith("_:") and self.holds(graph)]
        if not samples or any(self.ask(query_text("store/kept-apart", graph=graph)) for graph in samples):
            return [Scope.of(None)]
        return [Scope("default-only"), *(Scope("also-default", {"graph": graph}) for graph in left_out)]

    def read(self, scopes: Sequence[Scope], progress: Progress) -> list[Links]:
        return LinkReader(self, progress).read(scopes)


def _has_blank(quad: ox.Quad) -> bool:
    return isinstance(quad.subject, ox.BlankNode) or isinstance(quad.object, ox.BlankNode)
