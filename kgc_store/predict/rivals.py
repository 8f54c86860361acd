"""Candidates compete: a slot that probably lacks one value needs no second, once a likely one is found."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from kgc_store.arrays import Floats, Ints, pack

WIDTH = 10
_LEAST_CHANCE = 0.01


def _groups(triples: Ints, sizes: Ints) -> list[Ints]:
    """Keys of a triple's two slots, its pair of entities, its subject, its object, and of itself."""
    n, pair = int(sizes[0]), np.sort(triples[:, ::2], axis=1)
    slots = [pack(triples[:, [end, 1]], sizes.tolist()[:2]) for end in (0, 2)]
    return [*slots, pack(pair, (n, n)), triples[:, 0], triples[:, 2], pack(triples, sizes.tolist())]


@dataclass(frozen=True)
class Rivals:
    """A graph's likelier candidates, with their chances at first sight."""

    triples: Ints
    chances: Floats
    sizes: Ints
    """The numbers of entities, predicates and entities again."""

    @staticmethod
    def among(triples: Ints, scores: Floats, n_entities: int, n_predicates: int) -> "Rivals":
        chances = expit(scores)
        likely = chances > _LEAST_CHANCE
        return Rivals(triples[likely], chances[likely], np.array([n_entities, n_predicates, n_entities]))

    @cached_property
    def _sums(self) -> list[tuple[Ints, Floats]]:
        sums: list[tuple[Ints, Floats]] = []
        for keys in _groups(self.triples, self.sizes):
            keys, group = np.unique(keys, return_inverse=True)
            totals = [np.bincount(group, self.chances**power, len(keys) + 1) for power in (1, 2)]
            sums.append((np.append(keys, np.iinfo(np.int64).max), np.column_stack(totals).astype(np.float64)))
        return sums

    def of(self, triples: Ints) -> Floats:
        """(n, WIDTH): for each group that a triple is in, the summed chances of the others, and of their squares."""
        found = []
        for wanted, (keys, totals) in zip(_groups(triples, self.sizes), self._sums, strict=True):
            at = np.searchsorted(keys, wanted)
            found.append(totals[np.where(keys[at] == wanted, at, -1)])
        floors = np.array([0.01, 0.001])
        return np.hstack([np.log(np.maximum(total - found[-1], 0) + floors).astype(np.float16) for total in found[:-1]])
