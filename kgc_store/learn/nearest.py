"""The best new answers to many slots of one relation, with bounded work for each slot."""

from typing import Any

import numpy as np

from kgc_store.arrays import Floats, Ints, blocks, contains
from kgc_store.learn.adjacency import Adjacency
from kgc_store.learn.embeddings import Embeddings
from kgc_store.learn.models import DOT
from kgc_store.learn.ranks import block_height
from kgc_store.learn.selection import top_columns

Best = tuple[Ints, Floats]
"""(sources, count): answers in order and their scores; -1 and -inf where there are fewer."""
_TILE = 16_384
_LEAST_ANSWERS, _LEAST_SOURCES = 6000, 1500  # for fewer, building an index costs more than it saves
_LISTS, _LISTS_IN_ALL = (40, 64), 2e8  # searched for one slot; and that times the links of the graph


class Scan:
    """f + `bias` of every one of some sorted answers."""

    def __init__(self, embeddings: Embeddings, known: Adjacency, relation: int, answers: Ints, bias: Floats) -> None:
        self._known, self._relation, self._answers, self._bias = known, relation, answers, bias
        self._score = embeddings.against(answers)(relation)

    def best(self, sources: Ints, count: int, totals: Floats | None = None) -> Best:
        """Neither a known value nor the source itself. `totals` is filled with the log-sum-exp of all such scores."""
        best, values = np.empty((len(sources), count), np.int32), np.empty((len(sources), count), np.float32)
        answers, ones = np.append(self._answers, np.int32(-1)), np.ones(len(self._answers), np.float32)
        for block in blocks(len(sources), block_height(len(ones)) // 2 + 96):
            scores = self._score(sources[block])
            scores += self._bias
            rows, known = self._known.known(sources[block], self._relation)
            rows, known = np.append(rows, np.arange(len(scores))), np.append(known, sources[block])
            columns = np.searchsorted(self._answers, known)
            listed = answers[columns] == known
            scores[rows[listed], columns[listed]] = -np.inf
            best[block], values[block] = top_columns(scores, count)
            if totals is not None:
                top = np.maximum(values[block, :1], -100)
                scores -= top
                totals[block] = top[:, 0] + np.log(np.maximum(np.exp(scores, out=scores) @ ones, 1))
        return answers[best], values


def merged(*parts: Best) -> Best:
    """The best of several searches, as many as the first has."""
    answers, values = (np.hstack(column) for column in zip(*parts, strict=True))
    columns, values = top_columns(values, parts[0][0].shape[1])
    return np.where(columns < 0, -1, np.take_along_axis(answers, columns, axis=1)), values


def nearest(
    embeddings: Embeddings, known: Adjacency, relation: int, sources: Ints, answers: Ints, bias: Floats, count: int
) -> Best:
    """As `Scan.best`, for any number of answers. Where they and the sources are many, a few of the best are missed."""
    search = by_index if len(answers) >= _LEAST_ANSWERS and len(sources) >= _LEAST_SOURCES else by_scan
    return search(embeddings, known, relation, sources, answers, bias, count)


def by_scan(
    embeddings: Embeddings, known: Adjacency, relation: int, sources: Ints, answers: Ints, bias: Floats, count: int
) -> Best:
    best: Best = np.full((len(sources), count), -1, np.int32), np.full((len(sources), count), -np.inf, np.float32)
    for tile in blocks(len(answers), _TILE):
        best = merged(best, Scan(embeddings, known, relation, answers[tile], bias[tile]).best(sources, count))
    return best


def by_index(
    embeddings: Embeddings, known: Adjacency, relation: int, sources: Ints, answers: Ints, bias: Floats, count: int
) -> Best:
    """The index only makes a shortlist. Its members are then scored exactly."""
    lists = int(np.clip(_LISTS_IN_ALL // len(known.values), *_LISTS))
    index, found = _Index(embeddings, relation, answers, bias, lists), []
    for block in blocks(len(sources), 4096):
        columns = index.search(sources[block], count + min(lists - 16, 32))
        listed, rows = answers[columns], np.indices(columns.shape)[0]
        asked = sources[block][rows]
        values = embeddings.score(np.column_stack([asked.ravel(), np.full(asked.size, relation), listed.ravel()]))
        values = values.reshape(columns.shape) + bias[columns]
        owners, own = known.known(sources[block], relation)
        old = contains(owners * known.n_entities + own, rows * known.n_entities + listed)
        values[old | (listed == asked) | (columns < 0)] = -np.inf
        chosen, values = top_columns(values, count)
        found.append((np.where(chosen < 0, -1, np.take_along_axis(listed, chosen, axis=1)), values))
    best, values = (np.concatenate(column) for column in zip(*found, strict=True))
    return best, values


class _Index:
    """Faiss's inverted file with 4-bit codes, by inner product. The bias is one more coordinate."""

    def __init__(self, embeddings: Embeddings, relation: int, answers: Ints, bias: Floats, lists: int) -> None:
        import faiss  # only large graphs need it

        faiss.omp_set_num_threads(1)  # for this thread: the work is already spread
        self._embeddings, self._relation = embeddings, relation
        sample = np.random.default_rng(0).permutation(len(answers))[: 32 * int(len(answers) ** 0.5)]
        vectors, offsets = self._answers(answers[sample], bias[sample])
        # At the spread of the other coordinates, the bias neither rules the clusters nor is lost in the codes.
        centre, self._scale = offsets.mean(), 2 * vectors.std() / (offsets.std() + 1e-3) + 1e-12
        width = vectors.shape[1] + 2
        index: Any = faiss.index_factory(
            width, f"IVF{len(sample) // 32},PQ{width // 2}x4fs", faiss.METRIC_INNER_PRODUCT
        )
        index.nprobe = lists
        for clustering in (index.cp, index.pq.cp):
            clustering.niter, clustering.min_points_per_centroid, clustering.max_points_per_centroid = 5, 1, 64
        index.train(_widened(vectors, (offsets - centre) * self._scale))
        for tile in blocks(len(answers), 4 * _TILE):
            vectors, offsets = self._answers(answers[tile], bias[tile])
            index.add(_widened(vectors, (offsets - centre) * self._scale))
        self._index = index

    def _answers(self, answers: Ints, bias: Floats) -> tuple[Floats, Floats]:
        vectors = self._embeddings.as_answers(answers, self._relation)
        if self._embeddings.comparator == DOT:
            return vectors, bias
        # Distances are searched as L2 is: the nearest b to a has the largest ab - |b|²/2.
        return vectors, bias - np.einsum("ij,ij->i", vectors, vectors) / 2

    def search(self, sources: Ints, count: int) -> Ints:
        vectors = self._embeddings.as_sources(sources, self._relation)
        columns: Ints = self._index.search(_widened(vectors, np.full(len(vectors), 1 / self._scale)), count)[1]
        return columns


def _widened(vectors: Floats, extra: Floats) -> Floats:
    """Codes take coordinates in pairs."""
    return np.hstack([vectors, np.column_stack([extra, np.zeros(len(extra))])], dtype=np.float32)
