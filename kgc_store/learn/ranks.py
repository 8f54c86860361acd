"""Where true answers rank among all entities."""

from collections.abc import Callable, Iterator

import numpy as np

from kgc_store.arrays import Floats, Ints, blocks
from kgc_store.learn.adjacency import Adjacency, runs
from kgc_store.learn.compiled import kernel
from kgc_store.learn.effort import Effort
from kgc_store.learn.embeddings import Embeddings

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


def by_relation(queries: Ints, n_entities: int) -> list[Ints]:
    """The positions of the queries, as tasks of one relation each, sorted by source."""
    order, size = np.lexsort((queries[:, 0], queries[:, 1])), 8 * block_height(n_entities)
    return [order[run][part] for run in runs(queries[order, 1]) for part in blocks(run.stop - run.start, size)]


def scores_in_blocks(
    score: Callable[[Ints], Floats], queries: Ints, n_entities: int
) -> Iterator[tuple[slice, Ints, Floats]]:
    """A task as (part, rows, scores): `scores[rows[i]]` is f of every entity as the answer to `queries[part][i]`."""
    sources, rows = np.unique(queries[:, 0], return_inverse=True)
    for block in blocks(len(sources), block_height(n_entities)):
        part = slice(*np.searchsorted(rows, (block.start, block.stop)))
        yield part, rows[part] - block.start, score(sources[block])


def filtered_ranks(embeddings: Embeddings, queries: Ints, known: Adjacency, effort: Effort) -> Floats:
    """By f, leaving out the other `known` answers."""
    ranks, scorer, n = np.empty(len(queries)), embeddings.against(), embeddings.n_entities
    starts, stops = known.span(queries[:, 0], queries[:, 1])

    def rank(task: Ints) -> None:
        for part, rows, scores in scores_in_blocks(scorer(int(queries[task[0], 1])), queries[task], n):
            at, out = task[part], np.empty((len(rows), 2))
            count_ranks(scores, rows, queries[at, 2], starts[at], stops[at], known.values, out)
            ranks[at] = out[:, 1]

    effort.map(rank, by_relation(queries, n))
    return ranks
