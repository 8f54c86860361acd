"""A set of facts, indexed from both ends."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kgc_store.arrays import Ints, spans
from kgc_store.learn.embeddings import both_ways


def runs(values: Ints) -> list[slice]:
    """The stretches of equal values."""
    edges = np.flatnonzero(np.diff(values, prepend=-1, append=-1)).tolist()
    return [slice(start, stop) for start, stop in pairwise(edges)]


@dataclass(frozen=True)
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
        queries, n_relations = both_ways(facts), 2 * n_predicates
        keys = queries[:, 0].astype(np.int64) * n_relations + queries[:, 1]
        order = np.argsort(keys * n_entities + queries[:, 2])
        keys = keys[order]
        is_first = np.diff(keys, prepend=-1) != 0
        slot_key = keys[is_first]
        slot_of = np.empty(len(order), np.int32)
        slot_of[order] = np.cumsum(is_first) - 1
        return Adjacency(
            n_entities,
            n_relations,
            np.searchsorted(slot_key, np.arange(n_entities + 1) * n_relations).astype(np.int32),
            slot_key,
            (slot_key % max(n_relations, 1)).astype(np.int32),
            np.append(np.flatnonzero(is_first), len(keys)).astype(np.int32),
            queries[order, 2].astype(np.int32),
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

    @property
    def degrees(self) -> Ints:
        return np.diff(self.slot_start[self.entity_start])
