"""Path rules: relation(x, y) ⇐ a path of one to three steps from x to y."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import numpy as np

from kgc_store.arrays import Floats, Ints, distinct
from kgc_store.learn import walks
from kgc_store.learn.adjacency import Adjacency
from kgc_store.learn.effort import Effort

_SAMPLED_FACTS = 400
_BODIES = 200
_PROBES = 8
_WORK = 5000
_SOURCES = 4000
_DOUBT = 3  # failures counted beyond those seen, so that 2 of 2 ranks below 90 of 100
Part = tuple[Ints, Ints, Floats]
"""One relation's bodies, counts and weights."""


@dataclass(frozen=True)
class PathRules:
    """Rules sorted by relation, then body. Counts are over (a sample of) the sources that have the relation at all."""

    start: Ints
    """The first rule of each relation, and one more."""
    bodies: Ints
    counts: Ints
    """(rules, 2): the links predicted that are facts (the support), and all that are predicted."""
    weights: Floats
    """(rules + relations, inputs): each relation's logistic regression over its rules, followed by its bias."""

    @staticmethod
    def joined(parts: list[Part]) -> "PathRules":
        bodies, counts, weights = (np.concatenate(column) for column in zip(*parts, strict=True))
        return PathRules(np.cumsum([0] + [len(part[0]) for part in parts]), bodies, counts, weights)

    def of(self, relation: int) -> Part:
        start, stop = self.start[relation : relation + 2]
        return self.bodies[start:stop], self.counts[start:stop], self.weights[start + relation : stop + relation + 1]

    def propose(self, adjacency: Adjacency, relation: int, sources: Ints, wanted: int) -> tuple[Ints, Floats]:
        """Each source's likeliest new values (-1 where there are fewer), and their log odds."""
        bodies, _, weights = self.of(relation)
        best = np.full((len(sources), wanted), -1, np.int32)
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
    bodies = codes[chosen, None] // [base * base, base, 1] % base - 1
    return bodies.astype(np.int32), tally[chosen, 0] / max(len(facts), 1)


def backwards(bodies: Ints) -> Ints:
    steps = (bodies >= 0).sum(axis=1, keepdims=True) - 1 - np.arange(3)
    return np.where(steps >= 0, np.take_along_axis(bodies, steps % 3, axis=1) ^ 1, -1).astype(np.int32)


def _fit(
    adjacency: Adjacency, relation: int, sources: Ints, bodies: Ints, weights: Floats, rates: tuple[float, ...]
) -> Part:
    """Count the bodies and fit their weights, in one pass for each rate. Drop those that hold less than twice."""
    links, reach = walks.links_of(adjacency), walks.Reach.over(adjacency.n_entities)
    counts, state = np.zeros((len(bodies), 2), np.int64), np.zeros((3, *weights.shape), np.float32)
    state[0] = weights
    for rate in rates:
        counts[:] = 0
        walks.fit(links, sources, relation, bodies, reach, counts, state, rate)
    useful = counts[:, 0] >= 2
    return bodies[useful], counts[useful], state[0, np.append(useful, True)]


def _affordable(adjacency: Adjacency, relation: int, sources: Ints, bodies: Ints, shares: Floats) -> Ints:
    """The bodies that explain the most facts for their cost, sorted, within a budget of work for each source."""
    links, reach = walks.links_of(adjacency), walks.Reach.over(adjacency.n_entities)
    order = np.lexsort(bodies.T[::-1])
    bodies, shares, costs = bodies[order], shares[order], np.zeros(len(bodies))
    if len(bodies):
        walks.price(links, sources[:_PROBES], relation, bodies, reach, costs)
    costs = costs / max(len(sources[:_PROBES]), 1) + 3
    best = np.argsort(-shares / costs**0.7, kind="stable")
    best = best[costs[best] < _WORK / 3]
    return bodies[np.sort(best[np.cumsum(costs[best]) < _WORK][: walks.MOST_BODIES])]


def _by_predicate(
    facts: Ints, n_predicates: int, seed: int, effort: Effort, work: Callable[[int, Ints, list[Ints]], list[Part]]
) -> PathRules:
    """Call `work(predicate, its facts, the sources of its two relations)`, all shuffled, largest predicate first."""
    facts = facts[facts[:, 0] != facts[:, 2]]
    facts = facts[np.argsort(facts[:, 1], kind="stable")].astype(np.int32)
    starts = np.searchsorted(facts[:, 1], np.arange(n_predicates + 1))

    def one(predicate: int) -> list[Part]:
        rng, own = np.random.default_rng([seed, predicate]), facts[starts[predicate] : starts[predicate + 1]]
        sources = [rng.permutation(distinct(own[:, end]))[:_SOURCES] for end in (0, 2)]
        return work(predicate, own[rng.permutation(len(own))[:_SAMPLED_FACTS]], sources)

    order = np.argsort(-np.diff(starts), kind="stable")
    done = effort.map(one, order.tolist(), "rules")
    return PathRules.joined([part for at in np.argsort(order) for part in done[at]])


def mine_paths(
    adjacency: Adjacency, facts: Ints, n_predicates: int, seed: int, effort: Effort, shortest: int = 1
) -> PathRules:
    """Rules for both relations of each predicate. `shortest=2` leaves out direct links between x and y."""

    def mine(predicate: int, sample: Ints, sources: list[Ints]) -> list[Part]:
        found, shares = _discover(adjacency, sample if effort.seconds_left > 0 else sample[:0], shortest)
        parts = []
        for relation, own, bodies in zip(count(2 * predicate), sources, (found, backwards(found)), strict=False):
            bodies = _affordable(adjacency, relation, own, bodies, shares)
            weights = np.zeros((len(bodies) + 1, walks.INPUTS), np.float32)
            weights[-1, 0] = -4
            parts.append(_fit(adjacency, relation, own, bodies, weights, (0.5, 0.2) if len(own) < 1000 else (0.3,)))
        return parts

    return _by_predicate(facts, n_predicates, seed, effort, mine)


def recount(rules: PathRules, adjacency: Adjacency, facts: Ints, seed: int, effort: Effort) -> PathRules:
    """The same bodies, counted and fitted a little further on a graph with more facts."""

    def again(predicate: int, _: Ints, sources: list[Ints]) -> list[Part]:
        old = [rules.of(2 * predicate + side) for side in (0, 1)]
        if effort.seconds_left <= 0:
            return old
        return [_fit(adjacency, 2 * predicate + k, sources[k], old[k][0], old[k][2], (0.03,)) for k in (0, 1)]

    return _by_predicate(facts, len(rules.start) // 2, seed, effort, again)
