"""The SPARQL 1.1 Protocol and Graph Store Protocol of one endpoint: one call is one request."""

from collections.abc import Callable
from functools import cached_property
from http.client import HTTPResponse
from typing import TypeVar
from urllib.parse import urlencode
from urllib.request import Request

from SPARQLWrapper import POST, SPARQLWrapper

from kgc_store.errors import StoreError
from kgc_store.store.base import Rows
from kgc_store.store.connection import Connection, redact
from kgc_store.store.layouts import VIRTUOSO_GRAPH, Layout, layout_of, query_parameters
from kgc_store.store.results import JSON, read_json
from kgc_store.store.texts import iri, query_text
from kgc_store.store.transport import RequestError, Transport

T = TypeVar("T")


class _Operation(SPARQLWrapper):
    """A query or update, as a request for our own opener to send."""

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


class Protocol:
    def __init__(self, url: str, connection: Connection) -> None:
        self.name = redact(url)
        self._url, self._connection = url, connection
        self._update_url = connection.update_url
        named = (url, connection.update_url, connection.graph_store_url)
        self._transport = Transport([url for url in named if url and url != "none"], connection)

    @cached_property
    def layout(self) -> Layout:
        # A reverse proxy hides the Server header, but not Virtuoso's own graph.
        virtuoso = self.ask(query_text("store/any-triple", graph=VIRTUOSO_GRAPH))
        return layout_of(self._url, "Virtuoso" if virtuoso else self._transport.server)

    @property
    def update_url(self) -> str:
        return self._update_url or self.layout.update

    @property
    def graph_store_url(self) -> str | None:
        given = self._connection.graph_store_url
        # Updates that go elsewhere, as to the primary of a replica, must not be mixed with uploads to this one.
        usual = self.layout.graph_store if self._connection.update_url in (None, self.layout.update) else None
        return None if given == "none" else given or usual

    def query(self, text: str, accept: str, read: Callable[[HTTPResponse], T], repeats: int | None = None) -> T:
        operation = _Operation(self._url, text, accept)
        for name, value in query_parameters(self._url).items():
            operation.addParameter(name, value)
        return self._transport.send(operation.request(), read, repeats=repeats)

    def rows(self, text: str, repeats: int | None = None) -> Rows:
        """The rows of one response, which a cap may have shortened."""
        if not isinstance(rows := self.query(text, JSON, read_json, repeats), Rows):
            raise StoreError(f"{self.name} did not answer a SELECT with rows; check the URL")
        return rows

    def ask(self, text: str) -> bool:
        return bool(self.query(text, JSON, read_json))  # Virtuoso 7.2.5 answers with one row or none

    def update(self, text: str, repeats: int | None) -> None:
        """Where the derived URL turns out to be wrong or closed, the query URL may take updates itself."""
        try:
            self._update(self.update_url, text, repeats)
        except RequestError as error:
            if self._update_url or self.update_url == self._url or error.status not in (401, 404, 405):
                raise
            try:
                self._update(self._url, text, 0)
            except RequestError:
                raise error from None
            self._update_url = self._url
        self._update_url = self.update_url

    def _update(self, url: str, text: str, repeats: int | None) -> None:
        request = _Operation(url, text, f"{JSON}, */*;q=0.1", update=True).request()
        self._transport.send(request, _confirm, write=True, repeats=repeats)

    def download(self, url: str, read: Callable[[HTTPResponse], T]) -> T:
        return self._transport.send(Request(url, headers={"Accept": "application/n-triples"}), read, repeats=0)

    def upload(self, url: str, ntriples: bytes, repeats: int | None) -> None:
        """POST, since a failed PUT can empty a graph; and with a length, since Virtuoso drops a chunked body."""
        request = Request(url, ntriples, {"Content-Type": "application/n-triples"}, method="POST")
        self._transport.send(request, _confirm, write=True, repeats=repeats)


def graph_url(graph_store: str, graph: str | None) -> str:
    """The URL of a named graph, or of the default graph."""
    parameter = "default" if graph is None else urlencode({"graph": iri(graph).value})
    return f"{graph_store}{'&' if '?' in graph_store else '?'}{parameter}"


def _confirm(response: HTTPResponse) -> None:
    # A web page alone proves nothing: Fuseki confirms an update with one.
    if b'type="password"' in response.read(1 << 16):
        raise StoreError(f"{redact(response.url)} answered a write with a login page; give a token or a --user")
