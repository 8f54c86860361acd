"""Adding triples to an endpoint: by the Graph Store Protocol, else by INSERT DATA in batches that shrink."""

from collections.abc import Iterator

import pyoxigraph as ox

from kgc_store.errors import InputError
from kgc_store.store.base import syntax_errors
from kgc_store.store.links import BLOCK
from kgc_store.store.protocol import Protocol, graph_url
from kgc_store.store.texts import Fragment, query_text, shield_escapes
from kgc_store.store.transport import RequestError

INSERT_BATCH = 1000
"""Virtuoso takes 1,400 triples in an update."""
UPLOAD_BYTES = 100_000_000
"""Oxigraph takes 128 MB in a request, Neptune 150 MB."""
VIRTUOSO_UPLOAD_BYTES = 5_000_000
"""Virtuoso can lock itself up over an upload of 100 MB."""


class Uploader:
    """Remembers which way of writing the server takes, and how much at a time."""

    def __init__(self, protocol: Protocol, *, insist: bool) -> None:
        """With `insist`, the user named the graph store, so its failure is an error."""
        self._protocol, self._insist = protocol, insist
        self._failed = False
        self._batch, self._bytes = INSERT_BATCH, UPLOAD_BYTES

    @property
    def url(self) -> str | None:
        """The Graph Store Protocol URL, unless there is none or it has failed."""
        return None if self._failed else self._protocol.graph_store_url

    def add(self, graph: str | None, ntriples: bytes) -> None:
        if graph is None and not self._protocol.layout.default_graph:
            raise InputError(f"{self._protocol.layout.kind} has no default graph; name a graph with --graph IRI")
        # A blank node's label holds for one request only, and sending it twice would make two nodes.
        blank = b"_:" in ntriples and any(map(_has_blank, _parse(ntriples)))
        if self.url:
            try:
                if self._upload(self.url, graph, ntriples, blank):
                    return
            except RequestError as error:
                if self._insist or error.status == 429 or error.pending or (blank and error.passing):
                    raise
            self._failed = True
        self._insert(graph, list(_parse(ntriples)))

    def _upload(self, url: str, graph: str | None, ntriples: bytes, blank: bool) -> bool:
        """False if the URL takes the triples and stores none."""
        url = graph_url(url, graph)
        if self._protocol.layout.kind == "Oxigraph" and len(ntriples) > BLOCK:
            url += "&no_transaction"  # its bulk loader, five times as fast
        if self._protocol.layout.kind == "Virtuoso":
            self._bytes = min(self._bytes, VIRTUOSO_UPLOAD_BYTES)
        start = 0
        while start < len(ntriples):
            end = len(ntriples) if blank else ntriples.find(b"\n", start + self._bytes) + 1 or len(ntriples)
            try:
                self._protocol.upload(url, ntriples[start:end], 0 if blank else None)
                start = end
            except RequestError as error:
                if error.status != 413 or blank or end - start < BLOCK // 8:
                    raise
                self._bytes = (end - start) // 4
        return graph is None or not ntriples.strip() or self._protocol.ask(query_text("store/any-triple", graph=graph))

    def _insert(self, graph: str | None, quads: list[ox.Quad]) -> None:
        done, plain = 0, [quad for quad in quads if not _has_blank(quad)]
        while done < len(plain):
            batch = plain[done : done + self._batch]
            try:
                self._insert_batch(graph, batch, 1 if len(batch) > 1 else None)
                done += len(batch)
            except RequestError as error:
                if len(batch) == 1 or error.pending or error.status not in (0, 400, 413, 414, 500, 502, 503):
                    raise
                self._batch = max(len(batch) // 4, 1)
        if len(plain) < len(quads):
            self._insert_batch(graph, list(filter(_has_blank, quads)), 0)

    def _insert_batch(self, graph: str | None, quads: list[ox.Quad], repeats: int | None) -> None:
        triples = Fragment(shield_escapes("".join(f"{quad} .\n" for quad in quads)))
        if graph is None:
            self._protocol.update(query_text("store/insert-default", triples=triples), repeats)
        else:
            self._protocol.update(query_text("store/insert", graph=graph, triples=triples), repeats)


def _parse(ntriples: bytes) -> Iterator[ox.Quad]:
    with syntax_errors():
        yield from ox.parse(ntriples, ox.RdfFormat.N_TRIPLES)


def _has_blank(quad: ox.Quad) -> bool:
    return isinstance(quad.subject, ox.BlankNode) or isinstance(quad.object, ox.BlankNode)
