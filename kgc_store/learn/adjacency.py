"""A set of facts, indexed from both ends."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from kgc_store.arrays import Ints, pack, run_starts, spans
from kgc_store.errors import InputError
from kgc_store.learn.embeddings import both_ways

T = TypeVar("T")
_of_thread = threading.local()


def runs(values: Ints) -> list[slice]:
    """The stretches of equal values."""
    edges = np.flatnonzero(np.diff(values, prepend=-1, append=-1)).tolist()
    return [slice(start, stop) for start, stop in pairwise(edges)]


@dataclass(frozen=True, eq=False)
class Adjacency:
    """A *slot* is an entity with a relation. Filled slots are sorted by entity, then relation; values within a slot."""

    n_entities: int
    n_relations: int
    entity_start: Ints
    """The first slot of each entity, and one more."""
    slot_key: Ints
    slot_relation: Ints
    slot_start: Ints
    """The first value of each slot, and one more."""
    values: Ints
    mirror: Ints
    """For each value, its own slot that holds the same link."""

    @staticmethod
    def of(facts: Ints, n_entities: int, n_predicates: int) -> "Adjacency":
        if len(facts) >= 2**30:
            raise InputError("the graph has over a billion facts and types to index; name fewer graphs with --graph")
        n_relations = 2 * n_predicates
        sizes = n_entities, n_relations, n_entities
        keys = pack(both_ways(facts), sizes)
        order = np.argsort(keys)
        keys = keys[order]
        values = (keys % n_entities).astype(np.int32)
        keys //= n_entities
        is_first = run_starts(keys)
        slot_key = keys[is_first]
        del keys
        slot_of = np.empty(len(order), np.int32)
        slot_of[order] = np.cumsum(is_first, dtype=np.int32) - 1
        return Adjacency(
            n_entities,
            n_relations,
            np.searchsorted(slot_key, np.arange(n_entities + 1) * n_relations).astype(np.int32),
            slot_key,
            (slot_key % max(n_relations, 1)).astype(np.int32),
            np.append(np.flatnonzero(is_first), len(values)).astype(np.int32),
            values,
            np.roll(slot_of, len(facts))[order],
        )

    def span(self, entities: Ints, relations: Ints | int) -> tuple[Ints, Ints]:
        """Where each slot's values start and stop."""
        keys = entities.astype(np.int64) * self.n_relations + relations
        first = np.searchsorted(self.slot_key, keys)
        filled = self.slot_key.take(first, mode="clip") == keys
        return self.slot_start[first], self.slot_start[first + filled]

    def counts(self, entities: Ints, relations: Ints | int) -> Ints:
        starts, stops = self.span(entities, relations)
        return stops - starts

    def known(self, entities: Ints, relations: Ints | int) -> tuple[Ints, Ints]:
        """The values of these slots: the position of the slot among those asked, and the value."""
        starts, stops = self.span(entities, relations)
        owners, positions = spans(starts, stops - starts)
        return owners, self.values[positions]

    def scratch(self, make: Callable[["Adjacency"], T]) -> T:
        """This thread's own `make(self)`. It is kept, as making it anew would cost relations × entities."""
        kept = vars(_of_thread).setdefault("kept", WeakKeyDictionary()).setdefault(self, {})
        if make not in kept:
            kept[make] = make(self)
        made: T = kept[make]
        return made

    @cached_property
    def first_link(self) -> Ints:
        """The first value of each entity, and one more."""
        return self.slot_start[self.entity_start]

    @property
    def degrees(self) -> Ints:
        return np.diff(self.first_link)
