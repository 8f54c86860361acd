"""Vectors of entities and predicates, and the score f that they give.

A *relation* is a predicate with a direction: 2p asks for objects, 2p + 1 for subjects. A *query* is a row of
source entity, relation and answer; a fact is two queries.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kgc_store.arrays import Floats, Ints, blocks
from kgc_store.learn import kernels
from kgc_store.learn.models import COMPARATORS, COMPLEX_PRODUCT, DOT, IDENTITY, L1, MODELS, SCALE, TRANSLATE

_LANES = 16
_TILE = 256


def forward(triples: Ints) -> Ints:
    """The queries that ask for these triples' objects."""
    return triples * np.array([1, 2, 1], np.int32)


def reverse(queries: Ints) -> Ints:
    """The same links, asked from their other end."""
    return np.ascontiguousarray(queries[:, ::-1] ^ np.array([0, 1, 0], np.int32))


def both_ways(triples: Ints) -> Ints:
    queries = forward(triples)
    return np.concatenate([queries, reverse(queries)])


def as_triples(queries: Ints) -> Ints:
    return np.where(queries[:, 1:2] & 1, queries[:, ::-1], queries) >> np.array([0, 1, 0], np.int32)


def aligned_zeros(rows: int, width: int) -> Floats:
    """Rows that start on cache lines, so that no SIMD load straddles two."""
    flat = np.zeros(rows * width + _LANES, np.float32)
    start = -flat.ctypes.data % 64 // 4
    return flat[start : start + rows * width].reshape(rows, width)


@dataclass(frozen=True)
class Embeddings:
    model: str
    distance: str
    dim: int
    n_entities: int
    table: Floats
    """(entities + relations, padded width)"""

    @staticmethod
    def random(
        model: str, distance: str, dim: int, n_entities: int, n_predicates: int, rng: np.random.Generator
    ) -> "Embeddings":
        halves = 2 if MODELS[model].operator == COMPLEX_PRODUCT else 1
        table = aligned_zeros(n_entities + 2 * n_predicates, halves * -(-dim // _LANES) * _LANES)
        embeddings = Embeddings(model, distance, dim, n_entities, table)
        for block in blocks(len(table), 65_536):
            values = rng.standard_normal((block.stop - block.start, halves * dim), np.float32)
            scale = 1e3 if MODELS[model].softmax else np.linalg.norm(values, axis=1, keepdims=True)
            table[block, embeddings.columns] = values / scale
        return embeddings

    @property
    def operator(self) -> int:
        return MODELS[self.model].operator

    @property
    def comparator(self) -> int:
        return COMPARATORS[self.distance]

    @property
    def entities(self) -> Floats:
        return self.table[: self.n_entities]

    @property
    def columns(self) -> Ints:
        """The columns of the table that are not padding."""
        starts = [0, self.table.shape[1] // 2] if self.operator == COMPLEX_PRODUCT else [0]
        return np.concatenate([start + np.arange(self.dim) for start in starts])

    def operated(self, entities: Ints, relations: Ints, operator: int) -> Floats:
        out = np.empty((len(entities), self.table.shape[1]), np.float32)
        rows = (self.n_entities + relations).astype(np.int32)
        kernels.operate_rows(operator, self.table, entities.astype(np.int32), rows, out)
        return out

    def _operators(self, direction: int) -> tuple[int, int]:
        """What is applied to a query's source, with its relation's row, and to its answer, with the inverse's."""
        if MODELS[self.model].both_sides:
            return self.operator, self.operator
        return (IDENTITY, self.operator) if direction and not MODELS[self.model].softmax else (self.operator, IDENTITY)

    def as_sources(self, entities: Ints, relation: int) -> Floats:
        """f is the comparator of such a vector with one of `as_answers`."""
        return self.operated(entities, np.full(len(entities), relation), self._operators(relation & 1)[0])

    def as_answers(self, entities: Ints, relation: int) -> Floats:
        return self.operated(entities, np.full(len(entities), relation ^ 1), self._operators(relation & 1)[1])

    def score(self, queries: Ints) -> Floats:
        """f of each query. Only a model with inverse predicates scores a fact's two queries differently."""
        if not MODELS[self.model].softmax:
            queries = forward(as_triples(queries))
        on_source, on_answer = self._operators(0)
        scores = np.empty(len(queries), np.float32)
        for block in blocks(len(queries), 1024):
            sources, relations, answers = queries[block].T
            a, b = self.operated(sources, relations, on_source), self.operated(answers, relations ^ 1, on_answer)
            kernels.compare_rows(self.comparator, a, b, scores[block])
        return scores

    def against(self, answers: Ints | None = None) -> Callable[[int], Callable[[Ints], Floats]]:
        """`against(answers)(relation)(sources)` is the matrix of f. Each call prepares what the next ones share.

        By default the answers are all entities.
        """
        plain = _Targets(self.comparator, self.entities if answers is None else self.table[answers])
        answers = np.arange(self.n_entities) if answers is None else answers

        def by_relation(relation: int) -> Callable[[Ints], Floats]:
            on_answer = self._operators(relation & 1)[1]
            # Where the answers' operator can move to the source, their vectors serve every relation as they are.
            moves = on_answer == (SCALE if self.comparator == DOT else TRANSLATE)
            targets = plain
            if on_answer != IDENTITY and not moves:
                targets = _Targets(self.comparator, self.as_answers(answers, relation))

            def by_sources(sources: Ints) -> Floats:
                queries = self.as_sources(sources, relation)
                if moves:
                    row = self.table[self.n_entities + (relation ^ 1)]
                    queries = queries * row if on_answer == SCALE else queries - row
                return targets.compare(queries)

            return by_sources

        return by_relation


class _Targets:
    """Vectors laid out to be compared with many queries at once."""

    def __init__(self, comparator: int, vectors: Floats) -> None:
        self.comparator, self.count, self.vectors = comparator, len(vectors), vectors
        if comparator == L1:
            tiles, width = -(-len(vectors) // _TILE), vectors.shape[1]
            padded = np.pad(vectors, ((0, -len(vectors) % _TILE), (0, 0)))
            self.vectors = aligned_zeros(tiles * width, _TILE).reshape(tiles, width, _TILE)
            self.vectors[:] = padded.reshape(tiles, _TILE, width).transpose(0, 2, 1)
        elif comparator != DOT:
            self.squares = np.einsum("ij,ij->i", vectors, vectors)

    def compare(self, queries: Floats) -> Floats:
        if self.comparator == L1:
            scores: Floats = np.empty((len(queries), self.count), np.float32)
            kernels.manhattan_block(queries, self.vectors, scores)
            return scores
        scores = queries @ self.vectors.T
        if self.comparator != DOT:  # |a - b|² = |a|² + |b|² - 2ab
            scores *= -2
            scores += self.squares
            scores += np.einsum("ij,ij->i", queries, queries)[:, None]
            np.negative(np.sqrt(np.maximum(scores, 0, out=scores), out=scores), out=scores)
        return scores
