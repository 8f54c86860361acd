"""RDF files as people save them. Nothing here fetches from the network."""

import codecs
import hashlib
import lzma
import re
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

import pyoxigraph as ox

from kgc_store.errors import InputError
from kgc_store.store.links import BLOCK, whole_lines
from kgc_store.store.streams import COMPRESSIONS, Lines, Text, plain_xml, seekable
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
            with seekable(path) as raw, tempfile.TemporaryFile() as parsed:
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
        head = Text(raw, name).read(4096)
        if len(head) < 4096 and not head.strip():
            return
        syntax = self._syntax or _guess(path, name, head)
        if syntax == ox.RdfFormat.RDF_XML:
            with tempfile.TemporaryFile() as plain:
                plain_xml(Text(raw, name), name, plain)
                self._convert(plain, syntax, path, name, output)
            return
        if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise InputError(f"{name} is saved as UTF-16; save it as UTF-8")
        self._convert(raw, syntax, path, name, output)
        if syntax == ox.RdfFormat.JSON_LD:
            _refuse_dropped(Text(raw, name), name, self._base_of(path))
            if not output.tell() and re.search(rb'"[^@]\w*"\s*:', head):
                raise InputError(f"{name} is JSON that gives no triples; JSON-LD needs an @context for its keys")

    def _base_of(self, path: Path) -> str:
        return self._base or (Path.cwd().as_uri() + "/" if str(path) == "-" else path.resolve().as_uri())

    def _convert(self, raw: IO[bytes], syntax: ox.RdfFormat, path: Path, name: str, output: IO[bytes]) -> None:
        base = self._base_of(path)
        try:
            parser = ox.parse(Text(raw, name), syntax, base_iri=base)  # type: ignore[arg-type]
            quads: Any = parser
            if syntax == ox.RdfFormat.N3:  # what stands in a formula is quoted, not asserted
                quads = (quad for quad in parser if isinstance(quad.graph_name, ox.DefaultGraph))
            elif syntax.supports_datasets and not self._graphs:
                quads = (quad.triple for quad in parser)
            ox.serialize(quads, output, ox.RdfFormat.N_QUADS)
        except SyntaxError as error:
            line = error.lineno or _line_of_error(Lines(raw, name), syntax, base)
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
        if re.match(rb"\s*<([?!]|[\w:]+\s)|\xff\xfe<\x00\?", head):
            return ox.RdfFormat.RDF_XML
        return ox.RdfFormat.JSON_LD if re.match(rb'\s*(\[\s*)?\{\s*"', head) else ox.RdfFormat.TRIG
    return syntax


def _refuse_dropped(text: Text, name: str, base: str) -> None:
    """JSON-LD drops a triple with a malformed IRI or language tag in silence. In any other syntax it is an error."""
    for quad in ox.parse(text, ox.RdfFormat.JSON_LD, base_iri=base, lenient=True):  # type: ignore[arg-type]
        if "://" in quad.predicate.value:  # others may be keys that the context leaves out on purpose
            try:
                next(ox.parse(f"{quad} .", ox.RdfFormat.N_QUADS))
            except SyntaxError:
                raise InputError(f"{name} has a malformed IRI or language in {str(quad)[:300]}; correct it") from None


def _line_of_error(lines: Lines, syntax: ox.RdfFormat, base: str) -> int:
    with suppress(SyntaxError):
        for _ in ox.parse(lines, syntax, base_iri=base):  # type: ignore[arg-type]
            pass
    return lines.line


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
