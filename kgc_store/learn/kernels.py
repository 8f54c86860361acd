"""Operators and comparators, each with one forward and one backward definition, and the loops built on them.

All vectors are rows of one table: the entities, then two rows for each predicate. Rows are padded with
zeros to a whole number of SIMD registers, and no gradient ever reaches the padding.
"""

import numpy as np

from kgc_store.arrays import Bools, Floats, Ints
from kgc_store.learn.compiled import inlined, kernel, prefetch
from kgc_store.learn.models import COMPLEX_PRODUCT, DOT, IDENTITY, L1, L2, SCALE, TRANSLATE

MARGIN = np.float32(1)
_ZERO, _ONE, _TINY = np.float32(0), np.float32(1), np.float32(1e-12)


@inlined
def operate(operator: int, x: Floats, r: Floats, out: Floats) -> Floats:
    """operator(x, r), in `out` unless it is x itself. Complex vectors hold their real half first."""
    if operator == IDENTITY:
        return x
    if operator == TRANSLATE:
        for i in range(len(x)):
            out[i] = x[i] + r[i]
    elif operator == SCALE:
        for i in range(len(x)):
            out[i] = x[i] * r[i]
    elif operator == COMPLEX_PRODUCT:
        half = np.uint64(len(x) // 2)
        for i in range(half):
            real, imaginary = x[i] * r[i] - x[half + i] * r[half + i], x[i] * r[half + i] + x[half + i] * r[i]
            out[i], out[half + i] = real, imaginary
    return out


@inlined
def operate_backward(operator: int, x: Floats, r: Floats, gradient: Floats, by_r: Floats) -> None:
    """Turn the output's `gradient` into that of x, in place, and add that of r to `by_r`."""
    if operator == TRANSLATE:
        for i in range(len(x)):
            by_r[i] += gradient[i]
    elif operator == SCALE:
        for i in range(len(x)):
            by_r[i] += gradient[i] * x[i]
            gradient[i] *= r[i]
    elif operator == COMPLEX_PRODUCT:
        half = np.uint64(len(x) // 2)
        for i in range(half):
            real, imaginary = gradient[i], gradient[half + i]
            by_r[i] += real * x[i] + imaginary * x[half + i]
            by_r[half + i] += imaginary * x[i] - real * x[half + i]
        for i in range(half):
            real, imaginary = gradient[i], gradient[half + i]
            gradient[i] = real * r[i] + imaginary * r[half + i]
            gradient[half + i] = imaginary * r[i] - real * r[half + i]


@inlined
def compare(comparator: int, a: Floats, b: Floats) -> np.float32:
    """-δ(a, b)."""
    total = _ZERO
    if comparator == L1:
        for i in range(len(a)):
            total += abs(a[i] - b[i])
        return -total
    if comparator == L2:
        for i in range(len(a)):
            total += (a[i] - b[i]) * (a[i] - b[i])
        return -np.float32(np.sqrt(total))
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inlined
def compare_backward(
    comparator: int, a: Floats, b: Floats, score: np.float32, weight: np.float32, by_a: Floats, by_b: Floats
) -> None:
    """Add `weight` times the gradients of `score`, which is compare(a, b)."""
    if comparator == L1:
        for i in range(len(a)):
            slope = (weight if a[i] > b[i] else _ZERO) - (weight if a[i] < b[i] else _ZERO)
            by_a[i] -= slope
            by_b[i] += slope
    elif comparator == L2:
        weight /= _TINY - score
        for i in range(len(a)):
            slope = weight * (a[i] - b[i])
            by_a[i] -= slope
            by_b[i] += slope
    else:
        for i in range(len(a)):
            by_a[i] += weight * b[i]
            by_b[i] += weight * a[i]


@inlined
def _clear(x: Floats) -> None:
    for i in range(len(x)):
        x[i] = 0


@inlined
def _adagrad(x: Floats, squares: Floats, gradient: Floats, rate: np.float32) -> None:
    for i in range(len(x)):
        square = squares[i] + gradient[i] * gradient[i]
        squares[i] = square
        x[i] -= rate * gradient[i] / np.sqrt(square + _TINY)


@inlined
def _fetch(table: Floats, row: int) -> None:
    for column in range(0, table.shape[1], 16):
        prefetch(table, row, column)


@kernel
def operate_rows(operator: int, table: Floats, entities: Ints, relations: Ints, out: Floats) -> None:
    """out[i] = operator(table[entities[i]], table[relations[i]])."""
    for i in range(len(entities)):
        x, row = table[entities[i]], out[i]
        if operator == IDENTITY:
            for j in range(len(x)):
                row[j] = x[j]
        else:
            operate(operator, x, table[relations[i]], row)


@kernel
def compare_rows(comparator: int, a: Floats, b: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = compare(comparator, a[i], b[i])


@kernel
def manhattan_block(queries: Floats, tiles: Floats, out: Floats) -> None:
    """The L1 comparator as a matrix product would run it. `tiles` is (tile, coordinate, target), to stay in cache."""
    size = tiles.shape[2]
    for t in range(len(tiles)):
        tile = tiles[t]
        for q in range(len(queries)):
            query, row = queries[q], out[q, t * size : (t + 1) * size]
            _clear(row)
            for eighth in range(len(query) // 8):
                part, columns = query[8 * eighth :], tile[8 * eighth :]
                for j in range(len(row)):
                    total = _ZERO
                    for k in range(8):
                        total += abs(part[k] - columns[k, j])
                    row[j] -= total


# The paper's margin loss. A sample names six rows: s, o, corrupted s, corrupted o, and the predicate's two.


@inlined
def _margin_forward(
    operator: int, both_sides: bool, comparator: int, table: Floats, rows: Ints, work: Floats
) -> tuple[Floats, Floats, Floats, Floats, np.float32, np.float32, np.float32]:
    second = operator if both_sides else IDENTITY
    s = operate(operator, table[rows[0]], table[rows[4]], work[0])
    o = operate(second, table[rows[1]], table[rows[5]], work[1])
    wrong_s = operate(operator, table[rows[2]], table[rows[4]], work[2])
    wrong_o = operate(second, table[rows[3]], table[rows[5]], work[3])
    true = compare(comparator, s, o)
    return s, o, wrong_s, wrong_o, true, compare(comparator, wrong_s, o), compare(comparator, s, wrong_o)


@kernel
def margin_steps(
    model: tuple[int, bool, int],
    table: Floats,
    squares: Floats,
    samples: Ints,
    excess: Ints,
    weights: Floats,
    weight_squares: Floats,
    free: Bools,
    rate: np.float32,
    work: Floats,
    gradients: Floats,
) -> float:
    """One AdaGrad step on Eq. 5 for each sample, and the summed loss. `gradients` keeps the last step's.

    excess[n] is g and h of the corrupted triples less those of the true one; it is empty when λ plays no part.
    `weights` is λ, flat like the predicates' rows, and changes where `free`.
    """
    operator, both_sides, comparator = model
    first_relation = len(table) - len(weights)
    total = 0.0
    for n in range(len(samples)):
        if n + 2 < len(samples):
            for slot in range(4):
                _fetch(table, samples[n + 2, slot])
        rows = samples[n]
        s, o, wrong_s, wrong_o, true, by_s, by_o = _margin_forward(operator, both_sides, comparator, table, rows, work)
        loss_s, loss_o = MARGIN - true + by_s, MARGIN - true + by_o
        if len(excess):
            loss_s -= weights[rows[4] - first_relation] * np.float32(excess[n, 0])
            loss_o -= weights[rows[5] - first_relation] * np.float32(excess[n, 1])
        if loss_s <= 0 and loss_o <= 0:
            continue
        total += float(max(loss_s, _ZERO) + max(loss_o, _ZERO))
        active = (True, True, loss_s > 0, loss_o > 0, operator != IDENTITY, both_sides)
        for slot in range(6):
            if active[slot]:
                _fetch(squares, rows[slot])
                _clear(gradients[slot])
        pull = -np.float32(active[2]) - np.float32(active[3])
        compare_backward(comparator, s, o, true, pull, gradients[0], gradients[1])
        if loss_s > 0:
            compare_backward(comparator, wrong_s, o, by_s, _ONE, gradients[2], gradients[1])
        if loss_o > 0:
            compare_backward(comparator, s, wrong_o, by_o, _ONE, gradients[0], gradients[3])
        for slot in range(4):
            side = 4 + slot % 2
            if active[slot] and active[side]:
                operate_backward(operator, table[rows[slot]], table[rows[side]], gradients[slot], gradients[side])
        for slot in range(6):
            if active[slot]:
                x = table[rows[slot]]
                _adagrad(x, squares[rows[slot]], gradients[slot], rate)
                if slot < 4:
                    scale = _ONE / np.sqrt(compare(DOT, x, x) + _TINY)
                    for i in range(len(x)):
                        x[i] *= scale
        for side in range(2 if len(excess) else 0):
            at = rows[4 + side] - first_relation
            if active[2 + side] and excess[n, side] != 0 and free[at]:
                weight_squares[at] += 1
                weights[at] = max(_ZERO, weights[at] + rate * excess[n, side] / np.sqrt(weight_squares[at]))
    return total


@kernel
def draw_samples(facts: Ints, order: Ints, noise: Ints, n_entities: int, samples: Ints) -> None:
    """Corrupt each fact's subject and object, with 32 random bits each. No entity stands in for itself."""
    for n in range(len(order)):
        if n + 16 < len(order):
            prefetch(facts, order[n + 16], 0)
        fact = facts[order[n]]
        for side in range(2):
            entity = fact[2 * side]
            other = ((noise[2 * n + side] & 0xFFFFFFFF) * (n_entities - 1)) >> 32
            samples[n, side] = entity
            samples[n, 2 + side] = other + (other >= entity)
            samples[n, 4 + side] = n_entities + 2 * fact[1] + side


# The softmax loss, between its matrix products.


@kernel
def shift_logits(logits: Floats, true: Floats, answers: Ints, negatives: Ints, correction: Floats) -> None:
    """Correct for how negatives were drawn, mask those that are the answer, and move each row's maximum to 0."""
    for n in range(len(logits)):
        row, answer, top = logits[n], answers[n], np.int32(0)
        for j in range(len(row)):
            value = np.float32(-80) if negatives[j] == answer else row[j] - correction[j] - true[n]
            row[j] = value
            top = max(top, np.int32(value))  # an integer maximum vectorises, and is near enough
        for j in range(len(row)):
            row[j] = max(row[j] - np.float32(top), np.float32(-30))  # smaller terms would become slow denormals
        true[n] = -np.float32(top)


@kernel
def normalise_logits(powers: Floats, true: Floats) -> float:
    """From exponentials to the gradients of the cross entropy, in place. Returns the summed loss."""
    loss = 0.0
    for n in range(len(powers)):
        row, rest = powers[n], _ZERO
        for j in range(len(row)):
            rest += row[j]
        total = rest + np.exp(true[n])
        loss += np.log(total) - true[n]
        for j in range(len(row)):
            row[j] /= total
        true[n] = -rest / total
    return loss


@inlined
def _n3_backward(x: Floats, weight: np.float32, gradient: Floats) -> None:
    """Add the gradient of weight · Σ|x_i|³, over complex moduli (Lacroix et al. 2018)."""
    half = np.uint64(len(x) // 2)
    for i in range(half):
        slope = np.float32(3) * weight * np.sqrt(x[i] * x[i] + x[half + i] * x[half + i])
        gradient[i] += slope * x[i]
        gradient[half + i] += slope * x[half + i]


@kernel
def softmax_backward(
    operator: int, table: Floats, rows: Ints, queries: Floats, true: Floats, n3: np.float32, gradients: Floats
) -> None:
    """Complete the gradients of the sources, relations and answers, which `rows` and `gradients` list in that order.

    On entry the sources' part holds what the negatives contribute to the gradients of `queries`.
    """
    count = len(queries)
    for n in range(count):
        source, relation, answer = table[rows[n]], table[rows[count + n]], table[rows[2 * count + n]]
        by_source, by_relation, by_answer = gradients[n], gradients[count + n], gradients[2 * count + n]
        _clear(by_relation)
        _clear(by_answer)
        compare_backward(DOT, queries[n], answer, _ZERO, true[n], by_source, by_answer)
        operate_backward(operator, source, relation, by_source, by_relation)
        _n3_backward(source, n3, by_source)
        _n3_backward(relation, n3, by_relation)
        _n3_backward(answer, n3, by_answer)


@kernel
def apply_gradients(
    table: Floats, squares: Floats, rows: Ints, gradients: Floats, rate: np.float32, part: int, parts: int, first: Ints
) -> None:
    """Sum the gradients of each row of this thread's part, and step. `first` is scratch, -1 before and after."""
    for n in range(len(rows)):
        row = rows[n]
        if row % parts == part:
            if first[row] < 0:
                first[row] = n
            else:
                total, gradient = gradients[first[row]], gradients[n]
                for i in range(len(total)):
                    total[i] += gradient[i]
    for n in range(len(rows)):
        if n + 4 < len(rows) and rows[n + 4] % parts == part:
            _fetch(squares, rows[n + 4])
        row = rows[n]
        if row % parts == part and first[row] == n:
            _adagrad(table[row], squares[row], gradients[n], rate)
            first[row] = -1
