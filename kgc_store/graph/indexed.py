"""A knowledge graph as integer arrays: all that learning and predicting see of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, wraps
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from kgc_store.arrays import Bools, Ints, Sparse, distinct_rows, flagged, relation

T = TypeVar("T")
Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Schema:
    """The closed axioms.

    Properties are the graph's predicates, followed by those that have no facts but are implied by one. A *role* is
    a property read in one direction: 2p is p and 2p + 1 is its inverse. Sub-properties, equivalents, inverses and
    symmetry are then all one relation, and a range is the domain of the inverse role.
    """

    superclasses: Sparse
    """(classes, classes), reflexive and transitive."""
    disjoint: Sparse
    """(classes, classes), symmetric; as declared, so subclasses inherit it through `superclasses`."""
    anonymous_classes: Bools
    """Unions and other class expressions, which have no IRI to predict."""
    implies: Sparse
    """(roles, roles), reflexive and transitive."""
    anonymous_properties: Bools
    domains: Sparse
    """(roles, classes): every class that a role entails for its subject."""
    constraint: Ints
    """(predicates, 2): the id of the domain and of the range constraint, or -1."""
    constraint_classes: Sparse
    """(constraints, classes): a constraint is the intersection of its classes."""
    functional: Bools
    """By role: an inverse-functional property has a functional inverse."""
    transitive: Bools
    irreflexive: Bools
    asymmetric: Bools

    @property
    def n_properties(self) -> int:
        return len(self.transitive)

    def to_arrays(self) -> Arrays:
        arrays: Arrays = {}
        for name, value in vars(self).items():
            if issparse(value):
                arrays[name] = np.stack(value.sorted_indices().nonzero()).astype(np.int32)
                arrays[f"{name}_shape"] = np.array(value.shape, np.int64)
            else:
                arrays[name] = value
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        def restore(name: str) -> Any:
            value, shape = arrays[name], arrays.get(f"{name}_shape")
            return value if shape is None else relation(value[0], value[1], tuple(shape.tolist()))

        return cls(**{declared.name: restore(declared.name) for declared in fields(cls)})


@dataclass(frozen=True, eq=False)
class Graph:
    """Facts, asserted types and schema."""

    facts: Ints
    """(n, 3) int32 subject, predicate, object; sorted and distinct."""
    types: Ints
    """(m, 2) int32 entity, class; sorted and distinct."""
    anonymous: Bools
    """By entity: blank nodes, which help learning and are never written about."""
    same: Ints
    """By entity: the lowest entity that `owl:sameAs` makes it equal to, which is usually itself."""
    schema: Schema
    words: Ints = field(default_factory=lambda: np.empty((0, 2), np.int32))
    """(n, 2) entity and a word of its name. They follow from the terms, so only `Knowledge.worded` has them."""

    @property
    def n_entities(self) -> int:
        return len(self.anonymous)

    @property
    def n_predicates(self) -> int:
        return len(self.schema.constraint)

    @property
    def n_classes(self) -> int:
        return len(self.schema.anonymous_classes)

    def with_types(self, types: Ints) -> Self:
        return replace(self, types=distinct_rows(types))

    def has_seen(self, triples: Ints) -> Bools:
        """Which triples have both of their entities in some fact."""
        seen = flagged(self.n_entities, self.facts[:, ::2])
        return seen[triples[:, 0]] & seen[triples[:, 2]]

    @cached_property
    def looping(self) -> Bools:
        """By predicate: whether a fact of it links an entity to itself."""
        return flagged(self.n_predicates, self.facts[self.facts[:, 0] == self.facts[:, 2], 1])

    def aliases(self) -> Sparse:
        """(entities, entities): row e lists the entities whose `same` is e."""
        return relation(self.same, np.arange(self.n_entities), (self.n_entities, self.n_entities))

    def to_arrays(self) -> Arrays:
        """Plain arrays, which `np.savez` stores without pickle."""
        own = {"facts": self.facts, "types": self.types, "anonymous": self.anonymous, "same": self.same}
        return {**own, **self.schema.to_arrays()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        return cls(arrays["facts"], arrays["types"], arrays["anonymous"], arrays["same"], Schema.from_arrays(arrays))


def once_per_graph(derive: Callable[[Graph], T]) -> Callable[[Graph], T]:
    """Keep a function's result with its graph, for the stages that need it again."""

    @wraps(derive)
    def cached(graph: Graph) -> T:
        if derive.__name__ not in vars(graph):
            vars(graph)[derive.__name__] = derive(graph)
        result: T = vars(graph)[derive.__name__]
        return result

    return cached
