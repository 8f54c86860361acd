"""The bytes of an input file, made ready for an RDF parser and kept within limits."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

from kgc_store.errors import InputError
from kgc_store.store.links import BLOCK

COMPRESSIONS: dict[str, tuple[bytes, Callable[..., Any]]] = {
    "gz": (b"\x1f\x8b", gzip.open),
    "bz2": (b"BZh", bz2.open),
    "xz": (b"\xfd7zXZ", lzma.open),
}
MOST_EXPANSION = 400
"""Times its compressed size that a file may grow, once past `FREE_EXPANSION` bytes."""
FREE_EXPANSION = 64 << 20
MOST_ENTITY_TEXT = 1_000_000


@contextmanager
def seekable(path: Path) -> Iterator[IO[bytes]]:
    """The file, or a copy of it if it is a pipe. `-` is standard input."""
    with ExitStack() as stack:
        source = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
        if str(path) == "-" or not source.seekable():
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(source, copy)
            source = copy
        yield source


class Text:
    """A file from its start: decompressed within the limit, and without a byte-order mark."""

    def __init__(self, raw: IO[bytes], name: str) -> None:
        self._limit = max(FREE_EXPANSION, MOST_EXPANSION * raw.seek(0, io.SEEK_END))
        raw.seek(0)
        magic = raw.read(6)
        raw.seek(0)
        opener = next((opener for start, opener in COMPRESSIONS.values() if magic.startswith(start)), None)
        self._stream: IO[bytes] = opener(raw) if opener else raw
        if self._stream.read(3) != codecs.BOM_UTF8:
            self._stream.seek(0)
        self._name, self._size = name, 0

    def read(self, size: int = BLOCK) -> bytes:
        return self._counted(self._stream.read(size))

    def _counted(self, data: bytes) -> bytes:
        self._size += len(data)
        if self._size > self._limit:
            raise InputError(f"{self._name} expands more than {MOST_EXPANSION}-fold; if you trust it, unpack it first")
        return data


class Lines(Text):
    """Gives a line at a time and counts them, to place an error whose parser names no line."""

    line = 0
    _ended = True

    def read(self, size: int = BLOCK) -> bytes:
        data = self._counted(self._stream.readline(size))
        self.line += bool(self._ended and data)
        self._ended = data.endswith(b"\n")
        return data


def plain_xml(text: Text, name: str, output: IO[bytes]) -> None:
    """Write the document again in UTF-8, with its entities expanded and each element on the line where it was.

    Expat does what Oxigraph's XML parser does not: it follows the declared encoding, normalises line ends, and
    refuses a document that is cut off or whose entities explode.
    """
    parser, sizes, parts = expat.ParserCreate(), dict[str, int](), list[str]()
    parser.buffer_text = parser.ordered_attributes = True
    line = 1

    def declare(entity: str, _: bool, value: str | None, *rest: object) -> None:
        sizes[entity] = len(value or "") + sum(sizes.get(inner, 0) for inner in re.findall(r"&([^;&]+);", value or ""))
        if value is None or sum(sizes.values()) > MOST_ENTITY_TEXT:
            cause = "is external" if value is None else f"expands past {MOST_ENTITY_TEXT:,} characters"
            raise InputError(f"{name}, line {parser.CurrentLineNumber}: the entity {entity} {cause}; write it out")

    def refuse_outside() -> int:
        # Expat would put nothing in the place of each entity that the other file declares.
        raise InputError(f"{name}, line {parser.CurrentLineNumber}: its DTD is external; paste the entities in")

    def start(tag: str, attributes: list[str]) -> None:
        nonlocal line
        pairs = "".join(
            f" {key}={quoteattr(value)}" for key, value in zip(attributes[::2], attributes[1::2], strict=True)
        )
        parts.append(f"<{tag}{pairs}{chr(10) * (parser.CurrentLineNumber - line)}>")
        line = parser.CurrentLineNumber

    parser.EntityDeclHandler = declare
    parser.NotStandaloneHandler = refuse_outside
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: parts.append(f"</{tag}>")
    parser.CharacterDataHandler = lambda data: parts.append(escape(data, {"\n": "&#10;", "\r": "&#13;"}))
    try:
        while True:
            chunk = text.read(1 << 16)
            parser.Parse(chunk, not chunk)
            output.write("".join(parts).encode())
            parts.clear()
            if not chunk:
                return
    except (expat.ExpatError, LookupError, ValueError) as error:
        cause = re.sub(r": line \d+, column \d+", "", str(error))
        raise InputError(f"{name}, line {parser.CurrentLineNumber}: {cause}; correct the XML") from None
