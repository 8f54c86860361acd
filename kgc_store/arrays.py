"""Array types, and the sorted-set operations that every stage uses on them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgc_store.errors import InputError

Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
Sparse = Any
"""A boolean `scipy.sparse.csr_array`."""
CACHED = 65_536
"""So many rows stay in the processor's cache."""


def blocks(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def pack(rows: Ints, sizes: Sequence[int]) -> Ints:
    """One int64 key for each row, in the rows' lexical order. Column i holds values below `sizes[i]`."""
    if math.prod(sizes) >= 2**63:
        raise InputError("the graph has too many entities and predicates to index; name fewer graphs with --graph")
    keys = rows[:, 0].astype(np.int64)
    for column in range(1, len(sizes)):
        keys *= sizes[column]
        keys += rows[:, column]
    return keys


def unpack(keys: Ints, sizes: Sequence[int]) -> Ints:
    """The int32 rows that `pack` made these keys from."""
    rows = np.empty((len(keys), len(sizes)), np.int32)
    for block in blocks(len(keys), CACHED):
        rest, own = keys[block], rows[block]
        for column in range(len(sizes) - 1, 0, -1):
            higher = rest // sizes[column]  # unlike divmod, this is vectorised
            rest, own[:, column] = higher, rest - higher * sizes[column]
        own[:, 0] = rest
    return rows


def run_starts(keys: Ints) -> Bools:
    """Which of the sorted keys differ from the one before."""
    first = np.ones(len(keys), np.bool_)
    first[1:] = keys[1:] != keys[:-1]
    return first


def distinct(keys: Ints) -> Ints:
    """Sorted, without repeats. Several times faster than `np.unique`, which hashes."""
    keys = np.sort(keys, axis=None)
    return keys[run_starts(keys)]


def distinct_rows(rows: Ints) -> Ints:
    """Rows of non-negative integers, sorted, without repeats, as int32."""
    sizes = [int(column.max(initial=0)) + 1 for column in rows.T]
    return unpack(distinct(pack(rows, sizes)), sizes)


def contains(sorted_keys: Ints, keys: Ints) -> Bools:
    """Which of `keys` are among `sorted_keys`."""
    if not len(sorted_keys):
        return np.zeros(keys.shape, np.bool_)
    found: Bools = sorted_keys.take(np.searchsorted(sorted_keys, keys), mode="clip") == keys
    return found


def spans(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """Every position of the ranges [start, start + length), as (index of the range, position)."""
    owner = np.repeat(np.arange(len(starts)), lengths)
    return owner, np.arange(len(owner)) + (starts - (np.cumsum(lengths) - lengths))[owner]


def flagged(size: int, *ids: Ints) -> Bools:
    """A mask that is true at the given ids."""
    mask = np.zeros(size, np.bool_)
    for some in ids:
        mask[some] = True
    return mask


def relation(rows: Ints, columns: Ints, shape: tuple[int, int]) -> Sparse:
    """The boolean matrix that holds these pairs, with sorted indices."""
    return csr_array((np.ones(len(rows), np.bool_), (rows.astype(np.int32), columns.astype(np.int32))), shape=shape)


def related(matrix: Sparse, rows: Ints) -> tuple[Ints, Ints]:
    """The entries of the given rows, as (index into `rows`, column)."""
    starts = matrix.indptr[rows]
    owner, at = spans(starts, matrix.indptr[rows + 1] - starts)
    return owner, matrix.indices[at]


def relates(matrix: Sparse, rows: Ints, columns: Ints) -> Bools:
    """Which (row, column) pairs the matrix holds."""
    return np.asarray(matrix[rows, columns], np.bool_) if len(rows) else np.zeros(0, np.bool_)
