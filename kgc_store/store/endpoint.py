"""A store behind a SPARQL 1.1 endpoint."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

from kgc_store.errors import InputError, StoreError
from kgc_store.progress import Progress
from kgc_store.store.answers import Selector
from kgc_store.store.base import Answer, Scope, Store
from kgc_store.store.connection import Connection
from kgc_store.store.links import Links, is_iri
from kgc_store.store.paging import LinkReader
from kgc_store.store.protocol import Protocol, graph_url
from kgc_store.store.results import RDF, DialectError, read_dump, read_triples
from kgc_store.store.texts import form, query_text
from kgc_store.store.transport import RequestError
from kgc_store.store.uploads import Uploader

LARGEST_TRANSACTION = 200_000
"""Triples. Virtuoso aborts a transaction whose log passes 50 MB, as a copy of a million does."""
ROW_BY_ROW = "DEFINE sql:log-enable 3\n"


class EndpointStore(Store):
    def __init__(self, url: str, connection: Connection) -> None:
        self.protocol = Protocol(url, connection)
        self.uploader = Uploader(self.protocol, insist=bool(connection.graph_store_url))
        self.selector = Selector(self.protocol)
        self.location = self.protocol.name

    @property
    def kind(self) -> str:
        return self.protocol.layout.kind

    def _query(self, text: str) -> Answer:
        try:
            if form(text) == "SELECT":
                return self.selector.select(text)
            if form(text) == "ASK":
                return self.protocol.ask(text)
            triples = self.protocol.query(text, RDF, read_triples)
        except RequestError as error:
            if error.status == 400:
                raise InputError(f"{str(error).rpartition(';')[0]}; correct the query") from None
            raise
        if self.selector.may_be_capped(len(triples)):
            raise StoreError(f"{self.location} cut the answer at {len(triples):,} triples; a SELECT would be paged")
        return triples

    def update(self, text: str, *, idempotent: bool = False) -> None:
        self.protocol.update(text, None if idempotent else 0)

    def add(self, graph: str | None, ntriples: bytes) -> None:
        self.uploader.add(graph, ntriples)

    def drop(self, graph: str) -> None:
        self._manage("drop", graph=graph)

    def copy(self, source: str, target: str) -> None:
        if self._is_large(source, target):
            # Row by row, Virtuoso's COPY races with its own clearing of the target.
            self.drop(target)
            self.update(ROW_BY_ROW + query_text("store/copy", source=source, target=target), idempotent=True)
        else:
            self._manage("copy", source=source, target=target)

    def _is_large(self, *graphs: str) -> bool:
        return self.kind == "Virtuoso" and sum(map(self.count, graphs)) > LARGEST_TRANSACTION

    def _manage(self, operation: str, **graphs: str) -> None:
        try:
            self.update(query_text(f"store/{operation}", **graphs), idempotent=True)
        except RequestError as error:
            if error.status not in (400, 501):
                raise
            self.update(query_text(f"store/{operation}-by-pattern", **graphs), idempotent=True)

    def graph_names(self) -> list[str]:
        # The quick form finds nothing on servers that know a graph only by its triples.
        if self.kind == "Oxigraph":
            return super().graph_names()
        return sorted(self.counts(query_text("store/graphs-in-use")))

    def default_scopes(self, left_out: Sequence[str], others: Sequence[str]) -> list[Scope]:
        """Many servers show the union of all graphs as the default graph, our own output included."""
        if not self.protocol.layout.default_graph:
            return []
        own, other = (filter(self.holds, filter(is_iri, graphs)) for graphs in (left_out, others))
        samples = [*own, *islice(other, 2)]
        if not samples or any(self.ask(query_text("store/kept-apart", graph=graph)) for graph in samples):
            return [Scope.of(None)]
        return [Scope("default-only"), *(Scope("also-default", {"graph": graph}) for graph in left_out)]

    def read(self, scopes: Sequence[Scope], progress: Progress) -> list[Links]:
        reader = LinkReader(self, self.protocol, progress)
        if Scope("default-only") in scopes and (default := self._unmerged_default()) is not None:
            return default + reader.read([scope for scope in scopes if scope.name in ("named", "all-named")])
        return reader.read(scopes)

    def _unmerged_default(self) -> list[Links] | None:
        """Oxigraph's graph store gives the default graph unmerged, four times as fast as a query can single it out.

        Its union shows a triple once for each graph that holds it, so the size is a difference of two counts.
        """
        if self.kind != "Oxigraph" or not (url := self.protocol.graph_store_url):
            return None
        size = self.count(None) - self.number(query_text("store/count-named"))
        try:
            return [self.protocol.download(graph_url(url, None), partial(read_dump, expected=size))]
        except (StoreError, DialectError, ValueError):
            return None
