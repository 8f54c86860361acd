"""Carrying what was learned over to a graph whose terms have other ids."""

from dataclasses import dataclass, replace

import numpy as np

from kgc_store.arrays import Bools, Floats, Ints, spans
from kgc_store.graph import Graph
from kgc_store.learn.adjacency import Adjacency
from kgc_store.learn.embeddings import Embeddings
from kgc_store.learn.network import Network
from kgc_store.learn.paths import PathRules
from kgc_store.learn.recipe import Fitted
from kgc_store.learn.slots import NAMED_ITEMS, SlotModel

_SIBLINGS = 8


def moved(rows: Floats, ids: Ints, size: int, fill: Floats | float = 0.0) -> Floats:
    """Row i becomes row ids[i] of `size` rows, unless that is -1."""
    out = np.full((size, *rows.shape[1:]), fill, rows.dtype)
    out[ids[ids >= 0]] = rows[ids >= 0]
    return out


def _relations(predicates: Ints) -> Ints:
    return np.where(predicates[:, None] < 0, -1, 2 * predicates[:, None] + np.arange(2)).ravel()


@dataclass(frozen=True)
class Renumbering:
    """The new id of each old one, or -1 where the term is gone."""

    entities: Ints
    predicates: Ints
    classes: Ints

    def triples(self, old: Ints) -> tuple[Ints, Ints]:
        """The positions of the triples whose terms remain, and their new ids."""
        new = np.column_stack([self.entities[old[:, 0]], self.predicates[old[:, 1]], self.entities[old[:, 2]]])
        kept = np.flatnonzero((new >= 0).all(axis=1))
        return kept, new[kept]

    def fitted(self, old: Fitted, graph: Graph, rng: np.random.Generator) -> Fitted:
        """Vectors follow their terms. New terms start at random, and new predicates with the mean λ."""
        model, relations = old.embeddings, _relations(self.predicates)
        embeddings = Embeddings.random(
            model.model, model.distance, model.dim, graph.n_entities, graph.n_predicates, rng
        )
        rows = np.append(self.entities, np.where(relations < 0, -1, graph.n_entities + relations))
        embeddings.table[rows[rows >= 0]] = model.table[rows >= 0]
        # Steps as large as a first one would throw a newcomer off the place that it was given.
        squares = moved(old.squares, rows, len(embeddings.table), float(np.quantile(old.squares, 0.1)))
        weights = moved(old.weights, self.predicates, graph.n_predicates, old.weights.mean(axis=0))
        return replace(old, embeddings=embeddings, squares=squares, weights=weights * (graph.schema.constraint >= 0))

    def profile_entries(self, network: Network, graph: Graph) -> list[Floats]:
        """The first layer of a network that reads `slots.profile`."""
        filled, full, classes, *others = network.entries
        entries = [moved(each, _relations(self.predicates), 2 * graph.n_predicates) for each in (filled, full)]
        return [*entries, moved(classes, self.classes, graph.n_classes), *map(np.copy, others)]

    def slots(self, old: SlotModel, graph: Graph) -> SlotModel:
        relations, size, network = _relations(self.predicates), 2 * graph.n_predicates, old.network
        entries = self.profile_entries(network, graph)
        outputs = np.append(relations, size + np.arange(min(len(old.items), NAMED_ITEMS)))
        width = size + len(outputs) - len(relations)
        weights = [*map(np.copy, network.weights[:-1]), moved(network.weights[-1].T, outputs, width).T.copy()]
        biases = [*map(np.copy, network.biases[:-1]), moved(network.biases[-1], outputs, width, -6.0)]
        items = np.column_stack([self.entities[old.items[:, 0]], relations[old.items[:, 1]]]).astype(np.int32)
        items[((items < 0) | (old.items < 0)).any(axis=1)] = -1
        return SlotModel(Network(entries, weights, biases), moved(old.by_count, relations, size), items)

    def rules(self, old: PathRules, mined: PathRules) -> PathRules:
        """The old rules whose predicates remain, and for new predicates those of `mined`."""
        parts = [mined.of(relation) for relation in range(len(mined.start) - 1)]
        relations = _relations(np.append(self.predicates, len(parts) // 2 + np.arange(2)))  # then words and types
        for before, now in enumerate(relations[:-4].tolist()):
            if now >= 0:
                bodies, counts, weights = old.of(before)
                new = np.where(bodies < 0, -1, relations[bodies]).astype(np.int32)
                kept = np.flatnonzero(((new >= 0) == (bodies >= 0)).all(axis=1))
                kept = kept[np.lexsort(new[kept].T[::-1])]
                parts[now] = new[kept], counts[kept], weights[np.append(kept, -1)]
        return PathRules.joined(parts)


def place_newcomers(embeddings: Embeddings, familiar: Bools, adjacency: Adjacency) -> None:
    """Put each new entity among those that share a neighbour or a class with it, in place."""
    newcomers = np.flatnonzero(~familiar)
    first, last = (adjacency.first_link[newcomers + k] for k in (0, 1))
    owner, links = spans(first, last - first)
    slots = adjacency.mirror[links]
    starts, sizes = adjacency.slot_start[slots], np.diff(adjacency.slot_start)[slots]
    link, step = spans(np.zeros_like(sizes), np.minimum(sizes, _SIBLINGS))
    siblings = adjacency.values[starts[link] + step * np.maximum(sizes[link] // _SIBLINGS, 1)]
    link, siblings = link[familiar[siblings]], siblings[familiar[siblings]]
    weights = sizes[link] ** -0.5  # a rare neighbour says more than a common class
    sums = np.zeros((len(newcomers), embeddings.table.shape[1]))
    np.add.at(sums, owner[link], weights[:, None] * embeddings.table[siblings])
    totals = np.bincount(owner[link], weights, len(newcomers))
    embeddings.table[newcomers[totals > 0]] = sums[totals > 0] / totals[totals > 0, None]
