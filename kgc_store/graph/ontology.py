"""From axioms as triples to the closed `Schema`. Only classes and properties that the data can entail are kept."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from kgc_store.arrays import Bools, Ints, Sparse, flagged, relation
from kgc_store.graph.indexed import Schema
from kgc_store.graph.knowledge import Axiom
from kgc_store.graph.reach import closure, reached_from
from kgc_store.graph.sorting import DOMAIN_INCLUDES, INVERSE_OF, RANGE_INCLUDES, TOP
from kgc_store.graph.table import Table
from kgc_store.vocabulary import BLANK, OWL, RDF, RDFS


@dataclass(frozen=True)
class Ontology:
    schema: Schema
    properties: list[str]
    classes: list[str]
    class_of_term: Ints
    """By term: its class id, or -1."""
    declarations: list[tuple[int, Axiom]]


def close_ontology(table: Table, subclass_predicate: str, predicates: Ints, asserted_classes: Ints) -> Ontology:
    """Close the axioms in `table` for the given terms: the predicates of facts, and the classes of types."""
    axioms = _Axioms(table, subclass_predicate)
    n_terms = len(table.terms)
    roles, implies = _close_roles(axioms, predicates)
    properties = roles[::2] // 2
    names = table.names(properties)

    declared, includes = axioms.domains(roles)
    # Each set of schema:domainIncludes becomes a class of its own, numbered after the terms.
    size = n_terms + len(includes)
    members = [(member, n_terms + index) for index, union in enumerate(includes) for member in union]
    subclass = _matrix(np.concatenate([axioms.subclasses(), _pairs(members)]), (size, size))
    top = reached_from(subclass, flagged(size, table.ids(*TOP)))
    declared = [(role, target, axiom) for role, target, axiom in declared if not top[target]]
    direct = _pairs([(role, target) for role, target, _ in declared])
    classes = np.flatnonzero(reached_from(subclass, flagged(size, asserted_classes, direct[:, 1])) & ~top)
    class_of = np.full(size, -1, np.int32)
    class_of[classes] = np.arange(len(classes))

    superclasses = closure(subclass[classes][:, classes], "the class hierarchy")
    own_domains = relation(direct[:, 0], class_of[direct[:, 1]], (len(roles), len(classes)))
    domains = (implies @ own_domains @ superclasses).sorted_indices()
    constraint, constraint_classes = _constraints(domains[: 2 * len(predicates)], superclasses)
    disjoint = _matrix(axioms.disjoint(class_of), superclasses.shape)

    def having(characteristic: str) -> Bools:
        return axioms.typed(f"{OWL}{characteristic}Property")[properties]

    transitive, irreflexive, asymmetric = having("Transitive"), having("Irreflexive"), having("Asymmetric")
    schema = Schema(
        superclasses=superclasses,
        disjoint=disjoint + disjoint.T,
        anonymous_classes=classes >= table.n_named,
        implies=implies,
        anonymous_properties=properties >= table.n_named,
        domains=domains,
        constraint=constraint,
        constraint_classes=constraint_classes,
        functional=np.column_stack([having("Functional"), having("InverseFunctional")]).ravel(),
        transitive=transitive,
        irreflexive=irreflexive | asymmetric,
        asymmetric=asymmetric | transitive & irreflexive,
    )
    class_names = [table.terms[c] if c < n_terms else f"{BLANK}includes-{c - n_terms}" for c in classes.tolist()]
    return Ontology(schema, names, class_names, class_of, sorted({(role, axiom) for role, _, axiom in declared}))


class _Axioms:
    """The direct axioms, as term ids."""

    def __init__(self, table: Table, subclass_predicate: str) -> None:
        self.table, self._subclass_predicate = table, subclass_predicate
        self._first = dict(table.pairs(RDF + "first").tolist())
        self._rest = dict(table.pairs(RDF + "rest").tolist())

    def typed(self, iri: str) -> Bools:
        typed, classes = self.table.pairs(RDF + "type").T
        return self.table.mask(typed[self.table.named(iri)[classes]])

    def lists(self, *predicates: str) -> list[tuple[int, list[int]]]:
        """Each subject of these predicates, with the members of the RDF list that it points to."""
        found = []
        for subject, cell in self.table.pairs(*predicates).tolist():
            members: dict[int, int] = {}
            while cell in self._first and cell not in members:
                members[cell] = self._first[cell]
                cell = self._rest.get(cell)
            found.append((subject, sorted(set(members.values()))))
        return found

    @cached_property
    def unions(self) -> list[tuple[int, list[int]]]:
        return self.lists(OWL + "unionOf", OWL + "disjointUnionOf")

    @cached_property
    def intersections(self) -> list[tuple[int, list[int]]]:
        return self.lists(OWL + "intersectionOf")

    def subclasses(self) -> Ints:
        equivalent = self.table.pairs(OWL + "equivalentClass")
        return np.concatenate(
            [
                self.table.pairs(RDFS + "subClassOf", self._subclass_predicate),
                equivalent,
                equivalent[:, ::-1],
                _pairs([(member, union) for union, members in self.unions for member in members]),
                _pairs([(whole, member) for whole, members in self.intersections for member in members]),
            ]
        )

    def disjoint(self, class_of: Ints) -> Ints:
        """Pairs of class ids."""
        all_disjoint = self.typed(OWL + "AllDisjointClasses")
        groups = [members for subject, members in self.lists(OWL + "members") if all_disjoint[subject]]
        groups += [members for _, members in self.lists(OWL + "disjointUnionOf")]
        listed = [pair for group in groups for pair in combinations([c for c in group if class_of[c] >= 0], 2)]
        pairs: Ints = class_of[np.concatenate([self.table.pairs(OWL + "disjointWith"), _pairs(listed)])]
        return pairs[np.flatnonzero(pairs.min(axis=1) >= 0)]

    def implications(self) -> Ints:
        """Pairs of roles, numbered 2 * term + inverse."""
        sub, equivalent, inverse = (
            2 * self.table.pairs(*predicates).astype(np.int64)
            for predicates in ([RDFS + "subPropertyOf"], [OWL + "equivalentProperty"], INVERSE_OF)
        )
        symmetric = 2 * np.flatnonzero(self.typed(OWL + "SymmetricProperty"))
        mutual = np.concatenate([equivalent, np.add(inverse, (0, 1)), np.column_stack([symmetric, symmetric + 1])])
        forward = np.concatenate([sub, mutual, mutual[:, ::-1]])
        return np.concatenate([forward, forward ^ 1])

    def domains(self, roles: Ints) -> tuple[list[tuple[int, int, Axiom]], list[tuple[int, ...]]]:
        """(index into `roles`, class, axiom) of each domain, and the unions that classes past the terms stand for."""
        table, terms = self.table, self.table.terms
        index = {role: at for at, role in enumerate(roles.tolist())}
        unions, intersections = dict(self.unions), dict(self.intersections)
        declared = []
        includes: dict[tuple[int, ...], int] = {}
        for side, (strict, loose) in enumerate([(RDFS + "domain", DOMAIN_INCLUDES), (RDFS + "range", RANGE_INCLUDES)]):
            for of, target in table.pairs(strict).tolist():
                if 2 * of + side in index:
                    for part in _spelt_out(target, intersections, table):
                        shown = tuple(terms[member] for member in _spelt_out(part, unions, table))
                        declared.append((index[2 * of + side], part, Axiom(terms[of], strict, shown)))
            included = defaultdict(set)
            for of, target in sorted(table.pairs(*loose).tolist()):
                if 2 * of + side in index:
                    included[of].add(target)
            for of, targets in included.items():
                union = tuple(sorted(targets))
                axiom = Axiom(terms[of], loose[0], tuple(terms[member] for member in union))
                declared.append((index[2 * of + side], len(terms) + includes.setdefault(union, len(includes)), axiom))
        return declared, list(includes)


def _spelt_out(expression: int, members: dict[int, list[int]], table: Table) -> list[int]:
    """The members of an anonymous class expression; any other class stands for itself."""
    return members.get(expression, [expression]) if expression >= table.n_named else [expression]


def _pairs(pairs: list[tuple[int, int]]) -> Ints:
    return np.array(pairs, np.int64).reshape(-1, 2)


def _matrix(pairs: Ints, shape: tuple[int, int]) -> Sparse:
    return relation(pairs[:, 0], pairs[:, 1], shape)


def _close_roles(axioms: _Axioms, predicates: Ints) -> tuple[Ints, Sparse]:
    """The roles (2 * term + inverse) of the predicates and then of what they imply, and implication among them."""
    size = 2 * len(axioms.table.terms)
    edges = _matrix(axioms.implications(), (size, size))
    own = np.column_stack([2 * predicates, 2 * predicates + 1]).ravel()
    used = flagged(size, own)
    roles = np.concatenate([own, np.flatnonzero(reached_from(edges, used) & ~used)])
    return roles, closure(edges[roles][:, roles], "the property hierarchy")


def _constraints(domains: Sparse, superclasses: Sparse) -> tuple[Ints, Sparse]:
    """Number the distinct domains of the roles, and reduce each to its most specific classes."""
    specific = domains > domains @ (superclasses > superclasses.T)
    ids: dict[tuple[int, ...], int] = {}
    rows = [tuple(sorted(classes)) for classes in specific.tolil().rows]
    constraint = np.array([ids.setdefault(row, len(ids)) if row else -1 for row in rows], np.int32)
    pairs = _pairs([(number, member) for row, number in ids.items() for member in row])
    return constraint.reshape(-1, 2), _matrix(pairs, (len(ids), domains.shape[1]))
