"""Path rules: relation(x, y) ⇐ a path of one to three steps from x to y."""

from dataclasses import dataclass

import numpy as np

from kgc_store.arrays import Floats, Ints
from kgc_store.learn import walks
from kgc_store.learn.adjacency import Adjacency, runs
from kgc_store.learn.effort import Effort, blocks

_SAMPLED_FACTS = 400
_BODIES = 200
_RULES = 120
_PROBES = 12
W = dict(work=5000, rules=100, pow=0.7)
_SOURCES = 4000
_DOUBT = 3  # failures counted beyond those seen, so that 2 of 2 ranks below 90 of 100


@dataclass(frozen=True)
class PathRules:
    """Rules sorted by relation, then body. Counts are over (a sample of) the sources that have the relation at all."""

    start: Ints
    """The first rule of each relation, and one more."""
    bodies: Ints
    counts: Ints
    """(rules, 2): the links predicted that are facts (the support), and all that are predicted."""
    weights: Floats
    """(rules + relations, 3): each relation's logistic regression over its rules, followed by its bias."""

    @staticmethod
    def joined(parts: list[tuple[Ints, Ints, Floats]]) -> "PathRules":
        bodies, counts, weights = (np.concatenate(column) for column in zip(*parts, strict=True))
        return PathRules(np.cumsum([0] + [len(part[0]) for part in parts]), bodies, counts, weights)

    def of(self, relation: int) -> tuple[Ints, Ints, Floats]:
        """One relation's bodies, counts and weights."""
        start, stop = self.start[relation : relation + 2]
        return self.bodies[start:stop], self.counts[start:stop], self.weights[start + relation : stop + relation + 1]

    def propose(self, adjacency: Adjacency, relation: int, sources: Ints, count: int) -> tuple[Ints, Floats]:
        """Each source's likeliest new values (-1 where there are fewer), and their log odds."""
        bodies, _, weights = self.of(relation)
        best = np.full((len(sources), count), -1, np.int32)
        logits = np.full(best.shape, -np.inf, np.float32)
        links, reach = walks.links_of(adjacency), walks.Reach.over(adjacency.n_entities)
        walks.propose(links, sources.astype(np.int32), relation, bodies, weights, reach, best, logits)
        return best, logits

    def evidence(self, adjacency: Adjacency, queries: Ints, kept: float) -> tuple[Floats, Ints]:
        """`walks.EVIDENCE` and the two surest rules (or -1), for distinct queries of one relation, sorted by source."""
        bodies, counts, weights = self.of(int(queries[0, 1]))
        out = np.zeros((len(queries), len(walks.EVIDENCE)), np.float32)
        surest = np.full((len(queries), 2), -1, np.int32)
        links, reach = walks.links_of(adjacency), walks.Reach.over(adjacency.n_entities)
        confidences = (kept * _confidence(counts)).astype(np.float32)
        row_of = np.empty_like(reach.ends)
        walks.gather(links, queries, bodies, weights, confidences, reach, row_of, out, surest)
        return out, np.where(surest < 0, -1, surest + self.start[queries[0, 1]])


def _confidence(counts: Ints) -> Floats:
    return counts[:, 0] / (counts[:, 1] + _DOUBT)


def _discover(adjacency: Adjacency, facts: Ints, shortest: int) -> tuple[Ints, Floats]:
    """The bodies that connect many of these facts, and those that do with few detours; and the share of each."""
    base = adjacency.n_relations + 1
    codes = np.full(1 << min(17, 9 + len(facts).bit_length()), -1, np.int64)
    tally = np.zeros((len(codes), 3), np.float32)
    walks.discover(walks.links_of(adjacency), facts, base, walks.Reach.over(adjacency.n_entities), codes, tally)
    found = (tally[:, 0] >= 2) & (codes // base % base >= shortest - 1)
    codes, tally = codes[found], tally[found]
    brevity = np.where(codes % base == 0, 4, 1)
    chosen = np.union1d(*(np.argsort(-tally[:, k] * brevity, kind="stable")[:_BODIES] for k in (0, 1)))
    return (codes[chosen, None] // [base * base, base, 1] % base - 1).astype(np.int32), tally[chosen, 0] / max(
        len(facts), 1
    )


def backwards(bodies: Ints) -> Ints:
    steps = (bodies >= 0).sum(axis=1, keepdims=True) - 1 - np.arange(3)
    return np.where(steps >= 0, np.take_along_axis(bodies, steps % 3, axis=1) ^ 1, -1).astype(np.int32)


def _weigh(
    adjacency: Adjacency, relation: int, sources: Ints, bodies: Ints, shares: Floats
) -> tuple[Ints, Ints, Floats]:
    """Keep the bodies that explain the most facts for their cost, count them, and fit their weights."""
    links, reach = walks.links_of(adjacency), walks.Reach.over(adjacency.n_entities)

    def fit(sources: Ints, bodies: Ints, rates: tuple[float, ...], bias: float) -> tuple[Ints, Floats]:
        counts, state = np.zeros((len(bodies), 2), np.int64), np.zeros((3, len(bodies) + 1, 3), np.float32)
        state[0, -1, 0] = bias
        for rate in rates:
            counts[:], reach.work[:] = 0, 0
            walks.fit(links, sources, relation, bodies, reach, counts, state, rate)
        return counts, state[0]

    order = np.lexsort(bodies.T[::-1])
    bodies, shares, probes = bodies[order], shares[order], sources[:_PROBES]
    costs = np.empty(len(bodies))
    for part in blocks(len(bodies), 16):  # a walk has room for few costly bodies
        fit(probes, bodies[part], (0.0,), 0)
        costs[part] = reach.work[: part.stop - part.start] / len(probes) + 3
    best = np.argsort(-shares / costs ** W["pow"], kind="stable")
    best = best[costs[best] < W["work"] / 3]
    bodies = bodies[np.sort(best[np.cumsum(costs[best]) < W["work"]][: W["rules"]])]
    counts, weights = fit(sources, bodies, (0.5, 0.2) if len(sources) < _SOURCES else (0.3,), -4)
    useful = counts[:, 0] >= 2
    return bodies[useful], counts[useful], weights[np.append(useful, True)]


def mine_paths(
    adjacency: Adjacency, facts: Ints, n_predicates: int, seed: int, effort: Effort, shortest: int = 1
) -> PathRules:
    """Rules for both relations of each predicate. `shortest=2` leaves out direct links between x and y."""
    facts = facts[np.argsort(facts[:, 1], kind="stable")]
    by_predicate = {int(facts[run.start, 1]): facts[run] for run in runs(facts[:, 1])}

    def mine(predicate: int) -> list[tuple[Ints, Ints, Floats]]:
        rng = np.random.default_rng([seed, predicate])
        own = by_predicate.get(predicate, facts[:0])
        own = own[own[:, 0] != own[:, 2]][: None if effort.seconds_left > 0 else 0]
        bodies, shares = _discover(
            adjacency, own[rng.permutation(len(own))[:_SAMPLED_FACTS]].astype(np.int32), shortest
        )
        sources = [rng.permutation(np.unique(own[:, end]))[:_SOURCES].astype(np.int32) for end in (0, 2)]
        return [
            _weigh(adjacency, 2 * predicate, sources[0], bodies, shares),
            _weigh(adjacency, 2 * predicate + 1, sources[1], backwards(bodies), shares),
        ]

    return PathRules.joined([part for parts in effort.map(mine, range(n_predicates), "rules") for part in parts])
