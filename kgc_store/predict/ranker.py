"""The ranker: small networks that weigh a candidate's evidence, fitted to which candidates were held-out facts."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from kgc_store.arrays import Bools, Floats, Ints, blocks, pack, run_starts, spans
from kgc_store.learn.effort import Effort
from kgc_store.learn.network import Adam, Network

FOLDS = 4
_LAYERS = (96, 48, 1)
_RATE, _NOISE = 0.004, 0.1
_EPOCHS, _DECAY = 24, 1.3  # across slots, where many a false label is wrong
_EPOCHS_WITHIN, _DECAY_WITHIN = 12, 0.3
_BATCH, _FALSE_PER_TRUE = 512, 6
_LEVEL = 0.6
_PLENTY, _NARROW, _MOST_NOISE = 10_000, (32, 16, 1), 0.5
_QUERIES = 16
_MOST_TRUE = 40_000  # in an epoch: these small networks gain nothing from more
_NOISE_ROWS = 8192


@dataclass(frozen=True)
class Ranker:
    networks: list[Network]
    means: Floats
    scales: Floats

    def inputs(self, rows: Floats, relations: Ints) -> list[Any]:
        standard = rows.astype(np.float32)
        standard -= self.means
        standard *= self.scales
        shape = (len(rows), len(self.networks[0].entries[1]))
        one_hot = csr_array((np.ones(len(rows), np.float32), relations, np.arange(len(rows) + 1)), shape)
        return [np.clip(standard, -8, 8, out=standard), one_hot]

    def scores(self, rows: Floats, relations: Ints, effort: Effort) -> Floats:
        """(candidates, networks)"""

        def score(block: slice) -> Floats:
            inputs = self.inputs(rows[block], relations[block])
            return np.hstack([network.output(network.hidden(inputs)) for network in self.networks])

        none = np.empty((0, len(self.networks)), np.float32)
        return np.concatenate([none, *effort.map(score, blocks(len(rows), 2048))])

    def scores_by(self, networks: Ints, rows: Floats, relations: Ints, effort: Effort) -> Floats:
        """Each candidate's score by the one network given for it, unless that is -1."""
        scores = np.empty(len(rows), np.float32)

        def score(at: Ints) -> None:
            network = self.networks[networks[at[0]]]
            scores[at] = network.output(network.hidden(self.inputs(rows[at], relations[at])))[:, 0]

        own = (np.flatnonzero(networks == k) for k in range(len(self.networks)))
        effort.map(score, [at[block] for at in own for block in blocks(len(at), 2048)])
        return scores


def folds_of(triples: Ints) -> Ints:
    """The network that never saw a candidate. All links between two entities share one."""
    low, high = np.sort(triples[:, ::2], axis=1).astype(np.uint64).T
    mixed = (low * np.uint64(0x9E3779B97F4A7C15) + high) * np.uint64(0xBF58476D1CE4E5B9)
    return np.asarray((mixed >> np.uint64(40)) % FOLDS, np.int64)


class _Lessons:
    """The rows that a ranker's networks learn from."""

    def __init__(self, rows: Floats, relations: Ints, labels: Bools, n_relations: int, seed: int) -> None:
        rng = np.random.default_rng(seed)
        sample = np.concatenate([rng.choice(np.flatnonzero(labels), 5000), rng.integers(len(rows), size=10_000)])
        values = rows[sample].astype(np.float32)
        spread = values.std(axis=0)
        inputs = [(rows.shape[1], rows.shape[1] ** -0.5), (n_relations, 0.02)]
        # Few facts get a simpler ranker: narrower, and with more noise on its inputs.
        scarcity = np.sqrt(max(1, _PLENTY / labels.sum()))
        networks = [Network.random(inputs, _LAYERS if scarcity < 2 else _NARROW, rng) for _ in range(FOLDS)]
        scales = np.where(spread > 1e-4, 1 / (spread + 1e-4), 0).astype(np.float32)
        self.ranker, self._rows, self._relations = Ranker(networks, values.mean(axis=0), scales), rows, relations
        self._noise = rng.standard_normal((_NOISE_ROWS, rows.shape[1]), np.float32) * np.float32(
            min(_MOST_NOISE, _NOISE * scarcity)
        )

    def teach(self, network: Network, adam: Adam, batches: Iterable[tuple[Ints, Callable[[Floats], Floats]]]) -> None:
        """A batch is some rows, and the gradient of the loss as a function of their scores."""
        for step, (at, slope) in enumerate(batches):
            inputs = self.ranker.inputs(self._rows[at], self._relations[at])
            inputs[0] += self._noise.take(np.arange(len(at)) + 257 * step, axis=0, mode="wrap")
            hidden = network.hidden(inputs)
            slopes = slope(network.output(hidden)[:, 0])[:, None].astype(np.float32)
            adam.step(network.gradients(inputs, hidden, slopes))


def fit_across_slots(
    rows: Floats,
    triples: Ints,
    labels: Bools,
    n_predicates: int,
    seed: int,
    effort: Effort,
    epochs: int = _EPOCHS,
    used: Bools | bool = True,
) -> Ranker:
    """Scores that compare between any candidates. Network k sees none of fold k, and none sees rows not `used`."""
    lessons, folds = _Lessons(rows, triples[:, 1], labels, n_predicates, seed), folds_of(triples)
    ranker = lessons.ranker

    def train(fold: int) -> None:
        rng, network = np.random.default_rng([seed, fold]), ranker.networks[fold]
        own = np.flatnonzero((folds != fold) & used)
        true = labels[own]
        positives = max(int(true.sum()), 1)
        steps = max(200, epochs * min(positives, _MOST_TRUE) * (1 + _FALSE_PER_TRUE) // _BATCH)
        network.biases[-1][:] = np.log(positives / len(labels))
        adam, need = Adam(network.parameters, steps, _RATE, _DECAY), np.ones(len(own))

        def batch(drawn: Ints, chance: Floats) -> tuple[Ints, Callable[[Floats], Floats]]:
            def slope(scores: Floats) -> Floats:
                # Even a sure candidate is labelled true only at this level: as often, it is really missing.
                q: Floats = expit(scores)
                return np.where(true[drawn], q - 1, _LEVEL * q * (1 - q) / (1 - _LEVEL * q) / chance[drawn])

            return own[drawn], slope

        # Most candidates are plainly false. After a first look they are drawn less often, and weigh more.
        for share in (0.15, 0.85):
            chance = np.where(true, 1, np.clip(need * _FALSE_PER_TRUE * positives / need.sum(), 0.01, 1))
            drawn = rng.choice(len(own), (int(share * steps), _BATCH), p=chance / chance.sum())
            lessons.teach(network, adam, (batch(part, chance) for part in drawn))
            if share < 0.5:
                scores = ranker.scores_by(np.where(folds == fold, -1, fold), rows, triples[:, 1], Effort())
                need = np.sqrt(expit(scores[own]), dtype=np.float64) + 1e-9

    effort.map(train, range(FOLDS), "ranker")
    return ranker


def fit_within_slots(rows: Floats, queries: Ints, labels: Bools, n_relations: int, seed: int, effort: Effort) -> Ranker:
    """Scores that order the answers to one query: a softmax of each true answer against the false ones."""
    lessons = _Lessons(rows, queries[:, 1], labels, n_relations, seed)
    starts = np.flatnonzero(run_starts(pack(queries, (2**31, n_relations))))
    sizes = np.diff(starts, append=len(queries))
    useful = np.add.reduceat(labels, starts) > 0
    starts, sizes = starts[useful], sizes[useful]

    def batch(chosen: Ints) -> tuple[Ints, Callable[[Floats], Floats]]:
        query, at = spans(starts[chosen], sizes[chosen])

        def slope(scores: Floats) -> Floats:
            power, true = np.exp(np.clip(scores, -40, 40), dtype=np.float64), labels[at]
            wrong = np.bincount(query, power * ~true)[query]
            each = true / (power + wrong)
            return np.where(true, -wrong * each, power * np.bincount(query, each)[query])

        return at, slope

    def train(number: int) -> None:
        network = lessons.ranker.networks[number]
        steps = int(np.clip(_EPOCHS_WITHIN * len(starts) // _QUERIES, 200, 12_000))
        drawn = np.random.default_rng([seed, number]).integers(len(starts), size=(steps, _QUERIES))
        lessons.teach(network, Adam(network.parameters, steps, _RATE, _DECAY_WITHIN), map(batch, drawn))

    effort.map(train, range(FOLDS), "ranker")
    return lessons.ranker
