"""The classes of each entity, and the domain and range penalties that follow from them."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import vstack

from kgc_store.arrays import Bools, Ints, Sparse, blocks, flagged, related, relates, relation
from kgc_store.graph.indexed import Graph, once_per_graph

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
    constraint_classes: Sparse

    def violations(self, triples: Ints) -> Bools:
        """(n, 2): g and h of Eq. 2, whether the subject lies outside the domain and the object outside the range."""
        return self.outside(triples[:, ::2].ravel(), self.constraint[triples[:, 1]].ravel()).reshape(-1, 2)

    def outside(self, entities: Ints, constraints: Ints) -> Bools:
        """Which entities lack a class of their constraint."""
        constrained = np.flatnonzero(constraints >= 0)
        index, classes = related(self.constraint_classes, constraints[constrained])
        index = constrained[index]
        return flagged(len(entities), index[~relates(self.classes, entities[index], classes)])


@once_per_graph
def close_types(graph: Graph) -> Typing:
    """Types follow from `graph.types` and `graph.facts` alone, so facts that were held out contribute none."""
    schema, n = graph.schema, graph.n_entities
    s, p, o = graph.facts[(schema.constraint.max(axis=1) >= 0)[graph.facts[:, 1]]].T
    roles = relation(graph.same[np.append(s, o)], np.append(2 * p, 2 * p + 1), (n, 2 * schema.n_properties))
    types = relation(graph.same[graph.types[:, 0]], graph.types[:, 1], (n, graph.n_classes))
    closed = []
    for block in blocks(max(n, 1), _BLOCK):
        entities = graph.same[block]
        asserted = types[entities] @ schema.superclasses
        # Transposing twice is the fastest sort.
        closed.append([each.tocsc().tocsr() for each in (asserted + roles[entities] @ schema.domains, asserted)])
    classes, asserted = (vstack(parts, format="csr") for parts in zip(*closed, strict=True))
    return Typing(classes, asserted, schema.constraint, schema.constraint_classes)
