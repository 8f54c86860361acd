"""The paper's training: AdaGrad on the margin loss of Eq. 4, or of Eq. 5 with λ."""

import numpy as np

from kgc_store.arrays import Bools, Floats, Ints, blocks
from kgc_store.learn import kernels
from kgc_store.learn.effort import Effort
from kgc_store.learn.embeddings import Embeddings, aligned_zeros
from kgc_store.learn.models import MODELS
from kgc_store.learn.penalties import Penalties

_BLOCK = 32_768  # short kernel calls, so that Ctrl-C is heard


class MarginTrainer:
    """Threads share the table without locks, so only a run on one thread repeats exactly."""

    def __init__(self, embeddings: Embeddings, rate: float) -> None:
        self.embeddings, self.rate = embeddings, rate
        self.squares = aligned_zeros(*embeddings.table.shape)
        relations = len(embeddings.table) - embeddings.n_entities
        self._penalties: Penalties | None = None
        self._weights = np.zeros(relations, np.float32)
        self._weight_squares = np.zeros(relations, np.float32)
        self._free = np.zeros(relations, bool)

    def include(self, penalties: Penalties, free: Bools) -> None:
        """Train on f_S from now on, and learn the weights that are `free` in place."""
        self._penalties, self._weights, self._free = penalties, penalties.weights.reshape(-1), free.reshape(-1)

    def compile(self) -> None:
        """Load the kernels, so that no epoch's time includes that."""
        nothing = np.empty((0, 6), np.int32)
        kernels.draw_samples(nothing, np.arange(0), nothing.ravel(), 2, nothing)
        self.step(nothing)

    def epoch(self, facts: Ints, rng: np.random.Generator, effort: Effort) -> float:
        """One pass over the facts. Returns the mean loss."""
        # A shuffle would cost a third of the epoch. A random stride also visits each fact once, scattered.
        stride = int(rng.integers(len(facts) // 4, len(facts))) + 1
        while np.gcd(stride, len(facts)) != 1:
            stride += 1
        offset, seed = int(rng.integers(len(facts))), int(rng.integers(2**63))

        def run(block: slice) -> float:
            order = (np.arange(block.start, block.stop) * stride + offset) % len(facts)
            noise = np.random.SFC64([seed, block.start]).random_raw(len(order)).view(np.int32)
            samples = np.empty((len(order), 6), np.int32)
            kernels.draw_samples(facts, order, noise, self.embeddings.n_entities, samples)
            return self.step(samples)[0] if effort.seconds_left > 0 else 0.0

        return sum(effort.map(run, blocks(len(facts), _BLOCK))) / len(facts)

    def step(self, samples: Ints) -> tuple[float, Floats]:
        """Train on these samples in turn. Returns their loss, and the gradients of the last one's six rows."""
        embeddings = self.embeddings
        excess = np.empty((0, 2), np.int8)
        if self._penalties:
            predicates = (samples[:, 4] - embeddings.n_entities) // 2
            true, corrupted = (np.column_stack([samples[:, s], predicates, samples[:, s + 1]]) for s in (0, 2))
            violations = self._penalties.typing.violations
            excess = np.subtract(violations(corrupted), violations(true), dtype=np.int8, order="C")
        model = (embeddings.operator, MODELS[embeddings.model].both_sides, embeddings.comparator)
        work, gradients = (aligned_zeros(rows, embeddings.table.shape[1]) for rows in (4, 6))
        schema = (excess, self._weights, self._weight_squares, self._free)
        rate = np.float32(self.rate)
        loss = kernels.margin_steps(model, embeddings.table, self.squares, samples, *schema, rate, work, gradients)
        return loss, gradients
