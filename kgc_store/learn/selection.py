"""Kernels that read blocks of scores and vectors."""

import numpy as np

from kgc_store.arrays import Floats, Ints
from kgc_store.learn.compiled import kernel

_COMPARED = 48


@kernel
def _select(scores: Floats, best: Ints, values: Floats) -> None:
    last = best.shape[1] - 1
    for n in range(len(scores)):
        row, floor = scores[n], values[n, last]
        for start in range(0, len(row), 64):
            part, above = row[start : start + 64], np.int32(0)
            for j in range(len(part)):  # vectorised, and most parts hold nothing
                above = np.int32(above + np.int32(part[j] > floor))
            for j in range(len(part) if above else 0):
                if part[j] > floor:
                    k = last
                    while k > 0 and values[n, k - 1] < part[j]:
                        best[n, k], values[n, k] = best[n, k - 1], values[n, k - 1]
                        k -= 1
                    best[n, k], values[n, k] = start + j, part[j]
                    floor = values[n, last]


def top_columns(scores: Floats, count: int, floor: float = -np.inf) -> tuple[Ints, Floats]:
    """Each row's best scores above `floor` in order, as columns and values; -1 and `floor` where there are fewer."""
    best = np.full((len(scores), count), -1, np.int32)
    values = np.full(best.shape, floor, np.float32)
    _select(scores, best, values)
    return best, values


@kernel
def likeness(
    vectors: Floats, norms: Floats, answers: Ints, starts: Ints, stops: Ints, known: Ints, out: Floats
) -> None:
    """The best, second and mean cosine between each answer and (a sample of) its slot's known values."""
    for n in range(len(answers)):
        x, compared = vectors[answers[n]], 0
        for j in range(starts[n], stops[n], 1 + (stops[n] - starts[n]) // _COMPARED):
            y, cosine = vectors[known[j]], np.float32(0)
            for i in range(len(x)):
                cosine += x[i] * y[i]
            cosine /= norms[answers[n]] * norms[known[j]]
            out[n, 0], out[n, 1] = max(out[n, 0], cosine), max(out[n, 1], min(out[n, 0], cosine))
            out[n, 2] += cosine
            compared += 1
        out[n, 2] /= max(compared, 1)


@kernel
def company(kinds: Ints, sizes: Floats, answers: Ints, starts: Ints, stops: Ints, known: Ints, out: Floats) -> None:
    """Whether a slot has such a value already: the share of its values with the answer's very classes, and how much
    better known than the answer the best known and the least known of them are."""
    for n in range(len(answers)):
        answer, same, most, least, compared = answers[n], 0, np.float32(-99), np.float32(99), 0
        for j in range(starts[n], stops[n], 1 + (stops[n] - starts[n]) // _COMPARED):
            gap = sizes[known[j]] - sizes[answer]
            same, most, least = same + (kinds[known[j]] == kinds[answer]), max(most, gap), min(least, gap)
            compared += 1
        if compared:
            out[n, 0], out[n, 1], out[n, 2] = same / compared, most, least
