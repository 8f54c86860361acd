"""ComplEx-N3's training: a softmax over negatives that a batch shares, as matrix products."""

from dataclasses import replace
from functools import partial

import numpy as np

from kgc_store.arrays import Floats, Ints, blocks
from kgc_store.learn import kernels
from kgc_store.learn.effort import Effort
from kgc_store.learn.embeddings import Embeddings, aligned_zeros, both_ways

NEGATIVES = 256


class SoftmaxTrainer:
    """Threads first find the gradients of one shard each, then update separate rows, so a run repeats exactly."""

    def __init__(self, embeddings: Embeddings, rate: float, n3: float, negatives: int | None = None) -> None:
        self.embeddings, self.rate, self.n3 = embeddings, rate, n3
        self.negatives = negatives or NEGATIVES
        self.squares = aligned_zeros(*embeddings.table.shape)

    def compile(self) -> None:
        """Load the kernels, on a copy of a few rows, so that no epoch's time includes that."""
        tiny = replace(self.embeddings, n_entities=1, table=self.embeddings.table[:3].copy())
        SoftmaxTrainer(tiny, self.rate, self.n3).epoch(np.zeros((1, 3), np.int32), np.random.default_rng(0), Effort())

    def epoch(self, facts: Ints, rng: np.random.Generator, effort: Effort) -> float:
        """One pass over the facts, in both directions. Returns the mean loss."""
        table, n_entities = self.embeddings.table, self.embeddings.n_entities
        queries = both_ways(facts)[rng.permutation(2 * len(facts))]
        # Small graphs need small batches, to get enough steps.
        shard = int(np.clip(len(queries) // (64 * effort.threads), 32, 1024))
        count = min(self.negatives, n_entities)
        chance = (np.bincount(queries[:, 2], minlength=n_entities) / len(queries) + 1 / n_entities) / 2
        correction = np.log(count * chance).astype(np.float32)
        rows = np.empty((effort.threads, 3 * shard + count), np.int32)
        gradients = aligned_zeros(rows.size, table.shape[1]).reshape(*rows.shape, -1)
        first = np.full((effort.threads, len(table)), -1, np.int32)
        queries = np.resize(queries, (-(-len(queries) // (shard * effort.threads)) * shard * effort.threads, 3))

        def differentiate(batch: Ints, negatives: Ints, part: int) -> float:
            return self.gradients(batch[part], negatives[part], correction, rows[part], gradients[part])

        def update(part: int) -> None:
            flat, rate = gradients.reshape(rows.size, -1), np.float32(self.rate)
            kernels.apply_gradients(table, self.squares, rows.ravel(), flat, rate, part, effort.threads, first[part])

        loss, parts = 0.0, range(effort.threads)
        for block in blocks(len(queries), shard * effort.threads):
            if effort.seconds_left <= 0:
                break
            # Half by frequency, half uniformly: hubs are the hard negatives, and the rest must be seen too.
            frequent = queries[rng.integers(len(queries), size=(effort.threads, count // 2)), 2]
            uniform = rng.integers(n_entities, size=(effort.threads, count - count // 2), dtype=np.int32)
            batch = queries[block].reshape(effort.threads, shard, 3)
            loss += sum(effort.map(partial(differentiate, batch, np.hstack([frequent, uniform])), parts))
            effort.map(update, parts)
        return loss / len(queries)

    def gradients(self, batch: Ints, negatives: Ints, correction: Floats, rows: Ints, gradients: Floats) -> float:
        """Fill `rows` with rows of the table and `gradients` with theirs. Returns the cross entropy."""
        embeddings, size = self.embeddings, len(batch)
        table = embeddings.table
        rows[:] = np.concatenate([batch[:, 0], embeddings.n_entities + batch[:, 1], batch[:, 2], negatives])
        answers = rows[2 * size : 3 * size]
        queries = embeddings.operated(batch[:, 0], batch[:, 1], embeddings.operator)
        true = np.empty(size, np.float32)
        kernels.compare_rows(embeddings.comparator, queries, table[answers], true)
        wrong = table[negatives]
        logits = queries @ wrong.T
        kernels.shift_logits(logits, true, answers, negatives, correction[negatives])
        loss = kernels.normalise_logits(np.exp(logits, out=logits), true)
        np.matmul(logits, wrong, out=gradients[:size])
        np.matmul(logits.T, queries, out=gradients[3 * size :])
        kernels.softmax_backward(embeddings.operator, table, rows, queries, true, np.float32(self.n3), gradients)
        return loss
