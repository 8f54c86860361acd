"""Link prediction as benchmarks measure it: the rank of each test fact's subject and object among all entities."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kgc_store.arrays import Bools, Floats, Ints, distinct_rows, pack, spans
from kgc_store.graph import Graph, close_types
from kgc_store.learn.adjacency import Adjacency, runs
from kgc_store.learn.effort import Effort
from kgc_store.learn.embeddings import both_ways
from kgc_store.learn.penalties import Penalties, outside
from kgc_store.learn.ranks import by_relation, count_ranks, scores_in_blocks
from kgc_store.learn.recipe import Fitted
from kgc_store.learn.selection import top_columns
from kgc_store.predict.candidates import shortlist
from kgc_store.predict.evidence import Evidence
from kgc_store.predict.ranker import fit_within_slots
from kgc_store.predict.weighing import among

_SHORTLIST = 64
_MOST_VALID = 20_000
_SEMANTIC_DEPTHS = (1, 3, 10)


@dataclass(frozen=True)
class Shortlists:
    """Sorted queries, with the ranker's scores."""

    queries: Ints
    scores: Floats


@dataclass(frozen=True)
class Ranks:
    """Of the test facts' object queries, then their subject queries."""

    ranks: Floats
    """(queries, 2): raw and filtered."""
    conforming: Floats
    """(queries, depths): the share of the best answers inside the domain or range; NaN if there is none."""

    @staticmethod
    def of(count: int) -> "Ranks":
        return Ranks(np.empty((count, 2)), np.full((count, len(_SEMANTIC_DEPTHS)), np.nan))


def shortlisted(evidence: Evidence, valid: Ints, test: Ints, effort: Effort) -> tuple[Ints, Floats]:
    """The shortlists of both splits' slots, and their rows. Of `test`, only the questions are looked at."""
    slots = distinct_rows(both_ways(np.concatenate([valid[:_MOST_VALID], test]))[:, :2])
    queries = shortlist(evidence, slots, _SHORTLIST, effort)
    # Where a time budget ends this early, the other predicates are ranked by f_S.
    return evidence.describe(queries, effort, "evidence")[:2]


def rerank(queries: Ints, rows: Floats, valid: Ints, n_relations: int, seed: int, effort: Effort) -> Shortlists | None:
    """Fit a ranker to the validation facts, and score the shortlists. None if they hold too few of those facts."""
    labels = among(queries, both_ways(valid))
    if labels.sum() < 30:
        return None
    ranker = fit_within_slots(rows, queries, labels, n_relations, seed, effort)
    return Shortlists(queries, ranker.scores(rows, queries[:, 1], effort).mean(axis=1))


class _Ranking:
    """Ranks the queries of any one relation."""

    def __init__(self, graph: Graph, fitted: Fitted, true: Ints, shortlists: Shortlists | None) -> None:
        sizes = graph.n_entities, graph.n_predicates
        self.known = Adjacency.of(distinct_rows(np.concatenate([graph.facts, true])), *sizes)
        self.names = ["f", "f_s", "full"] if shortlists else ["f", "f_s"]
        self._embeddings, self._penalties = fitted.embeddings, Penalties(close_types(graph), fitted.weights)
        if shortlists:
            self._trained, self._answers = Adjacency.of(graph.facts, *sizes), shortlists.queries[:, 2]
            self._listed = pack(shortlists.queries, (graph.n_entities, self.known.n_relations))
            # Whole numbers above any f_S, so that float32 keeps their order exactly.
            self._places = (np.unique(shortlists.scores, return_inverse=True)[1] + 2**22).astype(np.float32)

    @cached_property
    def _scorer(self) -> Callable[[int], Callable[[Ints], Floats]]:
        return self._embeddings.against()

    def rank(self, queries: Ints) -> dict[str, Ranks]:
        relation, n, typing = int(queries[0, 1]), self._embeddings.n_entities, self._penalties.typing
        results = {name: Ranks.of(len(queries)) for name in self.names}
        starts, stops = self.known.span(queries[:, 0], relation)
        constrained, wrong = typing.constraint.flat[relation ^ 1] >= 0, outside(typing, relation, np.arange(n))
        for part, rows, scores in scores_in_blocks(self._scorer(relation), queries, n):
            sources, answers = np.empty(len(scores), np.int64), queries[part, 2].copy()
            sources[rows] = queries[part, 0]
            for name, result in results.items():
                if name == "f_s" and constrained:
                    scores -= self._penalties.weights.flat[relation ^ 1] * wrong
                elif name == "full":
                    self._put_shortlists_first(scores, sources, relation)
                count_ranks(scores, rows, answers, starts[part], stops[part], self.known.values, result.ranks[part])
                if constrained:
                    inside = 1 - np.append(wrong, np.float32(1))[top_columns(scores, _SEMANTIC_DEPTHS[-1])[0]]
                    shares = [inside[:, : min(depth, n)].mean(axis=1) for depth in _SEMANTIC_DEPTHS]
                    result.conforming[part] = np.column_stack(shares)[rows]
        return results

    def _put_shortlists_first(self, scores: Floats, sources: Ints, relation: int) -> None:
        keys = sources * self.known.n_relations + relation
        first, last = (np.searchsorted(self._listed, keys + k) for k in (0, 1))
        row, at = spans(first, last - first)
        scores[row, self._answers[at]] = self._places[at]
        scores[self._trained.known(sources, relation)] = 2**24  # certain, so they count against the raw rank


def rank_test(
    graph: Graph, fitted: Fitted, valid: Ints, test: Ints, shortlists: Shortlists | None, effort: Effort
) -> dict[str, Ranks]:
    """Ranks by `f`, `f_s` and, with shortlists, `full`: those in the ranker's order, then all others by f_S.

    `valid` are any other true facts, which filtered ranks leave out.
    """
    ranking, queries = _Ranking(graph, fitted, np.concatenate([valid, test]), shortlists), both_ways(test)
    results = {name: Ranks.of(len(queries)) for name in ranking.names}
    tasks = sorted(by_relation(queries, graph.n_entities), key=len, reverse=True)
    ranked = effort.spread(_Ranking.rank, [queries[at] for at in tasks], ranking, stage="ranking")
    for at, own in zip(tasks, ranked, strict=True):
        for name, result in results.items():
            result.ranks[at], result.conforming[at] = own[name].ranks, own[name].conforming
    # No model can score an entity that it has never seen, so such a fact gets the middle rank.
    lost = np.tile(unseen(graph, test), 2)
    for result in results.values():
        result.ranks[lost, 0] = (graph.n_entities + 1) / 2
        result.ranks[lost, 1] = (graph.n_entities - ranking.known.counts(*queries[lost, :2].T) + 2) / 2
    return results


def unseen(graph: Graph, triples: Ints) -> Bools:
    """Which triples have an entity that is in no fact of the graph."""
    return ~graph.has_seen(triples)


def metrics(result: Ranks, chosen: Ints | slice = slice(None)) -> dict[str, Any]:
    def summary(ranks: Floats) -> dict[str, float]:
        hits = {f"hits_at_{k}": float((ranks <= k).mean()) for k in (1, 3, 10)}
        return {"mean_rank": float(ranks.mean()), "mrr": float((1 / ranks).mean()), **hits}

    conforming = result.conforming[chosen]
    conforming = conforming[~np.isnan(conforming[:, 0])]
    semantic = {
        f"sem_at_{depth}": float(conforming[:, i].mean()) if len(conforming) else None
        for i, depth in enumerate(_SEMANTIC_DEPTHS)
    }
    return {"raw": summary(result.ranks[chosen, 0]), "filtered": summary(result.ranks[chosen, 1]), **semantic}


def breakdown(results: dict[str, Ranks], test: Ints) -> tuple[dict[str, Any], dict[int, dict[str, Any]]]:
    """Each scorer's metrics, overall and by direction; and all of them by predicate."""
    n = len(test)
    overall = {
        name: metrics(result) | {"objects": metrics(result, slice(n)), "subjects": metrics(result, slice(n, None))}
        for name, result in results.items()
    }
    order, by_predicate = np.argsort(test[:, 1], kind="stable"), {}
    for run in runs(test[order, 1]):
        both = np.append(order[run], order[run] + n)
        own = {name: metrics(result, both) for name, result in results.items()}
        by_predicate[int(test[both[0], 1])] = {"test_facts": len(both) // 2, **own}
    return overall, by_predicate
