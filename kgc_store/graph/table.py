"""Triples over one list of terms, numbered so that nothing depends on the order in which they were read."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Self

import numpy as np

from kgc_store.arrays import CACHED, Bools, Ints, blocks, flagged
from kgc_store.vocabulary import BLANK

_REFINEMENTS = 8
"""Blank nodes are told apart by what lies within this many links of them."""


@dataclass(frozen=True, eq=False)
class Table:
    terms: list[str]
    """IRIs in sorted order, then blank nodes."""
    n_named: int
    triples: Ints

    @classmethod
    def numbered(cls, terms: list[str], triples: Ints) -> Self:
        """Renumber the terms; the rows stay in their order."""
        order = np.array(sorted(range(len(terms)), key=terms.__getitem__), np.int64)
        low, high = (bisect_left(order, bound, key=terms.__getitem__) for bound in (BLANK, BLANK + "\U0010ffff"))
        named, blank = np.delete(order, slice(low, high)), order[low:high]
        order = np.concatenate([named, blank[np.argsort(_colours(triples, named, blank), kind="stable")]])
        number = np.empty(len(terms), np.int32)
        number[order] = np.arange(len(terms))
        renumbered = np.empty(triples.shape, np.int32, "F")  # most work is on one column
        for block in blocks(len(triples), CACHED):
            renumbered[block] = number[triples[block]]
        return cls([terms[index] for index in order.tolist()], len(named), renumbered)

    def where(self, rows: Bools) -> Self:
        return type(self)(self.terms, self.n_named, self.triples[rows])

    def ids(self, *iris: str) -> Ints:
        """The ids of those of the IRIs that occur."""
        found = ((bisect_left(self.terms, iri, hi=self.n_named), iri) for iri in iris)
        return np.array([at for at, iri in found if at < self.n_named and self.terms[at] == iri], np.int32)

    def names(self, ids: Ints) -> list[str]:
        return [self.terms[index] for index in ids.tolist()]

    def mask(self, *ids: Ints) -> Bools:
        return flagged(len(self.terms), *ids)

    def named(self, *iris: str) -> Bools:
        """By term: whether it is one of the IRIs."""
        return self.mask(self.ids(*iris))

    def under(self, *prefixes: str) -> Bools:
        """By term: whether it starts with one of the prefixes."""
        mask = self.mask()
        for prefix in prefixes:
            low, high = (bisect_left(self.terms, at, hi=self.n_named) for at in (prefix, prefix + "\U0010ffff"))
            mask[low:high] = True
        return mask

    def pairs(self, *predicates: str) -> Ints:
        """(n, 2) subject and object of the triples with one of these predicates."""
        return self.triples[self.named(*predicates)[self.triples[:, 1]]][:, ::2]


def _colours(triples: Ints, named: Ints, blank: Ints) -> Ints:
    """A hash of each blank node's surroundings. Stores relabel blank nodes at will, so labels cannot order them."""
    colour = np.zeros(len(named) + len(blank), np.int64)
    colour[named] = np.arange(1, len(named) + 1)
    anonymous = colour == 0
    s, p, o = triples[anonymous[triples[:, 0]] | anonymous[triples[:, 2]]].T
    for _ in range(_REFINEMENTS if len(blank) else 0):
        around = _mix(colour)
        np.add.at(around, s, _mix(_mix(2 * colour[p]) + colour[o]))
        np.add.at(around, o, _mix(_mix(2 * colour[p] + 1) + colour[s]))
        colour[blank] = around[blank]
    return colour[blank]


def _mix(values: Ints) -> Ints:
    for _ in range(2):
        values = (values ^ (values >> 31)) * 0x2545F4914F6CDD1D
    return values
