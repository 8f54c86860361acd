"""What endpoints send back, in each one's dialect. Anything that is not a whole result is an error."""

import json
import re
from collections.abc import Callable
from http.client import HTTPResponse
from itertools import chain
from typing import Any

import pyoxigraph as ox

from kgc_store.errors import StoreError
from kgc_store.store.base import Rows
from kgc_store.store.connection import redact
from kgc_store.store.links import Collector, Links, is_iri, safe_term, unescape, whole_lines
from kgc_store.store.transport import BrokenAnswerError, chunks

JSON = "application/sparql-results+json"
TSV = "text/tab-separated-values"
RDF = "application/n-triples, text/turtle;q=0.9, application/rdf+xml;q=0.5"

QUOTED = "_:<<"
"""Stands for any quoted triple."""
LARGEST_ANSWER = 2 << 30
"""Bytes of an answer that is held in memory."""
LARGEST_ROW = 1 << 16
"""Bytes that a streamed answer may take for each row that was counted."""

_LITERAL_CELL = re.compile(rb"\t[^<_]")
_LITERAL_ROW = re.compile(rb"\n[^\t\n]+\t[^\t\n]+\t[^<_\n][^\n]*")
_NOT_SEPARATORS = bytes(set(range(256)) - set(b"\t\n"))


class DialectError(Exception):
    """This answer cannot be read in the fast way without doubt."""


def _check(response: HTTPResponse) -> None:
    if "html" in response.headers.get_content_type():
        url = redact(response.url)
        raise StoreError(
            f"{url} sent a web page, not results; give the SPARQL endpoint's URL, and a login if it needs one"
        )
    if response.status == 206 or response.headers.get("X-SQL-State"):  # Virtuoso's "anytime" queries
        raise BrokenAnswerError(response.url, "ran out of time and gave a partial answer")


def _body(response: HTTPResponse) -> bytes:
    _check(response)
    return b"".join(chunks(response, LARGEST_ANSWER))


def read_json(response: HTTPResponse) -> Rows | bool:
    """JSON, unlike TSV, shows by itself that it is whole."""
    try:
        document = json.loads(_body(response))
        if "boolean" in document:
            return {True: True, False: False}[document["boolean"]]
        variables = list(document["head"]["vars"])
        rows = document["results"]["bindings"]
        return Rows(variables, [tuple([_term(row.get(name)) for name in variables]) for row in rows])
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise BrokenAnswerError(response.url, "sent results that are cut off, or are not SPARQL results") from None


def _term(cell: dict[str, Any] | None) -> Any:
    if cell is None:
        return None
    kind, value = cell["type"], cell["value"]
    if kind == "triple":
        return ox.Triple(*(_term(value[side]) for side in ("subject", "predicate", "object")))
    if kind == "bnode":
        return ox.BlankNode(_blank(value)[2:])
    if kind == "uri":
        try:
            return ox.NamedNode(value)
        except ValueError:
            return ox.BlankNode(safe_term(value)[2:])
    if language := cell.get("xml:lang"):
        try:
            return ox.Literal(value, language=language)
        except ValueError:
            return ox.Literal(value)
    datatype = cell.get("datatype", "")
    return ox.Literal(value, datatype=ox.NamedNode(datatype) if datatype and is_iri(datatype) else None)


def _blank(label: str) -> str:
    """One label for a node in every format: Virtuoso has nodeID://b1 in JSON and _:vb1 in TSV."""
    label = re.sub(r"^nodeID://", "v", label)
    return "_:" + (label if re.fullmatch(r"\w+", label, re.ASCII) else label.encode().hex())


def read_triples(response: HTTPResponse) -> list[ox.Triple]:
    syntax = ox.RdfFormat.from_media_type(response.headers.get_content_type()) or ox.RdfFormat.TURTLE
    try:
        return [quad.triple for quad in ox.parse(_body(response), syntax)]
    except SyntaxError:
        raise BrokenAnswerError(response.url, "sent triples that are cut off, or are not RDF") from None


def read_tsv(
    response: HTTPResponse, expected: int, predicate: bytes | None, advance: Callable[[int], None]
) -> Collector:
    """Stream the rows that are links. Virtuoso 7.2.5 quotes IRIs like strings, so it must be asked for links only."""
    _check(response)
    if response.headers.get_content_type() != TSV:
        raise DialectError
    blocks = whole_lines(chunks(response, (expected + 1024) * LARGEST_ROW))
    header, _, first = next(blocks, b"").partition(b"\n")
    names = [name.strip(b'?"\r').decode(errors="replace") for name in header.split(b"\t")]
    if names != (["s", "o"] if predicate else ["s", "p", "o"]):
        raise DialectError
    columns, width, collector = _columns(names, predicate), len(names), Collector()
    row = b"\t" * (width - 1) + b"\n"
    for block in chain([first], blocks):
        if block and not block.endswith((b"\n", b">", b'"')):
            raise DialectError
        if block and not block.endswith(b"\n"):
            block += b"\n"
        separators = block.translate(None, _NOT_SEPARATORS)
        if separators != row * (len(separators) // width):  # as when a server appends an error to its rows
            raise DialectError
        if header.startswith(b"?") and _LITERAL_CELL.search(block):
            block = _LITERAL_ROW.sub(b"", b"\n" + block)[1:]
        collector.add(block.replace(b"\r", b"").replace(b"\n", b"\t").split(b"\t")[:-1], columns, width)
        advance(len(separators) // width)
    return collector


def read_dump(response: HTTPResponse, expected: int) -> Links:
    """Stream a graph that Oxigraph sends as N-Triples."""
    _check(response)
    collector, lines = Collector(), 0
    for block in whole_lines(chunks(response, (expected + 1024) * LARGEST_ROW)):
        if block.count(b" .\n") != block.count(b"\n") or not block.endswith(b"\n"):
            raise DialectError
        collector.add_ntriples(block)
        lines += block.count(b"\n")
    if lines != expected:
        raise DialectError
    return collector.links(decode)


def collect(rows: Rows, predicate: bytes | None) -> Collector:
    """The same from rows that came as JSON."""
    collector = Collector()
    links = (row for row in rows if not isinstance(row[rows.variables.index("o")], ox.Literal))
    cells = [b"<<" if isinstance(term, ox.Triple) else str(term).encode() for row in links for term in row]
    collector.add(cells, _columns(rows.variables, predicate), len(rows.variables))
    return collector


def _columns(names: list[str], predicate: bytes | None) -> tuple[int, int | bytes, int]:
    return names.index("s"), predicate or names.index("p"), names.index("o")


def decode(cell: bytes) -> str:
    """A cell of either dialect as a term."""
    text = cell.decode(errors="replace")
    if text.startswith("_:"):
        return _blank(text[2:])
    if text.startswith("<<"):
        return QUOTED
    if len(text) < 2 or text[0] + text[-1] not in ("<>", '""'):
        raise DialectError
    text = unescape(text[1:-1]) if text[0] == "<" else text[1:-1].replace('""', '"')
    return _blank(text) if text.startswith("nodeID://") else safe_term(text)
