"""Rules with constants: y is a value of one slot ⇐ y is a value of another, such as a class.

There are too many to store, so a slot's rules are counted when it is asked about, from the links of its values.
"""

import numpy as np

from kgc_store.arrays import Floats, Ints
from kgc_store.learn.adjacency import Adjacency
from kgc_store.learn.compiled import inlined, kernel

EVIDENCE = (
    *("best", "second", "class", "same relation", "best partial", "second partial"),
    *("any", "mean", "lift", "cosine", "common neighbours", "direct links", "rival", "same lift"),
)
_LINKS = (96, 512)  # of a hub only a sample is read, and a smaller one in a large graph
_Graph = tuple[Ints, Ints, Ints, Ints, Ints, int]


def _arrays(adjacency: Adjacency) -> _Graph:
    sample = int(np.clip(6e8 // max(len(adjacency.values), 1), *_LINKS))
    return (
        adjacency.first_link,
        adjacency.slot_relation,
        adjacency.slot_start,
        adjacency.values,
        adjacency.mirror,
        sample,
    )


def _zeros(adjacency: Adjacency) -> Ints:
    """Scratch by slot or entity. The kernels leave it zero."""
    return np.zeros((3, max(len(adjacency.slot_key), adjacency.n_entities)), np.int32)


@inlined
def _links(graph: _Graph, entity: int) -> range:
    start, stop = graph[0][entity], graph[0][entity + 1]
    return range(start, stop, 1 + (stop - start) // graph[5])


@kernel
def _count(graph: _Graph, entities: Ints, step: int, counts: Ints) -> None:
    """Add `step` to every slot that holds one of the entities."""
    for entity in entities:
        for j in _links(graph, entity):
            counts[graph[4][j]] += step


@kernel
def _gather(
    graph: _Graph, queries: Ints, spans: Ints, having: Ints, kept: float, scratch: Ints, out: Floats, rules: Ints
) -> None:
    first_link, relations, slot_start, values, mirror, _ = graph
    shared, eligible, neighbour = scratch[0], scratch[1], scratch[2]
    _count(graph, having[1:], 1, eligible)
    typing, start = having[0], 0
    while start < len(queries):
        source, stop, members = queries[start, 0], start, values[spans[start, 0] : spans[start, 1]]
        while stop < len(queries) and queries[stop, 0] == source:
            stop += 1
        _count(graph, members, 1, shared)
        for other in values[first_link[source] : first_link[source + 1]]:
            neighbour[other] += 1
        prior = np.float32((len(members) + 0.5) / len(having))
        for n in range(start, stop):
            row, read = out[n], 0
            for j in _links(graph, queries[n, 2]):
                slot, read = mirror[j], read + 1
                size, support = slot_start[slot + 1] - slot_start[slot], np.float32(kept * shared[slot])
                if neighbour[values[j]] and relations[slot] != typing:
                    row[10] += 1 / np.sqrt(np.float32(first_link[values[j] + 1] - first_link[values[j]]))
                if eligible[slot] > 1:
                    lift = np.log((support + 2 * prior) / (prior * (eligible[slot] + 2)))
                    row[8] += lift
                    row[12] = min(row[12], lift)
                    row[13] += lift if relations[slot] == queries[n, 1] else 0
                if support == 0:
                    continue
                confidence, partial = support / (size + 2), support / (eligible[slot] + 2)
                if confidence > row[0]:
                    row[0], row[1], rules[n, 0], rules[n, 1] = confidence, row[0], slot, shared[slot]
                else:
                    row[1] = max(row[1], confidence)
                if relations[slot] == typing:
                    row[2] = max(row[2], confidence)
                if relations[slot] == queries[n, 1]:
                    row[3] = max(row[3], confidence)
                row[4], row[5] = max(row[4], partial), max(row[5], min(row[4], partial))
                row[6] += confidence * confidence
                row[7] += partial
                row[9] += support / np.sqrt(np.float32(size) * len(members))
            row[13] = np.arcsinh(row[13])
            row[7] /= max(read, 1)
            row[8] /= np.sqrt(read + 1)
            row[9] /= np.sqrt(read + 1)
            row[11] = neighbour[queries[n, 2]]
        _count(graph, members, -1, shared)
        for other in values[first_link[source] : first_link[source + 1]]:
            neighbour[other] = 0
        start = stop
    _count(graph, having[1:], -1, eligible)


def constant_evidence(adjacency: Adjacency, queries: Ints, having: Ints, kept: float) -> tuple[Floats, Ints]:
    """`EVIDENCE` for queries of one relation, sorted by source; and each one's surest rule, as body slot and support.

    `having` lists the entities that are a value of the relation at all: "partial" confidences count only them.
    The adjacency's last relation leads from a class to its instances.
    """
    out = np.zeros((len(queries), len(EVIDENCE)), np.float32)
    rules = np.full((len(queries), 2), -1, np.int32)
    spans = np.column_stack(adjacency.span(queries[:, 0], queries[:, 1]))
    having = np.append(adjacency.n_relations - 1, having).astype(np.int32)
    _gather(_arrays(adjacency), queries, spans, having, kept, adjacency.scratch(_zeros), out, rules)
    return out, rules


@kernel
def _propose(graph: _Graph, spans: Ints, least: float, scratch: Ints, out: Ints, confidences: Floats) -> int:
    _, _, slot_start, values, mirror, _ = graph
    shared, place, found = scratch[0], scratch[1], 0  # a value's place in `out`, plus one; -1 if the slot has it
    for n in range(len(spans)):
        members, first = values[spans[n, 0] : spans[n, 1]], found
        _count(graph, members, 1, shared)
        for member in members:
            place[member] = -1
        for member in members:
            for j in _links(graph, member):
                slot = mirror[j]
                if shared[slot] >= 2 and shared[slot] >= least * (slot_start[slot + 1] - slot_start[slot] + 2):
                    confidence = np.float32(shared[slot] / (slot_start[slot + 1] - slot_start[slot] + 2))
                    for other in values[slot_start[slot] : slot_start[slot + 1]]:
                        if place[other] == 0 and found < len(out):
                            out[found, 0], out[found, 1], confidences[found] = n, other, confidence
                            found += 1
                            place[other] = found
                        elif place[other] > 0:
                            confidences[place[other] - 1] = max(confidences[place[other] - 1], confidence)
                shared[slot] = 0
        for member in members:
            place[member] = 0
        for i in range(first, found):
            place[out[i, 1]] = 0
    return found


def constant_proposals(adjacency: Adjacency, sources: Ints, relation: int, least: float) -> tuple[Ints, Ints, Floats]:
    """New values that a rule of at least this confidence gives: the position in `sources`, value and confidence."""
    spans = np.column_stack(adjacency.span(sources, relation))
    out = np.empty((1024 + 4 * int(np.diff(spans).sum()), 2), np.int32)
    confidences = np.empty(len(out), np.float32)
    found = _propose(_arrays(adjacency), spans, least, adjacency.scratch(_zeros), out, confidences)
    return out[:found, 0], out[:found, 1], confidences[:found]
