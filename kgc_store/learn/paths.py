"""Path rules: relation(x, y) ⇐ a path of one to three steps from x to y."""

from dataclasses import dataclass

import numpy as np

from kgc_store.arrays import Bools, Floats, Ints, distinct, spans
from kgc_store.learn import walks
from kgc_store.learn.adjacency import Adjacency
from kgc_store.learn.effort import Effort
from kgc_store.learn.embeddings import both_ways

_SAMPLED_FACTS = 400
_BODIES = 200
_PROBES = 8
_WORK = 5000  # links and slots read for one source
_WORK_IN_ALL, _WORK_BY_FACT = 3e8, 200
_TRIAL_SOURCES, _SOURCES = 300, 4000
_LEAST_DIRECT = 0.1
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
        links, reach = walks.links_of(adjacency), adjacency.scratch(walks.Reach.over)
        walks.propose(links, sources.astype(np.int32), relation, bodies, weights, reach, best, logits)
        return best, logits

    def consequences(self, facts: Ints) -> tuple[Ints, Floats]:
        """The queries that one-step rules make of some facts, and those rules' log odds."""
        confidences = _confidence(self.counts)
        direct = np.flatnonzero((self.bodies[:, 1] < 0) & (confidences > _LEAST_DIRECT))
        direct = direct[np.argsort(self.bodies[direct, 0], kind="stable")]
        queries = both_ways(facts)
        first, last = (np.searchsorted(self.bodies[direct, 0], queries[:, 1] + k) for k in (0, 1))
        owner, at = spans(first, last - first)
        heads = np.searchsorted(self.start, direct, side="right") - 1
        odds = np.log(confidences[direct] / (1 - confidences[direct]))
        return np.column_stack([queries[owner, 0], heads[at], queries[owner, 2]]), odds[at]

    def evidence(self, adjacency: Adjacency, queries: Ints, kept: float) -> tuple[Floats, Ints]:
        """`walks.EVIDENCE` and the two surest rules (or -1), for distinct queries of one relation, sorted by source."""
        bodies, counts, weights = self.of(int(queries[0, 1]))
        out = np.zeros((len(queries), len(walks.EVIDENCE)), np.float32)
        surest = np.full((len(queries), 2), -1, np.int32)
        links, reach = walks.links_of(adjacency), adjacency.scratch(walks.Reach.over)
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
    walks.discover(walks.links_of(adjacency), facts, base, adjacency.scratch(walks.Reach.over), codes, tally)
    found = (tally[:, 0] >= 2) & (codes // base % base >= shortest - 1)
    codes, tally = codes[found], tally[found]
    brevity = np.where(codes % base == 0, 4, 1)
    chosen = np.union1d(*(np.argsort(-tally[:, k] * brevity, kind="stable")[:_BODIES] for k in (0, 1)))
    bodies = codes[chosen, None] // [base * base, base, 1] % base - 1
    return bodies.astype(np.int32), tally[chosen, 0] / max(len(facts), 1)


def backwards(bodies: Ints) -> Ints:
    steps = (bodies >= 0).sum(axis=1, keepdims=True) - 1 - np.arange(3)
    return np.where(steps >= 0, np.take_along_axis(bodies, steps % 3, axis=1) ^ 1, -1).astype(np.int32)


def _fit(adjacency: Adjacency, relation: int, sources: Ints, bodies: Ints, weights: Floats, rate: float) -> Part:
    """Count the bodies and fit their weights, in one pass."""
    links, reach = walks.links_of(adjacency), adjacency.scratch(walks.Reach.over)
    counts, state = np.zeros((len(bodies), 2), np.int64), np.zeros((3, *weights.shape), np.float32)
    state[0] = weights
    walks.fit(links, sources, relation, bodies, reach, counts, state, rate)
    return bodies, counts, state[0]


def _keeping(part: Part, kept: Bools) -> Part:
    return part[0][kept], part[1][kept], part[2][np.append(kept, True)]


def _affordable(
    adjacency: Adjacency, relation: int, sources: Ints, bodies: Ints, shares: Floats
) -> tuple[Ints, Floats]:
    """The bodies that explain the most facts for their cost, sorted, within a budget for each source; their costs."""
    links, reach = walks.links_of(adjacency), adjacency.scratch(walks.Reach.over)
    order = np.lexsort(bodies.T[::-1])
    bodies, shares, costs = bodies[order], shares[order], np.zeros(len(bodies))
    if len(bodies):
        walks.price(links, sources[:_PROBES], relation, bodies, reach, costs)
    costs = costs / max(len(sources[:_PROBES]), 1) + 3
    best = np.argsort(-shares / costs**0.7, kind="stable")
    best = best[costs[best] < _WORK / 3]
    best = np.sort(best[np.cumsum(costs[best]) < _WORK][: walks.MOST_BODIES])
    return bodies[best], costs[best]


class _Samples:
    """Each predicate's facts, and each relation's sources, shuffled."""

    def __init__(self, facts: Ints, n_predicates: int, seed: int) -> None:
        facts = facts[facts[:, 0] != facts[:, 2]]
        facts = facts[np.argsort(facts[:, 1], kind="stable")].astype(np.int32)
        self.facts, self.sources, self.n_sources = list[Ints](), list[Ints](), list[int]()
        for predicate, own in enumerate(np.split(facts, np.searchsorted(facts[:, 1], np.arange(1, n_predicates)))):
            rng, ends = np.random.default_rng([seed, predicate]), [distinct(own[:, end]) for end in (0, 2)]
            self.sources += [rng.permutation(end)[:_SOURCES].copy() for end in ends]
            self.n_sources += map(len, ends)
            self.facts.append(own[rng.permutation(len(own))[:_SAMPLED_FACTS]])

    def refit(self, adjacency: Adjacency, parts: list[Part], rate: float, effort: Effort) -> PathRules:
        """One pass over all sampled sources, largest relation first. Rules that hold less than twice are dropped."""

        def refit(relation: int) -> Part:
            part = parts[relation]
            if effort.seconds_left > 0:
                part = _fit(adjacency, relation, self.sources[relation], part[0], part[2], rate)
            return _keeping(part, part[1][:, 0] >= 2)

        order = np.argsort(self.n_sources, kind="stable")[::-1]
        done = effort.map(refit, order.tolist(), "rules")
        return PathRules.joined([done[at] for at in np.argsort(order)])


def _worthwhile(parts: list[Part], costs: list[Floats], n_sources: list[int], budget: float) -> list[Part]:
    """Of all relations' rules, those that foresee the most facts surely for their cost, within one budget of work."""
    worth = [
        (counts[:, 0] + 0.5) ** 2 / (counts[:, 1] + _DOUBT) / max(min(n, _TRIAL_SOURCES), 1) / cost
        for (_, counts, _), cost, n in zip(parts, costs, n_sources, strict=True)
    ]
    every, work = np.concatenate(worth), np.concatenate([cost * n for cost, n in zip(costs, n_sources, strict=True)])
    order = np.argsort(-every, kind="stable")
    least = every[order[np.cumsum(work[order]) > budget]].max(initial=0)
    return [_keeping(part, own > least) for part, own in zip(parts, worth, strict=True)]


def mine_paths(
    adjacency: Adjacency, facts: Ints, n_predicates: int, seed: int, effort: Effort, shortest: int = 1
) -> PathRules:
    """Rules for both relations of each predicate. `shortest=2` leaves out direct links between x and y."""
    samples = _Samples(facts, n_predicates, seed)

    def try_out(predicate: int) -> list[tuple[Part, Floats]]:
        sample = samples.facts[predicate]
        found, shares = _discover(adjacency, sample if effort.seconds_left > 0 else sample[:0], shortest)
        tried = []
        for relation, bodies in enumerate((found, backwards(found)), 2 * predicate):
            sources = samples.sources[relation][:_TRIAL_SOURCES]
            bodies, costs = _affordable(adjacency, relation, sources, bodies, shares)
            weights = np.zeros((len(bodies) + 1, walks.INPUTS), np.float32)
            weights[-1, 0] = -4
            tried.append((_fit(adjacency, relation, sources, bodies, weights, 0.5), costs))
        return tried

    order = np.argsort(samples.n_sources[::2], kind="stable")[::-1]
    done = effort.map(try_out, order.tolist(), "rules")
    tried = [each for at in np.argsort(order) for each in done[at]]
    parts, costs = [part for part, _ in tried], [cost for _, cost in tried]
    worthwhile = _worthwhile(parts, costs, samples.n_sources, _WORK_IN_ALL + _WORK_BY_FACT * len(facts))
    return samples.refit(adjacency, worthwhile, 0.2, effort)


def recount(rules: PathRules, adjacency: Adjacency, facts: Ints, seed: int, effort: Effort) -> PathRules:
    """The same bodies, counted and fitted a little further on a graph with more facts."""
    parts = [rules.of(relation) for relation in range(len(rules.start) - 1)]
    return _Samples(facts, len(parts) // 2, seed).refit(adjacency, parts, 0.03, effort)
