"""The classes of each entity, and the domain and range penalties that follow from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import vstack

from kgc_store.arrays import Bools, Ints, Sparse, relates, relation
from kgc_store.graph.indexed import Graph

_BLOCK = 16_384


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
    s, p, o = graph.facts[(schema.constraint.max(axis=1) >= 0)[graph.facts[:, 1]]].T
    roles = relation(graph.same[np.append(s, o)], np.append(2 * p, 2 * p + 1), (n, 2 * schema.n_properties))
    types = relation(graph.same[graph.types[:, 0]], graph.types[:, 1], (n, graph.n_classes))
    blocks = []
    for start in range(0, max(n, 1), _BLOCK):
        entities = graph.same[start : start + _BLOCK]
        asserted = types[entities] @ schema.superclasses
        classes = (asserted + roles[entities] @ schema.domains).tocsc()  # transposing twice is the fastest sort
        blocks.append((classes.tocsr(), asserted.tocsc().tocsr(), _satisfied(classes, schema.constraint_classes)))
    classes, asserted, satisfied = (vstack(parts, format="csr") for parts in zip(*blocks, strict=True))
    return Typing(classes, asserted, schema.constraint, satisfied)


def _satisfied(classes: Sparse, constraints: Sparse) -> Sparse:
    """(entities, constraints), from a block of (entities, classes) stored by column."""
    starts, sizes = constraints.indptr[:-1], np.diff(constraints.indptr)
    satisfied = classes[:, constraints.indices[starts]]
    for step in range(1, sizes.max(initial=0)):
        satisfied = satisfied.multiply(classes[:, constraints.indices[starts + np.minimum(step, sizes - 1)]])
    return satisfied.tocsr()
