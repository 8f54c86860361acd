"""Triples between resources as integer arrays, and the fast way to get there from text."""

from __future__ import annotations

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import count
from typing import TYPE_CHECKING

import numpy as np
from pyoxigraph import NamedNode

from kgc_store.machine import require_memory

if TYPE_CHECKING:
    from kgc_store.arrays import Bools, Ints

BLOCK = 1 << 20
"""Bytes of text that are handled at a time."""
_LINK_BYTES, _TERM_BYTES = 70, 300  # at the peak of a read
_ROWS = 1 << 16


@dataclass
class Links:
    """Every triple whose object is no literal: facts, types, axioms and lists."""

    terms: list[str]
    """IRIs without brackets, and blank nodes as `_:label`."""
    triples: Ints
    """int32 (n, 3), distinct: the positions in `terms` of subject, predicate and object."""
    literals: int = 0
    """Triples left out because their object is a literal or a quoted triple."""
    graphs: list[str] = field(default_factory=list)
    """The named graphs that were read."""
    unusable: int = 0
    """Triples left out because their predicate is no valid IRI, or a blank node's identity was in doubt."""

    def blank(self) -> Bools:
        """Which terms are blank nodes."""
        return np.array([term.startswith("_:") for term in self.terms], bool)

    def with_blanks(self) -> Bools:
        """Which triples have a blank node."""
        return np.asarray(self.blank()[self.triples].any(axis=1))

    def stated(self, triples: Set[tuple[str, str, str]]) -> set[tuple[str, str, str]]:
        """Those of some triples that are among the links."""
        named, terms = {term for triple in triples for term in triple}, self.terms
        is_named = np.fromiter((term in named for term in terms), np.bool_, len(terms))
        near = self.triples[is_named[self.triples].all(axis=1)]
        found: set[tuple[str, str, str]] = set()
        for start in range(0, len(near), _ROWS):  # many triples may name most of the graph's terms
            spelled = ((terms[s], terms[p], terms[o]) for s, p, o in near[start : start + _ROWS].tolist())
            found.update(filter(triples.__contains__, spelled))
        return found

    def without(self, unusable: Bools) -> Links:
        if not unusable.any():
            return self
        return replace(self, triples=self.triples[~unusable], unusable=self.unusable + int(unusable.sum()))


_LITERAL_LINE = re.compile(rb'\n[^ ]+ [^ ]+ (?:"|<<)[^\n]*')


class Collector:
    """Numbers terms as rows arrive. Each distinct spelling is decoded once, at the end."""

    def __init__(self) -> None:
        self._ids: defaultdict[bytes, int] = defaultdict(count().__next__)
        self._blocks = [np.empty((0, 3), np.int32)]
        self._rows, self.literals = 0, 0

    def add(self, cells: Sequence[bytes], columns: Sequence[int | bytes], width: int) -> None:
        """Add rows of `width` cells. `columns` places subject, predicate and object, or gives one that is fixed."""
        rows = len(cells) // width
        block = np.empty((rows, 3), np.int32)
        for side, column in enumerate(columns):
            if isinstance(column, bytes):
                block[:, side] = self._ids[column]
            else:
                block[:, side] = np.fromiter(map(self._ids.__getitem__, cells[column::width]), np.int32, rows)
        self._blocks.append(block)
        self._rows += rows
        needed = _LINK_BYTES * self._rows + _TERM_BYTES * len(self._ids)
        require_memory(needed, f"reading more than {self._rows:,} links", "or name fewer graphs with --graph")

    def add_ntriples(self, lines: bytes) -> None:
        """Add whole lines as Oxigraph writes them, with single spaces and no comments."""
        lines, literals = _LITERAL_LINE.subn(b"", b"\n" + lines)
        self.add(lines.split(), (0, 1, 2), 4)
        self.literals += literals

    def links(self, decode: Callable[[bytes], str] = lambda cell: cell.decode().strip("<>")) -> Links:
        """The rows as they came, repeats included."""
        return Links(list(map(decode, self._ids)), np.concatenate(self._blocks), self.literals)


def whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, cut at line ends only."""
    rest: list[bytes] = []
    for chunk in chunks:
        lines, newline, tail = chunk.rpartition(b"\n")
        if newline:
            yield b"".join([*rest, lines, newline])
            rest = []
        rest.append(tail)
    if any(rest):
        yield b"".join(rest)


def is_iri(text: str) -> bool:
    try:
        NamedNode(text)
    except ValueError:
        return False
    return True


def safe_term(text: str) -> str:
    """Lax stores hold names that are no IRIs. As blank nodes they help learning, and are never written."""
    return text if is_iri(text) else "_:" + hashlib.sha1(text.encode(errors="replace")).hexdigest()


def unescape(text: str) -> str:
    if "\\" not in text:
        return text
    return re.sub(r"\\u([0-9A-Fa-f]{4})|\\U(00[01][0-9A-Fa-f]{5})", lambda m: chr(int(m[1] or m[2], 16)), text)


def merge(parts: Sequence[Links]) -> Links:
    """The union of several reads, without repeats and without terms that no triple uses."""
    from kgc_store.arrays import distinct_rows, flagged  # with scipy, which a query or a load need not wait for

    ids: defaultdict[str, int] = defaultdict(count().__next__)
    blocks = [np.fromiter(map(ids.__getitem__, part.terms), np.int32)[part.triples] for part in parts]
    triples = distinct_rows(np.concatenate([np.empty((0, 3), np.int32), *blocks]))
    links = Links(list(ids), triples, sum(part.literals for part in parts), [], sum(part.unusable for part in parts))
    links = links.without(links.blank()[triples[:, 1]])
    if not (used := flagged(len(ids), links.triples)).all():
        links.terms = [links.terms[at] for at in np.flatnonzero(used).tolist()]
        links.triples = (np.cumsum(used, dtype=np.int32) - 1)[links.triples]
    return links
