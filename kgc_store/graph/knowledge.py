"""A graph together with the RDF terms that its ids stand for."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from kgc_store.arrays import related
from kgc_store.graph.indexed import Arrays, Graph
from kgc_store.graph.words import words_of
from kgc_store.vocabulary import BLANK


@dataclass(frozen=True)
class Terms:
    """The term of each id. Each list is sorted, with blank nodes last."""

    entities: list[str]
    predicates: list[str]
    classes: list[str]
    implied_properties: list[str]
    """Super-properties and inverses that have no facts of their own."""
    type_predicate: str

    @cached_property
    def properties(self) -> list[str]:
        """The predicates, then the implied properties. Deductions may use either."""
        return self.predicates + self.implied_properties

    @cached_property
    def entity_ids(self) -> dict[str, int]:
        return _ids(self.entities)

    @cached_property
    def predicate_ids(self) -> dict[str, int]:
        return _ids(self.predicates)

    @cached_property
    def class_ids(self) -> dict[str, int]:
        return _ids(self.classes)


def _ids(terms: list[str]) -> dict[str, int]:
    return {term: index for index, term in enumerate(terms)}


class Axiom(NamedTuple):
    """A domain or range as it was declared: `property predicate classes`. Several classes are a union."""

    property: str
    predicate: str
    classes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Knowledge:
    """What was read from a store."""

    terms: Terms
    graph: Graph
    left_out: dict[str, int]
    """How many triples were not used as facts, by reason."""
    source_graphs: list[str]
    declarations: list[tuple[int, Axiom]]
    """The domain and range axioms, each with the role whose subject it constrains."""

    @cached_property
    def worded(self) -> Graph:
        """The graph with the words of its entities' names, which rules use."""
        return replace(self.graph, words=words_of(self.terms.entities))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the facts, types and schema that depends neither on row order nor on blank node labels."""
        terms = self.terms
        digest = hashlib.sha256()
        for names in (terms.entities, terms.properties, terms.classes, [terms.type_predicate]):
            digest.update(json.dumps([name for name in names if not name.startswith(BLANK)]).encode())
        for name, array in self.graph.to_arrays().items():
            digest.update(f"{name}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def to_arrays(self) -> Arrays:
        """Plain arrays, which `np.savez` stores without pickle."""
        terms = {declared.name: getattr(self.terms, declared.name) for declared in fields(Terms)}
        text = json.dumps([terms, self.left_out, self.source_graphs, self.declarations])
        return {**self.graph.to_arrays(), "terms": np.frombuffer(text.encode(), np.uint8)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        terms, left_out, source_graphs, declared = json.loads(arrays["terms"].tobytes())
        declarations = [(role, Axiom(of, predicate, tuple(classes))) for role, (of, predicate, classes) in declared]
        return cls(Terms(**terms), Graph.from_arrays(arrays), left_out, source_graphs, declarations)


def describe_constraint(knowledge: Knowledge, predicate: int, side: int) -> list[Axiom]:
    """The axioms behind a predicate's domain (side 0) or range (1), inherited ones included. All of them apply."""
    _, roles = related(knowledge.graph.schema.implies, np.array([2 * predicate + side]))
    return [axiom for role, axiom in knowledge.declarations if role in roles]
