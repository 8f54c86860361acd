"""Where true answers rank among all entities."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from kgc_store.arrays import Floats, Ints
from kgc_store.learn.adjacency import Adjacency, runs
from kgc_store.learn.compiled import kernel
from kgc_store.learn.effort import Effort, blocks
from kgc_store.learn.embeddings import Embeddings

T = TypeVar("T")
_CELLS = 2_000_000  # of one block of scores: it stays in the last cache


def block_height(width: int) -> int:
    return max(32, _CELLS // max(width, 1))


@kernel
def count_ranks(
    scores: Floats, rows: Ints, answers: Ints, starts: Ints, stops: Ints, known: Ints, ranks: Floats
) -> None:
    """Raw and filtered rank of each answer in its row of scores. Ties take their mean rank."""
    for n in range(len(rows)):
        row, answer = scores[rows[n]], answers[n]
        own = row[answer]
        halves = np.int32(0)
        for j in range(len(row)):
            score = row[j]
            halves = np.int32(halves + np.int32(score > own) + np.int32(score >= own))
        ranks[n, 0] = (halves + 1) / 2
        for other in known[starts[n] : stops[n]]:
            if other != answer:
                score = row[other]
                halves -= np.int32(score > own) + np.int32(score >= own)
        ranks[n, 1] = (halves + 1) / 2


def map_scores(
    embeddings: Embeddings,
    queries: Ints,
    use: Callable[[int, Ints, Ints, Floats], T],
    effort: Effort,
    stage: str | None,
) -> list[T]:
    """Call `use(relation, positions, rows, scores)` in bounded blocks.

    `scores[rows[i]]` is f of every entity as the answer to `queries[positions[i]]`.
    """
    scorer = embeddings.against(np.arange(embeddings.n_entities))
    order = np.lexsort((queries[:, 0], queries[:, 1]))
    height = block_height(embeddings.n_entities)
    tasks = [order[run][part] for run in runs(queries[order, 1]) for part in blocks(run.stop - run.start, 8 * height)]

    def work(positions: Ints) -> list[T]:
        relation = int(queries[positions[0], 1])
        score, results = scorer(relation), []
        sources, rows = np.unique(queries[positions, 0], return_inverse=True)
        for block in blocks(len(sources), height):
            part = slice(*np.searchsorted(rows, (block.start, block.stop)))
            results.append(use(relation, positions[part], rows[part] - block.start, score(sources[block])))
        return results

    return [result for results in effort.map(work, tasks, stage) for result in results]


def filtered_ranks(embeddings: Embeddings, queries: Ints, known: Adjacency, effort: Effort) -> Floats:
    """By f, leaving out the other `known` answers."""
    ranks = np.empty(len(queries))
    starts, stops = known.span(queries[:, 0], queries[:, 1])

    def use(relation: int, positions: Ints, rows: Ints, scores: Floats) -> None:
        out = np.empty((len(positions), 2))
        count_ranks(scores, rows, queries[positions, 2], starts[positions], stops[positions], known.values, out)
        ranks[positions] = out[:, 1]

    map_scores(embeddings, queries, use, effort, None)
    return ranks
