"""RDF files as people save them. Nothing here fetches from the network."""

import bz2
import codecs
import gzip
import hashlib
import io
import lzma
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any
from xml.parsers import expat

import pyoxigraph as ox

from kgc_store.errors import InputError
from kgc_store.store.links import BLOCK, whole_lines
from kgc_store.store.texts import iri

SYNTAXES = {
    **dict.fromkeys(("ttl", "turtle"), ox.RdfFormat.TURTLE),
    **dict.fromkeys(("nt", "ntriples"), ox.RdfFormat.N_TRIPLES),
    **dict.fromkeys(("nq", "nquads"), ox.RdfFormat.N_QUADS),
    "trig": ox.RdfFormat.TRIG,
    "n3": ox.RdfFormat.N3,
    **dict.fromkeys(("rdf", "owl", "xml", "rdfs", "rdfxml"), ox.RdfFormat.RDF_XML),
    **dict.fromkeys(("jsonld", "json"), ox.RdfFormat.JSON_LD),
}
COMPRESSIONS: dict[str, tuple[bytes, Callable[..., Any]]] = {
    "gz": (b"\x1f\x8b", gzip.open),
    "bz2": (b"BZh", bz2.open),
    "xz": (b"\xfd7zXZ", lzma.open),
}
MOST_EXPANSION = 400
"""Times its compressed size that a file may grow, once past `FREE_EXPANSION` bytes."""
FREE_EXPANSION = 64 << 20

_QUAD_TOKEN = re.compile(rb'"(?:[^"\\]|\\.)*"|<[^<> ]*>|(_:[^ ]+)')


def syntax_of(path: Path) -> ox.RdfFormat | None:
    """The syntax that a file's name shows, past the suffix of a compression."""
    suffixes = [suffix[1:].lower() for suffix in path.suffixes if suffix[1:].lower() not in COMPRESSIONS]
    return SYNTAXES.get(suffixes[-1]) if suffixes else None


def rdf_files(paths: Sequence[str | Path]) -> list[Path]:
    """The files named; a folder stands for the RDF files directly in it."""
    files = []
    for path in map(Path, paths):
        inside = sorted(file for file in path.glob("[!.]*") if syntax_of(file)) if path.is_dir() else [path]
        if not inside:
            raise InputError(f"the folder {path} holds no RDF file; name files such as data.ttl")
        files += inside
    return files


class Spool:
    """Files, parsed and checked, as N-Quads in a temporary file. A store is touched only when all are in."""

    def __init__(self, *, syntax: str | None = None, base: str | None = None, graphs: bool = True) -> None:
        """Without `graphs`, all triples go to the default graph."""
        self._syntax = SYNTAXES.get(re.sub(r"\W", "", syntax.lower())) if syntax else None
        if syntax and not self._syntax:
            raise InputError(f"format must be one of ttl, nt, nq, trig, n3, rdf, jsonld, not {syntax!r}")
        self._base, self._graphs = base and iri(base).value, graphs
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        self.prefixes: dict[str, str] = {}
        self.statements = 0

    def close(self) -> None:
        self.file.close()

    def blocks(self) -> Iterator[bytes]:
        return _blocks(self.file)

    def add(self, path: Path) -> None:
        """`-` is standard input."""
        name = "standard input" if str(path) == "-" else str(path)
        try:
            with _seekable(path) as raw, tempfile.TemporaryFile() as parsed:
                self._parse(raw, path, name, parsed)
                raw.seek(0)
                label = _Labels(hashlib.file_digest(raw, "sha1").hexdigest()[:16])  # type: ignore[call-overload]
                for block in _blocks(parsed):
                    self.statements += block.count(b"\n")
                    self.file.write(label.relabel(block))
        except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
            cause = getattr(error, "strerror", None)
            remedy = f"{cause}; check the path" if cause else f"it is damaged or cut off ({error}); get it again"
            raise InputError(f"cannot read {name}: {remedy}") from None

    def _parse(self, raw: IO[bytes], path: Path, name: str, output: IO[bytes]) -> None:
        head = _Text(raw, name).read(4096)
        if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise InputError(f"{name} is saved as UTF-16; save it as UTF-8")
        if len(head) < 4096 and not head.strip():
            return
        syntax = self._syntax or _guess(path, name, head)
        if syntax == ox.RdfFormat.RDF_XML:
            _check_xml(_Text(raw, name), name)
        base = self._base or (Path.cwd().as_uri() + "/" if str(path) == "-" else path.resolve().as_uri())
        try:
            parser = ox.parse(_Text(raw, name), syntax, base_iri=base)  # type: ignore[arg-type]
            quads: Any = parser
            if syntax == ox.RdfFormat.N3:  # what stands in a formula is quoted, not asserted
                quads = (quad for quad in parser if isinstance(quad.graph_name, ox.DefaultGraph))
            elif syntax.supports_datasets and not self._graphs:
                quads = (quad.triple for quad in parser)
            ox.serialize(quads, output, ox.RdfFormat.N_QUADS)
        except SyntaxError as error:
            line = error.lineno or _line_of_error(_Text(raw, name), syntax, base)
            cause = re.sub(r"^Parser error .*?: ", "", " ".join(error.msg.split()))[:200]
            remedy = f"correct it, or give --format if it is not {syntax.name}"
            if "LoadDocumentCallback" in cause or "remote context" in cause:
                cause, remedy = "it needs a remote @context", "paste the context in, as loading never uses the network"
            raise InputError(f"{name}, line {line}: {cause}; {remedy}") from None
        self.prefixes = parser.prefixes | self.prefixes


def _guess(path: Path, name: str, head: bytes) -> ox.RdfFormat:
    """By the name, except that .owl is used for Turtle as well, and that a pipe has no name."""
    syntax = syntax_of(path)
    if syntax is None and path.is_file():
        raise InputError(
            f"the name of {name} does not show its syntax; give --format, or end it in "
            ".ttl, .nt, .nq, .trig, .n3, .rdf, .owl or .jsonld (plain, .gz, .bz2 or .xz)"
        )
    if syntax is None or (".owl" in path.name.lower() and syntax == ox.RdfFormat.RDF_XML):
        if re.match(rb"\s*<([?!]|[\w:]+\s)", head):
            return ox.RdfFormat.RDF_XML
        return ox.RdfFormat.JSON_LD if re.match(rb'\s*(\[\s*)?\{\s*"', head) else ox.RdfFormat.TRIG
    return syntax


@contextmanager
def _seekable(path: Path) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        source = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
        if str(path) == "-" or not source.seekable():
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(source, copy)
            source = copy
        yield source


class _Text:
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
        self.line = 0
        """If set to 1, reads stop at line ends and this counts them."""

    def read(self, size: int = BLOCK) -> bytes:
        data = self._stream.readline(size) if self.line else self._stream.read(size)
        self.line += bool(self.line and data.endswith(b"\n"))
        self._size += len(data)
        if self._size > self._limit:
            raise InputError(
                f"{self._name} expands more than {MOST_EXPANSION}-fold; if you trust it, decompress it first"
            )
        return data


def _line_of_error(text: _Text, syntax: ox.RdfFormat, base: str) -> int:
    """For parsers that name no line: feed them one at a time."""
    text.line = 1
    try:
        for _ in ox.parse(text, syntax, base_iri=base):  # type: ignore[arg-type]
            pass
    except SyntaxError:
        pass
    return max(text.line - 1, 1)


def _check_xml(text: _Text, name: str) -> None:
    """Expat refuses documents that are cut off or whose entities explode, which Oxigraph's parser does not."""
    parser, sizes = expat.ParserCreate(), dict[str, int]()

    def declare(entity: str, _: bool, value: str | None, *rest: object) -> None:
        sizes[entity] = len(value or "") + sum(sizes.get(inner, 0) for inner in re.findall(r"&([^;&]+);", value or ""))
        if value is None or sum(sizes.values()) > BLOCK:
            cause = "is external" if value is None else "expands past 1 MB"
            raise InputError(f"{name}, line {parser.CurrentLineNumber}: the entity {entity} {cause}; write it out")

    parser.EntityDeclHandler = declare
    try:
        parser.ParseFile(text)
    except (expat.ExpatError, LookupError, ValueError) as error:
        cause = re.sub(r": line \d+, column \d+", "", str(error))
        raise InputError(f"{name}, line {parser.CurrentLineNumber}: {cause}; correct the XML") from None


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return whole_lines(iter(partial(file.read, BLOCK), b""))


class _Labels:
    """Names blank nodes after the file's content: loading it twice adds nothing, and two files share none."""

    def __init__(self, digest: str) -> None:
        self._digest, self._numbers = digest.encode(), dict[bytes, int]()

    def relabel(self, block: bytes) -> bytes:
        if b"_:" not in block:
            return block
        return b"\n".join(_QUAD_TOKEN.sub(self._label, line) if b"_:" in line else line for line in block.split(b"\n"))

    def _label(self, match: re.Match[bytes]) -> bytes:
        if not match[1]:
            return match[0]
        return b"_:f%s%x" % (self._digest, self._numbers.setdefault(match[1], len(self._numbers)))
