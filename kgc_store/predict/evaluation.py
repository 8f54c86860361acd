"""Link prediction as benchmarks measure it: the rank of each test fact's subject and object among all entities."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kgc_store.arrays import Bools, Floats, Ints, distinct, distinct_rows, pack, spans
from kgc_store.graph import Graph, close_types
from kgc_store.learn.adjacency import Adjacency, runs
from kgc_store.learn.effort import Effort
from kgc_store.learn.embeddings import both_ways
from kgc_store.learn.penalties import Penalties, outside
from kgc_store.learn.ranks import count_ranks, map_scores
from kgc_store.learn.recipe import Fitted
from kgc_store.predict.candidates import shortlist
from kgc_store.predict.evidence import COLUMNS, Evidence
from kgc_store.predict.ranker import fit_within_slots
from kgc_store.predict.selection import top_columns
from kgc_store.predict.weighing import among

_SHORTLIST = 64
_CHUNK = 500_000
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


def shortlisted(evidence: Evidence, valid: Ints, test: Ints, effort: Effort) -> tuple[Ints, Floats]:
    """The shortlists of both splits' slots, and their rows. Of `test`, only the questions are looked at."""
    slots = distinct_rows(both_ways(np.concatenate([valid[:_MOST_VALID], test]))[:, :2])
    queries = shortlist(evidence, slots, _SHORTLIST, effort)
    # Whole predicates at a time. Where a time budget ends this early, the rest are ranked by f_S.
    chunk_of = (np.cumsum(np.bincount(queries[:, 1] >> 1)) // _CHUNK)[queries[:, 1] >> 1]
    rows, done = np.empty((len(queries), 2 * len(COLUMNS)), np.float16), np.zeros(len(queries), bool)
    for n, chunk in enumerate(chunks := distinct(chunk_of)):
        if n and effort.seconds_left <= 0:
            return queries[done], rows[done]
        own = chunk_of == chunk
        rows[own], done[own] = evidence.describe(queries[own], effort)[0], True
        effort.progress("evidence", n + 1, len(chunks))
    return queries, rows


def rerank(queries: Ints, rows: Floats, valid: Ints, n_relations: int, seed: int, effort: Effort) -> Shortlists | None:
    """Fit a ranker to the validation facts, and score the shortlists. None if they hold too few of those facts."""
    labels = among(queries, both_ways(valid))
    if labels.sum() < 30:
        return None
    ranker = fit_within_slots(rows, queries, labels, n_relations, seed, effort)
    return Shortlists(queries, ranker.scores(rows, queries[:, 1], effort).mean(axis=1))


def rank_test(
    graph: Graph, fitted: Fitted, valid: Ints, test: Ints, shortlists: Shortlists | None, effort: Effort
) -> dict[str, Ranks]:
    """Ranks by `f`, `f_s` and, with shortlists, `full`: those in the ranker's order, then all others by f_S."""
    known = Adjacency.of(
        distinct_rows(np.concatenate([graph.facts, valid, test])), graph.n_entities, graph.n_predicates
    )
    queries, everyone = both_ways(test), np.arange(graph.n_entities)
    penalties = Penalties(close_types(graph), fitted.weights)
    starts, stops = known.span(queries[:, 0], queries[:, 1])
    names = ["f", "f_s", "full"] if shortlists else ["f", "f_s"]
    results = {name: Ranks(np.empty((len(queries), 2)), np.full((len(queries), 3), np.nan)) for name in names}
    sizes = (graph.n_entities, known.n_relations)
    if shortlists:
        trained = Adjacency.of(graph.facts, graph.n_entities, graph.n_predicates)
        listed = pack(shortlists.queries, sizes)
        # Whole numbers above any f_S, so that float32 keeps their order exactly.
        places = (np.unique(shortlists.scores, return_inverse=True)[1] + 2**22).astype(np.float32)

    def use(relation: int, positions: Ints, rows: Ints, scores: Floats) -> None:
        out, filters = np.empty((len(positions), 2)), (starts[positions], stops[positions], known.values)
        sources = np.empty(len(scores), np.int64)
        sources[rows] = queries[positions, 0]
        wrong = outside(penalties.typing, relation, everyone)
        constrained = penalties.typing.constraint.flat[relation ^ 1] >= 0
        for name in names:
            if name == "f_s" and constrained:
                scores -= penalties.weights.flat[relation ^ 1] * wrong
            elif name == "full":
                assert shortlists is not None
                first, last = (
                    np.searchsorted(listed, sources * sizes[1] + relation, side) for side in ("left", "right")
                )
                row, at = spans(first, last - first)
                scores[row, shortlists.queries[at, 2]] = places[at]
                scores[trained.known(sources, relation)] = 2**24  # certain, so they count against the raw rank
            count_ranks(scores, rows, queries[positions, 2], *filters, out)
            results[name].ranks[positions] = out
            if constrained:
                inside = 1 - np.append(wrong, 1)[top_columns(scores, _SEMANTIC_DEPTHS[-1])[0]]
                shares = [inside[:, : min(depth, len(wrong))].mean(axis=1) for depth in _SEMANTIC_DEPTHS]
                results[name].conforming[positions] = np.column_stack(shares)[rows]

    map_scores(fitted.embeddings, queries, use, effort, "ranking")
    # No model can score an entity that it has never seen, so such a fact gets the middle rank.
    lost = np.tile(unseen(graph, test), 2)
    for result in results.values():
        result.ranks[lost, 0] = (graph.n_entities + 1) / 2
        result.ranks[lost, 1] = (graph.n_entities - (stops - starts)[lost] + 2) / 2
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
