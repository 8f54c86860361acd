"""Kernels that follow paths through the graph, to find, weigh and apply path rules.

A body is three relations, padded with -1. Paths visit no entity twice, so a fact never supports itself, and what is
measured on known facts carries over to missing ones. Paths do not fan out through hubs: that bounds the work for an
entity, and such paths say little.
"""

from typing import NamedTuple

import numpy as np

from kgc_store.arrays import Floats, Ints
from kgc_store.learn.adjacency import Adjacency
from kgc_store.learn.compiled import index, inlined, kernel, wide

HUB = 256
MOST_BODIES = 100
_FRONTIER = 256
_REACH = 1 << 16
_PATHS, _CHANCE, _UNEXPLAINED, _LOCAL = range(4)
INPUTS = 5
EVIDENCE = (
    *("logit", "share", "total", "best", "second", "one step", "two steps", "three steps", "any", "walk", "paths"),
    *("unexplained", "local", "by unexplained", "by local"),
)
Links = tuple[Ints, Ints, Ints, Ints]


def links_of(adjacency: Adjacency) -> Links:
    return adjacency.entity_start, adjacency.slot_relation, adjacency.slot_start, adjacency.values


class Reach(NamedTuple):
    """One thread's scratch. Entry i says that `rule[i]` leads to `entity[i]`."""

    rule: Ints
    entity: Ints
    amounts: Floats
    """The number of paths; the chance that a random walk takes one; the same for last steps from an entity that leads
    to no other known value, and so is unexplained; and the best share of a last step's other ends that are known."""
    ends: Ints
    """The distinct entities reached."""
    at: Ints
    """By entity: its entry for the current step (0), its place in `ends` (1), whether it is a known value (2),
    and the number of the latest first step that reached it (3)."""
    logit: Floats
    levels: Ints
    """Where the entries of each step of the current body start and stop; then the number of first steps so far, and
    where the values that are marked as known start and stop."""
    work: Ints
    """By rule: the links and slots read for it so far."""
    slots: Ints
    """For the current step: an entry, and where its values start and stop."""

    @staticmethod
    def over(adjacency: Adjacency) -> "Reach":
        size = _REACH + 3 * HUB * _FRONTIER
        rule, entity, ends = np.empty((3, size), np.int32)
        amounts, logit = np.empty((size, 4), np.float32), np.empty(size, np.float32)
        at, levels = np.zeros((4, adjacency.n_entities), np.int32), np.zeros((6, 2), np.int64)
        work, slots = np.zeros(MOST_BODIES, np.int64), np.empty((_FRONTIER + 1, 3), np.int32)
        return Reach(rule, entity, amounts, ends, at, logit, levels, work, slots)


@inlined
def _search(values: Ints, low: int, high: int, wanted: int) -> int:
    """The position of `wanted` in values[low:high], or -1."""
    size = high - low
    if size == 0:
        return -1
    while size > 1:
        half = size >> 1
        low += half * (values[index(low + half)] <= wanted)
        size -= half
    return low if values[index(low)] == wanted else -1


@inlined
def _span(links: Links, entity: int, relation: int) -> tuple[int, int]:
    slot = _search(links[1], wide(links[0][index(entity)]), wide(links[0][index(entity + 1)]), relation)
    return (0, 0) if slot < 0 else (wide(links[2][index(slot)]), wide(links[2][index(slot + 1)]))


@inlined
def _open(links: Links, relation: int, start: int, stop: int, reach: Reach) -> tuple[int, int]:
    """List in `reach.slots` the entries of a frontier that can take a step. Returns how many, and the work done.

    The look-ups wait for memory. In a loop of their own they overlap.
    """
    count, work, slots = 0, 0, reach.slots
    for i in range(start, stop, 1 + (stop - start) // _FRONTIER):
        low, high = _span(links, reach.entity[index(i)], relation)
        slots[index(count), 0], slots[index(count), 1], slots[index(count), 2] = i, low, high
        usable = (high > low) & (high - low <= HUB)
        count += usable
        work += 2 + usable * (high - low)
    return count, work


@kernel
def _advance(links: Links, source: int, body: Ints, step: int, end: int, reach: Reach) -> tuple[int, int]:
    """Take a body's next step, and append what it reaches at `end`. Returns the new end, and the work done."""
    count, work = _open(links, body[step], reach.levels[step, 0], reach.levels[step, 1], reach)
    values, at, known, entity, amounts, first = links[3], reach.at[0], reach.at[2], reach.entity, reach.amounts, end
    near, far = _span(links, source, body[0]) if step == 2 and count else (0, 0)
    visited, visit = reach.at[3], reach.levels[4, 0] if step == 2 else -1
    for n in range(count):
        i, low, high = index(reach.slots[n, 0]), index(reach.slots[n, 1]), index(reach.slots[n, 2])
        here, hits, each = entity[i], 0, np.float32(1) / np.float32(high - low)
        paths_here, chance_here = amounts[i, _PATHS], amounts[i, _CHANCE]
        for j in range(low, high):
            hits += known[index(values[j])]
        for j in range(low, high):
            there, paths, chance = values[j], paths_here, chance_here
            if there == here or there == source:  # noqa: SIM109 (numba wants a tuple of one type)
                continue
            if visited[index(there)] == visit:
                back, forth = _span(links, there, body[1])
                if forth - back <= HUB and _search(values, back, forth, here) >= 0:  # one path has been there before
                    paths, chance = paths - np.float32(1), chance - np.float32(1 / ((far - near) * (forth - back)))
                    if paths < 1:
                        continue
            # Whether an entity is new is a coin toss, so the next entry is prepared either way, with no branch.
            to = wide(at[index(there)])
            new = (to < first) | (to >= end) | (entity[index(to)] != there)
            entity[index(end)], reach.rule[index(end)] = there, -1
            for k in range(4):
                amounts[index(end), k] = 0
            to += new * (end - to)
            at[index(there)], row, others = to, amounts[index(to)], hits - known[index(there)]
            end += new
            row[_PATHS] += paths
            row[_CHANCE] += max(chance, np.float32(0)) * each
            row[_UNEXPLAINED] += each * np.float32(others == 0)
            row[_LOCAL] = max(row[_LOCAL], np.float32(others) * each)
    if step == 0:
        reach.levels[4, 0] = reach.levels[4, 0] % 0x7FFFFFFF + 1
        for i in range(first, end):
            reach.at[3, entity[i]] = reach.levels[4, 0]
    return end, work


@kernel
def _walk(links: Links, source: int, relation: int, bodies: Ints, reach: Reach) -> tuple[int, int]:
    """Follow every body. Returns the number of entries and of ends. Entries of steps on the way have rule -1."""
    reach.entity[0], reach.amounts[0, _PATHS], reach.amounts[0, _CHANCE], reach.rule[0] = source, 1, 1, -1
    end, levels = wide(1), reach.levels
    for j in range(levels[5, 0], levels[5, 1]):
        reach.at[2, links[3][j]] = 0
    levels[5, 0], levels[5, 1] = _span(links, source, relation)
    for j in range(levels[5, 0], levels[5, 1]):
        reach.at[2, links[3][j]] = 1
    levels[0, 0], levels[0, 1] = 0, 1
    for rule in range(len(bodies)):
        if end > _REACH:
            break
        # Sorted bodies share their first steps with the one before, and a body comes before those that extend it.
        body, shared, last = bodies[rule], rule > 0, end
        for step in range(3):
            shared = shared and bodies[rule - 1, step] == body[step]
            if body[step] >= 0 and not shared:
                last = end
                end, work = _advance(links, source, body, step, end, reach)
                reach.work[rule] += work
                levels[step + 1, 0], levels[step + 1, 1] = last, end
        for i in range(last, end):
            reach.rule[i] = rule
    ends, place = 0, reach.at[1]
    for i in range(end):
        if reach.rule[i] >= 0:
            there = reach.entity[i]
            to = wide(place[index(there)])
            new = (to >= ends) | (reach.ends[index(to)] != there)
            place[index(there)], reach.ends[index(ends)] = to + new * (ends - to), there
            ends += new
    return end, ends


@inlined
def _place(reach: Reach, i: int) -> int:
    """Of an entry's entity, in `ends`."""
    return index(reach.at[1, index(reach.entity[i])])


@inlined
def _inputs(reach: Reach, i: int) -> tuple[np.float32, ...]:
    """What a rule's weights multiply."""
    one, row = np.float32(1), reach.amounts[index(i)]
    paths, unexplained = np.sqrt(row[_PATHS]) - one, np.sqrt(min(row[_UNEXPLAINED], np.float32(2)))
    return one, paths, np.sqrt(row[_CHANCE]), unexplained, row[_LOCAL]


@kernel
def _weigh(reach: Reach, end: int, ends: int, weights: Floats) -> None:
    """The log odds of each end. The last row of `weights` holds the bias."""
    for i in range(ends):
        reach.logit[i] = weights[-1, 0]
    for i in range(end):
        rule = reach.rule[i]
        if rule >= 0:
            x, total = _inputs(reach, i), np.float32(0)
            for k in range(INPUTS):
                total += weights[index(rule), k] * x[k]
            reach.logit[_place(reach, i)] += total


@kernel
def price(links: Links, sources: Ints, relation: int, bodies: Ints, reach: Reach, costs: Floats) -> None:
    """Add up the work that each body takes. A walk has room for few costly bodies, so they go a few at a time."""
    for rule in range(len(reach.work)):
        reach.work[rule] = 0
    for start in range(0, len(bodies), 16):
        for source in sources:
            _walk(links, source, relation, bodies[start : start + 16], reach)
        for rule in range(start, min(start + 16, len(bodies))):
            costs[rule], reach.work[rule - start] = reach.work[rule - start], 0


@kernel
def fit(
    links: Links, sources: Ints, relation: int, bodies: Ints, reach: Reach, counts: Ints, state: Floats, rate: float
) -> None:
    """Add to counts[rule] how many links it predicts that are facts, and how many in all.

    On the way, fit a logistic regression by AdaGrad. `state` holds its weights, squared gradients and scratch.
    """
    weights, squares, slopes = state[0], state[1], state[2]
    for source in sources:
        end, ends = _walk(links, source, relation, bodies, reach)
        _weigh(reach, end, ends, weights)
        for i in range(ends):
            reach.logit[i] = np.float32(1) / (np.float32(1) + np.exp(-reach.logit[i])) - reach.at[2, reach.ends[i]]
            slopes[-1, 0] += reach.logit[i]
        for i in range(end):
            rule = reach.rule[i]
            if rule >= 0:
                error, x = reach.logit[_place(reach, i)], _inputs(reach, i)
                counts[rule, 0] += reach.at[2, reach.entity[i]]
                counts[rule, 1] += 1
                for k in range(INPUTS):
                    slopes[rule, k] += error * x[k]
        for rule in range(len(weights)):
            for k in range(INPUTS):
                squares[rule, k] += slopes[rule, k] * slopes[rule, k]
                weights[rule, k] -= rate * slopes[rule, k] / np.sqrt(squares[rule, k] + np.float32(1))
                slopes[rule, k] = 0


@kernel
def propose(
    links: Links, sources: Ints, relation: int, bodies: Ints, weights: Floats, reach: Reach, best: Ints, logits: Floats
) -> None:
    """Fill each source's row with its likeliest new values, in order. `logits` starts at the least one wanted."""
    for n in range(len(sources)):
        end, ends = _walk(links, sources[n], relation, bodies, reach)
        _weigh(reach, end, ends, weights)
        for i in range(ends):
            if reach.logit[i] > logits[n, -1] and not reach.at[2, reach.ends[i]]:
                k = best.shape[1] - 1
                while k > 0 and logits[n, k - 1] < reach.logit[i]:
                    best[n, k], logits[n, k] = best[n, k - 1], logits[n, k - 1]
                    k -= 1
                best[n, k], logits[n, k] = reach.ends[i], reach.logit[i]


@kernel
def gather(
    links: Links,
    queries: Ints,
    bodies: Ints,
    weights: Floats,
    confidences: Floats,
    reach: Reach,
    row_of: Ints,
    out: Floats,
    rules: Ints,
) -> None:
    """The `EVIDENCE` for distinct queries of one relation, sorted by source, and the two surest rules of each."""
    start = 0
    while start < len(queries):
        source, stop = queries[start, 0], start
        while stop < len(queries) and queries[stop, 0] == source:
            stop += 1
        end, ends = _walk(links, source, queries[start, 1], bodies, reach)
        _weigh(reach, end, ends, weights)
        floor = min(weights[-1, 0], np.float32(0)) - np.float32(2)
        total = np.exp(np.float64(floor))
        for i in range(ends):
            row_of[i] = -1
            if not reach.at[2, reach.ends[i]]:
                total += np.exp(min(reach.logit[i], np.float32(60)))
        for n in range(start, stop):
            place = reach.at[1, queries[n, 2]]
            reached = 0 <= place < ends and reach.ends[place] == queries[n, 2]
            if reached:
                row_of[place] = n
            out[n, 0] = min(reach.logit[place], np.float32(60)) if reached else floor
            out[n, 1], out[n, 2] = out[n, 0] - np.log(total), np.log(total)
        for i in range(end):
            rule = reach.rule[i]
            n = row_of[_place(reach, i)] if rule >= 0 else -1
            if n >= 0:
                confidence, row = confidences[rule], out[n]
                if confidence > row[3]:
                    row[3], row[4], rules[n, 0], rules[n, 1] = confidence, row[3], rule, rules[n, 0]
                elif confidence > row[4]:
                    row[4], rules[n, 1] = confidence, rule
                length = 5 + (bodies[rule, 1] >= 0) + (bodies[rule, 2] >= 0)
                row[length] = max(row[length], confidence)
                row[8] += confidence
                x = _inputs(reach, i)
                row[9] += confidence * reach.amounts[i, _CHANCE]
                row[10] += confidence * reach.amounts[i, _PATHS]
                row[11] += confidence * x[3]
                row[12] = max(row[12], x[4])
                row[13] += weights[rule, 3] * x[3]
                row[14] += weights[rule, 4] * x[4]
        start = stop


@inlined
def _note(code: int, fact: int, chance: float, codes: Ints, tally: Floats) -> None:
    """Count a body in a hash table: its facts, its summed chance, and the last fact that it was seen for."""
    at = ((code * 0x1E3779B97F4A7C15) >> 32) & (len(codes) - 1)
    for _ in range(8):  # a crowded table drops new bodies: frequent ones came early
        if codes[at] in (code, -1):
            codes[at] = code
            tally[at, 0] += tally[at, 2] != fact + 1
            tally[at, 1] += chance
            tally[at, 2] = fact + 1
            return
        at = (at + 1) & (len(codes) - 1)


@kernel
def discover(links: Links, facts: Ints, base: int, reach: Reach, codes: Ints, tally: Floats) -> None:
    """Tally the bodies that lead from each fact's subject to its object, as three digits of this base, each + 1."""
    entity_start, relations, slot_start, values = links
    head, following = reach.at[0], reach.ends
    for fact in range(len(facts)):
        s, o, marks = facts[fact, 0], facts[fact, 2], 0
        for slot in range(entity_start[o], entity_start[o + 1]):  # chain, by entity, the last steps into o
            size = slot_start[slot + 1] - slot_start[slot]
            for j in range(slot_start[slot], slot_start[slot + 1], 1 + size // (4 * HUB)):
                b = values[j]
                if b not in (s, o) and marks < _REACH:
                    low, high = _span(links, b, relations[slot] ^ 1)
                    following[marks] = head[b] if 0 <= head[b] < marks and reach.entity[head[b]] == b else -1
                    reach.entity[marks], reach.rule[marks], head[b] = b, (relations[slot] ^ 1) + 1, marks
                    reach.logit[marks] = 1 / (high - low)
                    marks += 1
        for first in range(entity_start[s], entity_start[s + 1]):
            low, high = wide(slot_start[first]), wide(slot_start[first + 1])
            one = wide(relations[first] + 1) * base * base
            if relations[first] != 2 * facts[fact, 1] and _search(values, low, high, o) >= 0:
                _note(one, fact, 1.0, codes, tally)
            for j in range(low, high, 1 + (high - low) // 32):
                a, chance = values[j], 1 / min(high - low, 32)
                if a in (s, o):
                    continue
                mark = head[a] if 0 <= head[a] < marks and reach.entity[head[a]] == a else -1
                while mark >= 0:
                    _note(one + reach.rule[mark] * base, fact, chance * reach.logit[mark], codes, tally)
                    mark = following[mark]
                for second in range(entity_start[a], entity_start[a + 1]):
                    size = slot_start[second + 1] - slot_start[second]
                    two = one + wide(relations[second] + 1) * base
                    for b in values[slot_start[second] : slot_start[second] + (size if size <= HUB else 0)]:
                        mark = head[b] if 0 <= head[b] < marks and reach.entity[head[b]] == b and b != a else -1
                        while mark >= 0:
                            _note(two + reach.rule[mark], fact, chance / size * reach.logit[mark], codes, tally)
                            mark = following[mark]
