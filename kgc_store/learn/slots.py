"""Open slots: how many values an entity probably lacks for a relation, empty slots included.

A network learns to restore links that are hidden from it at random, from the entity's classes and from how many
values its other slots have. Every fact is a lesson, so it needs no held-out ones.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from kgc_store.arrays import Floats, Ints, Sparse
from kgc_store.learn.effort import Effort, blocks
from kgc_store.learn.network import Adam, Network

_HIDDEN_SHARE = 0.1
_BANDS = np.array([1, 2, 3, 4, 6, 10, 20, 50])
_BATCH = 256
_LAYERS = (128, 64)


def slot_counts(facts: Ints, n_entities: int, n_predicates: int) -> Sparse:
    """The sparse (entities, relations) matrix of how many values each slot has."""
    where = (np.concatenate([facts[:, 0], facts[:, 2]]), np.concatenate([2 * facts[:, 1], 2 * facts[:, 1] + 1]))
    return sparse.csr_array((np.ones(2 * len(facts), np.float32), where), shape=(n_entities, 2 * n_predicates))


def profile(counts: Sparse, classes: Sparse) -> list[Any]:
    """What a network is told of some entities: which slots are filled, how full, their classes, and their degree."""
    filled, full = counts.sign(), counts.log1p()
    degree = np.log1p(counts.sum(axis=1, dtype=np.float32))
    return [filled, full, classes, np.column_stack([degree, np.exp(-degree)])]


def profile_network(n_relations: int, n_classes: int, outputs: int, rng: np.random.Generator) -> Network:
    inputs = [(n_relations, 0.1), (n_relations, 0.05), (n_classes, 0.05), (2, 0.2)]
    return Network.random(inputs, (*_LAYERS, outputs), rng)


@dataclass(frozen=True)
class SlotModel:
    network: Network
    by_count: Floats
    """(relations, bands): what a slot's own count adds. It tells a relation with one value from one with many."""

    def summarise(self, counts: Sparse, classes: Sparse) -> Floats:
        """The last hidden layer for each entity, from which `log_rates` reads any relation."""
        parts = blocks(counts.shape[0], 16_384)
        return np.concatenate([self.network.hidden(profile(counts[part], classes[part]))[-1] for part in parts])

    def log_rates(self, summaries: Floats, relation: int, counts: Ints) -> Floats:
        """The log of the values to expect in each slot, per share of facts missing."""
        own = self.by_count[relation, np.searchsorted(_BANDS, counts, side="right")] + np.log(np.maximum(counts, 1))
        rates = summaries @ self.network.weights[-1][:, relation] + self.network.biases[-1][relation] + own
        return np.asarray(rates, np.float32)


def fit_slots(
    counts: Sparse, classes: Sparse, rng: np.random.Generator, effort: Effort, model: SlotModel | None = None
) -> SlotModel:
    """Poisson regression of the hidden values' number. A `model` that is given is trained a little more, in place."""
    n_entities, n_relations = counts.shape
    steps, rate = 200, 0.002
    if model is None:
        steps, rate = int(np.clip(20 * n_entities // _BATCH, 300, 2000)), 0.006
        network = profile_network(n_relations, classes.shape[1], n_relations, rng)
        network.weights[-1][:] *= 0.1
        network.biases[-1][:] = np.log((counts.sign().sum(axis=0) + 0.1) / n_entities)
        model = SlotModel(network, np.zeros((n_relations, len(_BANDS) + 1), np.float32))
    network, by_count = model.network, model.by_count
    adam, adam_by_count = Adam(network.parameters, steps, rate, 0.1), Adam([by_count], steps, 8 * rate, 0)
    for step in range(steps):
        if effort.seconds_left <= 0:
            break
        entities = rng.integers(n_entities, size=_BATCH)
        seen = counts[entities]
        hidden = rng.binomial(seen.data.astype(np.int64), _HIDDEN_SHARE)
        seen.data -= hidden
        inputs = profile(seen, classes[entities])
        layers = network.hidden(inputs)
        rates = network.output(layers)
        filled = (np.repeat(np.arange(_BATCH), np.diff(seen.indptr)), seen.indices)
        band = (seen.indices, np.searchsorted(_BANDS, seen.data, side="right"))
        # An empty slot's band stays 0, so that the dense part of the work need not look bands up.
        rates[filled] += by_count[band] + np.log(np.maximum(seen.data, 1))
        slope = np.exp(np.clip(rates, -25, 12, out=rates), out=rates)
        slope[filled] -= hidden / _HIDDEN_SHARE
        slope[filled] /= np.sqrt(np.maximum(seen.data, 1))  # hubs would drown out the rest
        np.minimum(slope, 20, out=slope)
        by_band = np.zeros_like(by_count)
        np.add.at(by_band, band, slope[filled] * (band[1] > 0))
        adam.step(network.gradients(inputs, layers, slope))
        adam_by_count.step([by_band])
        effort.progress("open slots", step + 1, steps)
    return model
