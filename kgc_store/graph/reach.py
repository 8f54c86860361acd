"""Transitive closure of a directed graph, cycles included."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from kgc_store.arrays import Bools, Ints, Sparse, distinct, related, relation, spans
from kgc_store.errors import InputError

MOST_ENTAILED = 100_000_000
"""The most pairs or triples that one closure may hold in memory."""


def check_size(count: float, what: str) -> None:
    if count > MOST_ENTAILED:
        raise InputError(
            f"{what} would take more than {MOST_ENTAILED:,} entries; "
            "remove the axioms that cause it, or name the graphs to read with --graph"
        )


def lowest_linked(edges: Sparse, connection: str) -> Ints:
    """For each node, the lowest node of its "weak" or "strong" component."""
    _, component = connected_components(edges, connection=connection)
    lowest: Ints = np.unique(component, return_index=True)[1][component].astype(np.int32)
    return lowest


def reached_from(edges: Sparse, seeds: Bools) -> Bools:
    """The seeds, and every node that a path leads to from one of them."""
    seen, frontier = seeds.copy(), np.flatnonzero(seeds)
    while len(frontier):
        _, found = related(edges, frontier)
        frontier = distinct(found[~seen[found]])
        seen[frontier] = True
    return seen


def closure(edges: Sparse, what: str) -> Sparse:
    """The reflexive and transitive closure of a square relation."""
    nodes = np.arange(edges.shape[0])
    return relation(*Reach(edges, what).pairs(), edges.shape) + relation(nodes, nodes, edges.shape)


class Reach:
    """Which nodes a path of one or more edges leads to.

    Cycles are merged into single components, and what a component reaches is kept as intervals of component
    numbers. A chain or a clique of n nodes thus takes n entries, although it entails about n² pairs.
    """

    def __init__(self, edges: Sparse, what: str) -> None:
        self._what = what
        count, component = connected_components(edges, connection="strong")
        tails, heads = (component[end] for end in edges.nonzero())
        between = tails != heads
        dag = relation(tails[between], heads[between], (count, count))
        layers = _layers(dag)
        # Numbered by weak component, then by height, the nodes of a chain are consecutive.
        by_height = np.concatenate([np.zeros(0, np.int64), *layers])
        island = connected_components(dag, connection="weak")[1]
        number = np.empty(count, np.int64)
        number[by_height[np.argsort(island[by_height], kind="stable")]] = np.arange(count)
        self._count, self._component = count, number[component]
        self._cyclic = np.zeros(count, np.bool_)
        self._cyclic[number[tails[~between]]] = True
        self._lows, self._highs = self._intervals(dag, layers, number)

    def holds(self, tails: Ints, heads: Ints) -> Bools:
        tails, heads = self._component[tails], self._component[heads]
        keys = tails * self._count + heads
        at = np.searchsorted(self._lows, keys, side="right") - 1
        found: Bools = (at >= 0) & (keys < self._highs[at]) & ((tails != heads) | self._cyclic[tails])
        return found

    def pairs(self) -> tuple[Ints, Ints]:
        """Every (tail, head) that holds."""
        nodes = np.argsort(self._component, kind="stable")
        first = np.searchsorted(self._component[nodes], np.arange(self._count + 1))
        owners, lows = np.divmod(self._lows, max(self._count, 1))
        n_tails = np.diff(first)[owners]
        n_heads = first[lows + self._highs - self._lows] - first[lows]
        check_size(n_tails @ n_heads, self._what)
        interval, tails = spans(first[owners], n_tails)
        which, heads = spans(first[lows][interval], n_heads[interval])
        tails, heads = nodes[tails[which]], nodes[heads]
        proper = (tails != heads) | self._cyclic[self._component[tails]]
        return tails[proper], heads[proper]

    def _intervals(self, dag: Sparse, layers: list[Ints], number: Ints) -> tuple[Ints, Ints]:
        """Half-open intervals of the keys `tail * count + head`, sorted. Each component counts as reaching itself."""
        count = self._count
        start, length = np.zeros(count, np.int64), np.zeros(count, np.int64)
        bounds, used = np.empty((2, count), np.int64), 0
        for layer in layers:
            parent, children = related(dag, layer)
            check_size(used + length[children].sum(), self._what)
            edge, at = spans(start[children], length[children])
            # A stride of count + 1 keeps the intervals of different nodes from touching.
            inherited = bounds[:, at] + (parent[edge] * (count + 1) - number[children[edge]] * count)
            own = np.arange(len(layer)) * (count + 1) + number[layer]
            merged = _merge(np.concatenate([inherited, [own, own + 1]], axis=1))
            owner = merged[0] // (count + 1)
            length[layer] = np.bincount(owner, minlength=len(layer))
            start[layer] = used + np.cumsum(length[layer]) - length[layer]
            if used + len(owner) > bounds.shape[1]:
                bounds = np.pad(bounds, ((0, 0), (0, used + len(owner))))
            bounds[:, used : used + len(owner)] = merged + (number[layer[owner]] * count - owner * (count + 1))
            used += len(owner)
        return np.sort(bounds[0, :used]), np.sort(bounds[1, :used])


def _layers(dag: Sparse) -> list[Ints]:
    """The nodes by height: every edge leads to an earlier layer."""
    parents, waiting = dag.T.tocsr(), np.diff(dag.indptr).astype(np.int64)
    layers: list[Ints] = []
    layer: Ints = np.flatnonzero(waiting == 0)
    while len(layer):
        layers.append(layer)
        _, found = related(parents, layer)
        np.subtract.at(waiting, found, 1)
        layer = distinct(found[waiting[found] == 0])
    return layers


def _merge(intervals: Ints) -> Ints:
    """The union of half-open intervals (2, n), as the fewest intervals."""
    lows, highs = np.sort(intervals)
    gap = lows[1:] > highs[:-1]
    return np.stack([lows[np.append(True, gap)], highs[np.append(gap, True)]])
