"""The facts that follow from a graph by its property axioms and `owl:sameAs`."""

from functools import cached_property

import numpy as np

from kgc_store.arrays import Bools, Ints, Sparse, contains, distinct, flagged, pack, related, relates, relation, unpack
from kgc_store.graph.indexed import Graph
from kgc_store.graph.reach import Reach, check_size, lowest_linked
from kgc_store.graph.types import close_types


def oriented(s: Ints, roles: Ints, o: Ints) -> Ints:
    """The triples that say `s role o`: an inverse role swaps the ends."""
    inverse = (roles & 1).astype(np.bool_)
    return np.column_stack([np.where(inverse, o, s), roles >> 1, np.where(inverse, s, o)])


def implied(graph: Graph, triples: Ints, implies: Sparse) -> tuple[Ints, Ints, Ints, Ints]:
    """(index of the triple, subject, role, object) for each role that `implies` gives a triple's predicate."""
    roles = 2 * triples[:, 1]
    check_size(np.diff(implies.indptr)[roles].sum(), "the facts that the property hierarchy entails")
    index, roles = related(implies, roles)
    return index, graph.same[triples[index, 0]], roles, graph.same[triples[index, 2]]


def implied_among(graph: Graph, triples: Ints, wanted: Bools) -> tuple[Ints, Ints, Ints, Ints]:
    """The same for the wanted roles, with each triple read in both directions."""
    implies = only(graph.schema.implies, wanted)
    index, s, roles, o = implied(graph, triples, implies)
    back_index, back_o, back_roles, back_s = implied(graph, triples, implies[np.arange(len(wanted)) ^ 1])
    return np.append(index, back_index), np.append(s, back_s), np.append(roles, back_roles), np.append(o, back_o)


def only(matrix: Sparse, wanted: Bools) -> Sparse:
    """The matrix with all but the wanted columns emptied."""
    rows, columns = matrix.nonzero()
    return relation(rows[wanted[columns]], columns[wanted[columns]], matrix.shape)


def keys_under(graph: Graph, leader: Ints, triples: Ints) -> Ints:
    """Keys that are equal for triples which say the same once each role is replaced by its leader."""
    s, p, o = graph.same[triples[:, 0]], triples[:, 1], graph.same[triples[:, 2]]
    symmetric = leader[::2] == leader[1::2]
    return pack(oriented(s, leader[::2][p] | (symmetric[p] & (s > o)), o), _sizes(graph))


def _sizes(graph: Graph) -> tuple[int, int, int]:
    return graph.n_entities, graph.schema.n_properties, graph.n_entities


class Entailment:
    """Sub-properties, equivalent, inverse, symmetric and transitive properties, and `owl:sameAs`.

    The work is done on first use, and kept. Triples may use any property of the schema.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._implies = graph.schema.implies
        # Of roles that imply each other the lowest stands for all, so that inverses cost no memory.
        self._leader = lowest_linked(self._implies, "strong")

    def canonical(self, triples: Ints) -> Ints:
        """(n,) int64 keys, equal for triples that entail each other."""
        return keys_under(self.graph, self._leader, triples)

    def holds(self, triples: Ints) -> Bools:
        """Which triples are asserted or entailed."""
        found = contains(self._keys, self.canonical(triples))
        for role, reach in self._chains.items():
            for inverse in (0, 1):
                rows = np.flatnonzero(self._implied_by(role ^ inverse)[2 * triples[:, 1]] & ~found)
                s, o = self.graph.same[triples[rows][:, ::2]].T
                found[rows] = reach.holds(o, s) if inverse else reach.holds(s, o)
        return found

    def deductions(self) -> Ints:
        """(n, 3) the entailed facts that are not asserted, less those with a blank node, sorted.

        Their predicates index `Terms.properties`. More than `reach.MOST_ENTAILED` are refused.
        """
        graph, sizes = self.graph, _sizes(self.graph)
        chained = [
            oriented(s, np.full(len(s), role), o) for role, reach in self._chains.items() for s, o in [reach.pairs()]
        ]
        _, s, roles, o = implied(graph, np.concatenate([graph.facts, *chained]), self._implies)
        triples = unpack(distinct(pack(oriented(s, roles, o), sizes)), sizes)
        aliases = graph.aliases()
        n_names = np.diff(aliases.indptr).astype(np.float64)
        check_size(n_names[triples[:, 0]] @ n_names[triples[:, 2]], "the facts that owl:sameAs entails")
        for end in (0, 2):
            index, names = related(aliases, triples[:, end])
            triples = triples[index]
            triples[:, end] = names
        blank = graph.anonymous[triples[:, ::2]].any(axis=1) | graph.schema.anonymous_properties[triples[:, 1]]
        keys = np.sort(pack(triples[~blank], sizes))
        return unpack(keys[~contains(pack(graph.facts, sizes), keys)], sizes)

    def type_deductions(self) -> Ints:
        """(n, 2) the entailed (entity, class) that are not asserted, less those with a blank node, sorted."""
        graph = self.graph
        classes = close_types(graph).classes
        entities, new = (classes > relation(graph.types[:, 0], graph.types[:, 1], classes.shape)).nonzero()
        named = ~graph.anonymous[entities] & ~graph.schema.anonymous_classes[new]
        return np.column_stack([entities[named], new[named]])

    def filled(self, entities: Ints, roles: Ints) -> Bools:
        """Which entities have a value for their functional role."""
        return relates(self._filled, self.graph.same[entities], roles)

    @cached_property
    def _filled(self) -> Sparse:
        _, s, roles, _ = implied_among(self.graph, self.graph.facts, self.graph.schema.functional)
        return relation(s, roles, (self.graph.n_entities, len(self._leader)))

    def _implied_by(self, role: int) -> Bools:
        mask: Bools = self._implies[[role]].toarray()[0]
        return mask

    @cached_property
    def _keys(self) -> Ints:
        leaders = only(self._implies, self._leader == np.arange(len(self._leader)))
        _, s, roles, o = implied(self.graph, self.graph.facts, leaders)
        return distinct(self.canonical(oriented(s, roles, o)))

    @cached_property
    def _chains(self) -> dict[int, Reach]:
        """The closure of each transitive role; of equivalent ones and their inverses, one."""
        transitive = distinct(self._leader[::2][self.graph.schema.transitive] & ~1)
        if not len(transitive):
            return {}
        _, s, roles, o = implied_among(self.graph, self.graph.facts, flagged(len(self._leader), transitive))
        shape = (self.graph.n_entities,) * 2
        return {
            role: Reach(relation(s[roles == role], o[roles == role], shape), "the closure of a transitive property")
            for role in transitive.tolist()
        }
