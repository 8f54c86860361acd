"""Missing types. A network learns to restore types that are hidden from it, from an entity's others and its slots."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from kgc_store.arrays import Floats, Ints, Sparse, blocks, relates, relation
from kgc_store.graph import Graph, close_types, vetoed_types
from kgc_store.learn.effort import Effort
from kgc_store.learn.network import Adam, Network
from kgc_store.learn.renumbering import Renumbering
from kgc_store.learn.selection import top_columns
from kgc_store.learn.slots import profile, profile_inputs, slot_counts
from kgc_store.predict.confidence import Calibration, calibrate
from kgc_store.predict.missing_share import Outcomes

_HELD_SHARE = 0.05
_HIDDEN_SHARE = 0.15
_LEAST_TYPES = 200
_LEAST_INSTANCES = 4
_MOST_CLASSES = 1024
_BATCH = 128
_PER_ENTITY = 6


def _train(graph: Graph, counts: Sparse, classes: Ints, rng: np.random.Generator, effort: Effort) -> Network:
    stated = relation(graph.types[:, 0], graph.types[:, 1], (graph.n_entities, graph.n_classes))
    closed = (stated @ graph.schema.superclasses)[:, classes]
    network = Network.random(profile_inputs(counts.shape[1], graph.n_classes), (128, 64, len(classes)), rng)
    network.biases[-1][:] = np.log((closed.sum(axis=0) + 0.1) / graph.n_entities * _HIDDEN_SHARE)
    steps = int(np.clip(12 * graph.n_entities // _BATCH, 250, 2000))
    adam = Adam(network.parameters, steps, 0.008, 0.1)
    for _ in range(steps):
        if effort.seconds_left <= 0:
            break
        entities = rng.integers(graph.n_entities, size=_BATCH)
        seen = stated[entities]
        seen.data &= rng.random(seen.nnz) >= _HIDDEN_SHARE
        seen = seen @ graph.schema.superclasses  # a hidden type takes with it what only it entailed
        inputs = profile(counts[entities], seen)
        layers = network.hidden(inputs)
        slope = 1 / (1 + np.exp(-np.clip(network.output(layers), -20, 20)))
        slope[closed[entities].nonzero()] -= 1
        slope[seen[:, classes].nonzero()] = 0
        adam.step(network.gradients(inputs, layers, slope))
    return network


def _candidates(graph: Graph, counts: Sparse, classes: Ints, network: Network, effort: Effort) -> tuple[Ints, Floats]:
    """Each entity's likeliest classes that are neither entailed nor ruled out, and their log odds."""
    typing = close_types(graph)

    def propose(block: slice) -> tuple[Ints, Floats]:
        scores = network.output(network.hidden(profile(counts[block], typing.asserted[block])))
        scores[typing.classes[block][:, classes].nonzero()] = -np.inf
        best, values = top_columns(scores, _PER_ENTITY)
        rows, columns = np.nonzero((expit(values) > 0.003) & ~graph.anonymous[block, None])
        return np.column_stack([block.start + rows, classes[best[rows, columns]]]), values[rows, columns]

    pairs, scores = map(np.concatenate, zip(*effort.map(propose, blocks(graph.n_entities, 2048)), strict=True))
    allowed = ~vetoed_types(graph, typing, pairs)
    return pairs[allowed], scores[allowed]


@dataclass(frozen=True)
class TypeModel:
    network: Network
    classes: Ints
    """The class of each output."""
    calibration: Calibration

    def candidates(self, graph: Graph, effort: Effort) -> tuple[Ints, Floats, Floats]:
        """(entity, class) pairs, their scores and their confidences."""
        counts = slot_counts(graph.facts, graph.n_entities, graph.n_predicates)
        pairs, scores = _candidates(graph, counts, self.classes, self.network, effort)
        return pairs, scores, self.calibration.confidence(scores)

    def renumbered(self, numbers: Renumbering, graph: Graph) -> "TypeModel":
        """A new class is predicted only after the next full training."""
        network, classes = self.network, numbers.classes[self.classes]
        weights = [*network.weights[:-1], network.weights[-1][:, classes >= 0]]
        biases = [*network.biases[:-1], network.biases[-1][classes >= 0]]
        network = Network(numbers.profile_entries(network, graph), weights, biases)
        return TypeModel(network, classes[classes >= 0], self.calibration)


def learn_types(graph: Graph, missing_share: float | None, seed: int, effort: Effort) -> TypeModel | None:
    """None if there are too few types to judge by."""
    closed = close_types(graph).asserted
    sizes = closed.sum(axis=0) * ~graph.schema.anonymous_classes
    classes = np.sort(np.argsort(-sizes, kind="stable")[: min(_MOST_CLASSES, int((sizes >= _LEAST_INSTANCES).sum()))])
    if len(graph.types) < _LEAST_TYPES or not len(classes):
        return None
    counts = slot_counts(graph.facts, graph.n_entities, graph.n_predicates)
    fold_of = np.random.default_rng(seed).permutation(len(graph.types)) / len(graph.types) // _HELD_SHARE

    def trial(fold: int) -> tuple[Network, Ints, Floats, int]:
        rest = graph.with_types(graph.types[fold_of != fold])
        network = _train(rest, counts, classes, np.random.default_rng([seed, fold]), effort)
        effort.progress("types", fold + 1, folds)
        return (
            network,
            *_candidates(rest, counts, classes, network, Effort()),
            closed.nnz - close_types(rest).asserted.nnz,
        )

    folds = min(6, math.ceil(1000 / (_HELD_SHARE * len(graph.types))))
    networks, pairs_by_fold, scores, lost = zip(*effort.map(trial, range(folds)), strict=True)
    pairs = np.concatenate(pairs_by_fold)
    labels = relates(closed, pairs[:, 0], pairs[:, 1])
    if labels.sum() < 20:
        return None
    outcomes = Outcomes(labels, pairs[:, 1], np.zeros_like(labels), sum(lost), _HELD_SHARE, folds)
    return TypeModel(networks[0], classes, calibrate(np.concatenate(scores), outcomes, missing_share))


def most_specific(graph: Graph, pairs: Ints) -> Ints:
    """The positions of the pairs that no other of them entails. Of equivalent classes, the first stays."""
    above = graph.schema.superclasses
    lower, upper = above.nonzero()
    strict = ~relates(above, upper, lower) | (lower < upper)
    shape = (graph.n_entities, graph.n_classes)
    entailed = relation(pairs[:, 0], pairs[:, 1], shape) @ relation(lower[strict], upper[strict], above.shape)
    return np.flatnonzero(~relates(entailed, pairs[:, 0], pairs[:, 1]))
