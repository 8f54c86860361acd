"""Open slots: how many values an entity probably lacks for a relation, empty slots included.

A network learns to restore links that are hidden from it at random, from the entity's classes, the number of values
in its other slots, and which *items* it has. An item is a popular slot seen from its values, such as "plays guitar".
The network names the most popular items too. Every fact is a lesson, so it needs no held-out ones.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from kgc_store.arrays import Bools, Floats, Ints, Sparse, blocks, contains, spans
from kgc_store.learn.adjacency import Adjacency
from kgc_store.learn.effort import Effort
from kgc_store.learn.network import Adam, Network

NAMED_ITEMS = 1536
_READ_ITEMS = 4096
_LEAST_VALUES = 8
_HIDDEN_SHARE = 0.15
_BANDS = np.array([1, 2, 3, 4, 6, 10, 20, 50])
_BATCH = 256
_LAYERS = (160, 96)


def tallies(rows: Ints, columns: Ints, shape: tuple[int, int]) -> Sparse:
    """How often each (row, column) occurs."""
    return csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=shape)


def slot_counts(facts: Ints, n_entities: int, n_predicates: int) -> Sparse:
    """(entities, relations): how many values each slot has."""
    return tallies(facts[:, ::2].ravel(), (2 * facts[:, 1:2] + np.arange(2)).ravel(), (n_entities, 2 * n_predicates))


def profile(counts: Sparse, classes: Sparse) -> list[Any]:
    """What a network is told of some entities: which slots are filled, how full, their classes, and their degree."""
    degree = np.log1p(counts.sum(axis=1, dtype=np.float32))
    return [counts.sign(), counts.log1p(), classes, np.column_stack([degree, np.exp(-degree)])]


def profile_inputs(n_relations: int, n_classes: int) -> list[tuple[int, float]]:
    return [(n_relations, 0.1), (n_relations, 0.05), (n_classes, 0.05), (2, 0.2)]


@dataclass(frozen=True)
class SlotModel:
    network: Network
    """Its outputs are the relations, then the named items."""
    by_count: Floats
    """(relations, bands): what a slot's own count adds. It tells a relation with one value from one with many."""
    items: Ints
    """(items, 2): entity and relation, most popular first; -1 where either has since gone."""

    def empty_log_rates(self, summaries: Floats, relations: Ints) -> Floats:
        """(entities, relations): the log of the values to expect in an empty slot, per share of facts missing."""
        return summaries @ self.network.weights[-1][:, relations] + self.network.biases[-1][relations]

    def gain(self, relations: Ints | int, counts: Ints) -> Floats:
        """What a slot's own count adds to that."""
        own = self.by_count[relations, np.searchsorted(_BANDS, counts, side="right")]
        return np.asarray(own + np.log(np.maximum(counts, 1)), np.float32)

    def log_odds(self, summaries: Floats, queries: Ints) -> tuple[Floats, Bools]:
        """That each answer is a missing value of its slot; and which of the slots, all of one relation, are named."""
        named, sources = np.flatnonzero(self.items[:NAMED_ITEMS, 1] == queries[0, 1]), queries[:, 0]
        named = named[np.argsort(self.items[named, 0])]
        found, odds = contains(self.items[named, 0], sources), np.full(len(sources), -7, np.float32)
        outputs = len(self.by_count) + named[np.searchsorted(self.items[named, 0], sources[found])]
        odds[found] = np.einsum("ij,ji->i", summaries[queries[found, 2]], self.network.weights[-1][:, outputs])
        odds[found] += self.network.biases[-1][outputs]
        return np.maximum(odds, -12), found


class Profiles:
    """A graph's entities as a slot model reads them. `classes` is sparse (entities, classes)."""

    def __init__(self, model: SlotModel, adjacency: Adjacency, classes: Sparse) -> None:
        self._model, self._adjacency, self._classes = model, adjacency, classes
        self._item_of = np.full(len(adjacency.slot_key), -1, np.int32)
        starts, stops = adjacency.span(*np.maximum(model.items, 0).T)
        present = np.flatnonzero((stops > starts) & (model.items >= 0).all(axis=1))
        self._item_of[np.searchsorted(adjacency.slot_start, starts[present])] = present

    def links(self, entities: Ints) -> Ints:
        """(links, 3): the position in `entities`, the relation, and the item or -1."""
        first = self._adjacency.first_link
        owner, at = spans(first[entities], first[entities + 1] - first[entities])
        slots = self._adjacency.mirror[at]
        links = np.column_stack([owner, self._adjacency.slot_relation[slots] ^ 1, self._item_of[slots]])
        return links[links[:, 1] < len(self._model.by_count)]

    def inputs(self, entities: Ints, links: Ints) -> tuple[Sparse, list[Any]]:
        """The slots' counts, and the network's inputs, if the entities had only these links."""
        counts = tallies(links[:, 0], links[:, 1], (len(entities), len(self._model.by_count)))
        owners, _, held = links[links[:, 2] >= 0].T
        items = tallies(owners, held, (len(entities), len(self._model.items)))
        return counts, [*profile(counts, self._classes[entities]), items]

    def summaries(self, effort: Effort) -> Floats:
        """The last hidden layer of each entity, from which the model reads any output."""
        summaries = np.empty((self._classes.shape[0], len(self._model.network.weights[-1])), np.float32)

        def summarise(block: slice) -> None:
            entities = np.arange(block.start, block.stop)
            summaries[block] = self._model.network.hidden(self.inputs(entities, self.links(entities))[1])[-1]

        effort.map(summarise, blocks(len(summaries), 4096))
        return summaries


def _untrained(adjacency: Adjacency, classes: Sparse, n_relations: int, rng: np.random.Generator) -> SlotModel:
    sizes = np.diff(adjacency.slot_start) * (adjacency.slot_relation < n_relations)
    popular = np.flatnonzero(sizes >= _LEAST_VALUES)
    popular = popular[np.argsort(-sizes[popular], kind="stable")[:_READ_ITEMS]]
    items = np.column_stack(np.divmod(adjacency.slot_key[popular], adjacency.n_relations)).astype(np.int32)
    filled = np.bincount(adjacency.slot_relation, minlength=n_relations)[:n_relations]
    usual = np.append(filled + 0.1, _HIDDEN_SHARE * sizes[popular[:NAMED_ITEMS]]) / classes.shape[0]
    inputs = [*profile_inputs(n_relations, classes.shape[1]), (len(items), 0.05)]
    network = Network.random(inputs, (*_LAYERS, len(usual)), rng)
    network.weights[-1][:] *= 0.1
    network.biases[-1][:] = np.log(usual)
    return SlotModel(network, np.zeros((n_relations, len(_BANDS) + 1), np.float32), items)


def fit_slots(
    adjacency: Adjacency,
    classes: Sparse,
    n_relations: int,
    rng: np.random.Generator,
    effort: Effort,
    model: SlotModel | None = None,
) -> SlotModel:
    """Poisson regression of the hidden links. A `model` that is given is trained a little more, in place."""
    steps, rate = (100, 0.002) if model else (int(np.clip(25 * classes.shape[0] // _BATCH, 150, 1500)), 0.005)
    model = model or _untrained(adjacency, classes, n_relations, rng)
    network, by_count, profiles = model.network, model.by_count, Profiles(model, adjacency, classes)
    adam, adam_by_count = Adam(network.parameters, steps, rate, 0.2), Adam([by_count], steps, 10 * rate, 0)
    for _ in range(steps):
        if effort.seconds_left <= 0:
            break
        entities = rng.integers(classes.shape[0], size=_BATCH)
        links = profiles.links(entities)
        hidden = rng.random(len(links)) < _HIDDEN_SHARE
        seen, inputs = profiles.inputs(entities, links[~hidden])
        layers = network.hidden(inputs)
        rates = network.output(layers)
        filled = (np.repeat(np.arange(_BATCH), np.diff(seen.indptr)), seen.indices)
        band = (seen.indices, np.searchsorted(_BANDS, seen.data, side="right"))
        # An empty slot's band stays 0, so that the dense part of the work need not look bands up.
        rates[filled] += by_count[band] + np.log(seen.data)
        slope = np.exp(np.clip(rates, -25, 12, out=rates), out=rates)
        np.subtract.at(slope, tuple(links[hidden, :2].T), 1 / _HIDDEN_SHARE)
        slope[filled] /= np.sqrt(seen.data)  # hubs would drown out the rest
        slope[:, :n_relations] = _HIDDEN_SHARE * np.clip(slope[:, :n_relations], -20, 20)
        # An item is there or not, which makes its loss logistic. One that was not hidden teaches nothing.
        slope[:, n_relations:] /= 1 + slope[:, n_relations:]
        named = (links[:, 2] >= 0) & (links[:, 2] < NAMED_ITEMS)
        at = links[named, 0], n_relations + links[named, 2]
        slope[at] = (slope[at] - 1) * hidden[named]
        by_band = np.zeros_like(by_count)
        np.add.at(by_band, band, slope[filled])
        adam.step(network.gradients(inputs, layers, slope))
        adam_by_count.step([by_band])
    return model
