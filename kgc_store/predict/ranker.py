"""The ranker: small networks that weigh a candidate's evidence, fitted to which candidates were held-out facts."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from kgc_store.arrays import Bools, Floats, Ints, pack, run_starts, spans
from kgc_store.learn.effort import Effort, blocks
from kgc_store.learn.network import Adam, Network

FOLDS = 4
O = dict(h1=96, h2=48, ep=12, lr=0.004, wd=0.3, pi=0.5, neg=6, noise=0.1, emb=0.02, folds=4, batch=512, drop=0.0)
_QUERIES = 16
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


def folds_of(triples: Ints) -> Ints:
    """The network that never saw a candidate. All links between two entities share one."""
    low, high = np.sort(triples[:, ::2], axis=1).astype(np.uint64).T
    mixed = (low * np.uint64(0x9E3779B97F4A7C15) + high) * np.uint64(0xBF58476D1CE4E5B9)
    return ((mixed >> np.uint64(40)) % FOLDS).astype(np.int64)


class _Lessons:
    """The rows that a ranker's networks learn from."""

    def __init__(self, rows: Floats, relations: Ints, labels: Bools, n_relations: int, seed: int) -> None:
        rng = np.random.default_rng(seed)
        sample = np.concatenate([rng.choice(np.flatnonzero(labels), 5000), rng.integers(len(rows), size=10_000)])
        values = rows[sample].astype(np.float32)
        spread = values.std(axis=0)
        inputs = [(rows.shape[1], rows.shape[1] ** -0.5), (n_relations, O["emb"])]
        networks = [Network.random(inputs, (O["h1"], O["h2"], 1), rng) for _ in range(O["folds"])]
        scales = np.where(spread > 1e-4, 1 / (spread + 1e-4), 0).astype(np.float32)
        self.ranker, self._rows, self._relations = Ranker(networks, values.mean(axis=0), scales), rows, relations
        self._noise = rng.standard_normal((_NOISE_ROWS, rows.shape[1]), np.float32) * np.float32(O["noise"])

    def teach(self, network: Network, adam: Adam, batches: Iterable[tuple[Ints, Callable[[Floats], Floats]]]) -> None:
        """A batch is some rows, and the gradient of the loss as a function of their scores."""
        for step, (at, slope) in enumerate(batches):
            inputs = self.ranker.inputs(self._rows[at], self._relations[at])
            inputs[0] += self._noise.take(np.arange(len(at)) + 257 * step, axis=0, mode="wrap")
            hidden = network.hidden(inputs)
            slopes = slope(network.output(hidden)[:, 0])[:, None].astype(np.float32)
            adam.step(network.gradients(inputs, hidden, slopes))


def fit_across_slots(
    rows: Floats, triples: Ints, labels: Bools, n_predicates: int, seed: int, effort: Effort
) -> Ranker:
    """Scores that compare between any candidates. Network k sees none of fold k."""
    lessons, folds = _Lessons(rows, triples[:, 1], labels, n_predicates, seed), folds_of(triples)
    ranker, level = lessons.ranker, O["pi"]

    def train(fold: int) -> None:
        rng, network = np.random.default_rng([seed, fold]), ranker.networks[fold]
        own = np.flatnonzero(folds != fold)
        true = labels[own]
        positives = max(int(true.sum()), 1)
        steps = max(200, O["ep"] * positives * (1 + O["neg"]) // O["batch"])
        network.biases[-1][:] = np.log(positives / len(labels))
        adam, need = Adam(network.parameters, steps, O["lr"], O["wd"]), np.ones(len(own))

        def batch(drawn: Ints, chance: Floats) -> tuple[Ints, Callable[[Floats], Floats]]:
            def slope(scores: Floats) -> Floats:
                # Even a sure candidate is labelled true only at this level: as often, it is really missing.
                q = expit(scores)
                return np.where(true[drawn], q - 1, level * q * (1 - q) / (1 - level * q) / chance[drawn])

            return own[drawn], slope

        # Most candidates are plainly false. After a first look they are drawn less often, and weigh more.
        for share in (0.15, 0.85):
            chance = np.where(true, 1, np.clip(need * O["neg"] * positives / need.sum(), 0.01, 1))
            drawn = rng.choice(len(own), (int(share * steps), O["batch"]), p=chance / chance.sum())
            lessons.teach(network, adam, (batch(part, chance) for part in drawn))
            if share < 0.5:
                scores = replace(ranker, networks=[network]).scores(rows, triples[:, 1], Effort())
                need = np.sqrt(expit(scores[own, 0]), dtype=np.float64) + 1e-9

    effort.map(train, range(O["folds"]), "ranker")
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
        network, steps = lessons.ranker.networks[number], max(200, O["ep"] * len(starts) // _QUERIES)
        drawn = np.random.default_rng([seed, number]).integers(len(starts), size=(steps, _QUERIES))
        lessons.teach(network, Adam(network.parameters, steps, O["lr"], O["wd"]), map(batch, drawn))

    effort.map(train, range(O["folds"]), "ranker")
    return lessons.ranker
