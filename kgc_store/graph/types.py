"""The classes of each entity, and the domain and range penalties that follow from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kgc_store.arrays import Bools, Ints, Sparse, relates, relation
from kgc_store.graph.indexed import Graph


@dataclass(frozen=True, eq=False)
class Typing:
    """All matrices have one row for each entity, and sorted indices."""

    classes: Sparse
    """(entities, classes): every entailed type."""
    asserted: Sparse
    """The same without what domains and ranges entail."""
    constraint: Ints
    """(predicates, 2): the id of the domain and of the range constraint, or -1. Equal constraints share an id."""
    satisfied: Sparse
    """(entities, constraints)."""

    def violations(self, triples: Ints) -> Bools:
        """(n, 2): g and h of Eq. 2, whether the subject lies outside the domain and the object outside the range."""
        constraints = self.constraint[triples[:, 1]]
        outside, constrained = np.zeros(constraints.shape, np.bool_), constraints >= 0
        outside[constrained] = ~relates(self.satisfied, triples[:, ::2][constrained], constraints[constrained])
        return outside

    def members(self, predicate: int, side: int) -> Ints | None:
        """The sorted entities inside the domain (side 0) or range (1), or None if there is no constraint."""
        constraint, members = self.constraint[predicate, side], self._members
        return None if constraint < 0 else members.indices[members.indptr[constraint] : members.indptr[constraint + 1]]

    @cached_property
    def _members(self) -> Sparse:
        return self.satisfied.tocsc()


def close_types(graph: Graph) -> Typing:
    """Types follow from `graph.types` and `graph.facts` alone, so facts that were held out contribute none."""
    schema, n = graph.schema, graph.n_entities
    s, p, o = graph.facts[(schema.constraint >= 0).any(axis=1)[graph.facts[:, 1]]].T
    roles = relation(graph.same[np.append(s, o)], np.append(2 * p, 2 * p + 1), (n, 2 * schema.n_properties))
    asserted = relation(graph.same[graph.types[:, 0]], graph.types[:, 1], (n, graph.n_classes)) @ schema.superclasses
    classes = (asserted + roles @ schema.domains)[graph.same]
    asserted = asserted[graph.same]

    satisfied = classes @ schema.constraint_classes.T.astype(np.int32)
    satisfied.data = satisfied.data == np.diff(schema.constraint_classes.indptr)[satisfied.indices]
    satisfied.eliminate_zeros()
    for matrix in (classes, asserted, satisfied):
        matrix.sort_indices()
    return Typing(classes, asserted, schema.constraint, satisfied)
