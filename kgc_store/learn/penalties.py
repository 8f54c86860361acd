"""The schema's part of f_S (Eq. 3), and its weights λ learned with the embeddings fixed (Sect. 6.2)."""

from dataclasses import dataclass

import numpy as np

from kgc_store.arrays import Floats, Ints, blocks
from kgc_store.graph import Typing
from kgc_store.learn.adjacency import runs
from kgc_store.learn.effort import Effort
from kgc_store.learn.embeddings import Embeddings, both_ways
from kgc_store.learn.kernels import MARGIN

_CORRUPTIONS = 2048
_MOST_FACTS = 50_000
_STEPS = 48
_PRIOR_FACTS = 3


@dataclass(frozen=True)
class Penalties:
    typing: Typing
    weights: Floats
    """(predicates, 2): λ of the domain and of the range."""

    def of(self, triples: Ints) -> Floats:
        """f - f_S."""
        return np.asarray((self.weights[triples[:, 1]] * self.typing.violations(triples)).sum(axis=1))

    def of_answers(self, relation: int, answers: Ints) -> Floats:
        """The part of f - f_S that differs between the answers to one query."""
        return self.weights.flat[relation ^ 1] * outside(self.typing, relation, answers)


def outside(typing: Typing, relation: int, answers: Ints) -> Floats:
    """h of a relation's answers, or g if the relation asks for subjects."""
    return typing.outside(answers, np.full(len(answers), typing.constraint.flat[relation ^ 1])).astype(np.float32)


def fit_weights(embeddings: Embeddings, typing: Typing, held: Ints, rng: np.random.Generator, effort: Effort) -> Floats:
    """Minimise Eq. 5 over λ alone, on held-out facts: the training facts already meet their margins.

    Corrupting one end leaves the other's penalty as it is, so each λ is a convex problem in one variable, solved on a
    grid. Each also sees a few facts' worth of the mean loss, which decides for predicates with few held-out facts.
    """
    weights = np.zeros(typing.constraint.size, np.float32)
    queries = both_ways(rng.permutation(held)[:_MOST_FACTS])
    queries = queries[typing.constraint.flat[queries[:, 1] ^ 1] >= 0]
    if not len(queries):
        return weights.reshape(-1, 2)
    queries = queries[np.argsort(queries[:, 1], kind="stable")]
    true = embeddings.score(queries)
    corruptions = rng.permutation(embeddings.n_entities)[:_CORRUPTIONS]
    scorer = embeddings.against(corruptions)
    spread = np.std([scorer(int(query[1]))(query[:1]) for query in rng.permutation(queries)[:32]], axis=2).mean()
    grid = np.linspace(0, MARGIN + 6 * spread, _STEPS)

    def hinge(gaps: Floats, shifts: Floats) -> Floats:
        """Σ[gap - shift]₊ for each shift."""
        gaps = np.sort(gaps[gaps > shifts.min()])
        above = np.searchsorted(gaps, shifts)
        tails = np.append(np.cumsum(gaps[::-1], dtype=np.float64)[::-1], 0)
        return np.asarray(tails[above] - shifts * (len(gaps) - above))

    def losses(run: slice) -> Floats:
        relation, total = int(queries[run.start, 1]), np.zeros(_STEPS)
        score, corrupted_out = scorer(relation), outside(typing, relation, corruptions) > 0
        true_out = outside(typing, relation, queries[run, 2]) > 0
        for block in blocks(len(true_out), 512):
            gaps = score(queries[run][block, 0]) + (MARGIN - true[run][block, None])
            total += hinge(gaps[~true_out[block]][:, corrupted_out], grid)
            total += hinge(gaps[true_out[block]][:, ~corrupted_out], -grid)
        return total

    groups = runs(queries[:, 1])
    loss = np.zeros((len(weights), _STEPS))
    loss[[queries[run.start, 1] ^ 1 for run in groups]] = effort.map(losses, groups, "schema weights")
    loss += _PRIOR_FACTS * loss.sum(axis=0) / len(queries)
    weights[:] = grid[loss.argmin(axis=1)] * (typing.constraint.ravel() >= 0)
    return weights.reshape(-1, 2)
