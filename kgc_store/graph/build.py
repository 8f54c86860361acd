"""From the triples that a store returned to a `Knowledge`."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from kgc_store.arrays import CACHED, Bools, Ints, blocks, distinct, distinct_rows, pack, relation, unpack
from kgc_store.errors import InputError
from kgc_store.graph.indexed import Graph
from kgc_store.graph.knowledge import Knowledge, Terms
from kgc_store.graph.ontology import close_ontology
from kgc_store.graph.reach import lowest_linked
from kgc_store.graph.reading import Reading
from kgc_store.graph.sorting import REASONS, Kind, sort_triples
from kgc_store.graph.table import Table
from kgc_store.vocabulary import SCHEMA_ORG

if TYPE_CHECKING:
    from kgc_store.store.links import Links

_STANDARD_READING = Reading()


def build_graph(links: "Links", reading: Reading = _STANDARD_READING) -> Knowledge:
    """Sort the triples, number their terms and close the schema."""
    table = Table.numbered(links.terms, links.triples)
    kinds = sort_triples(table, reading)
    (s, p, o), facts = table.triples.T, kinds == Kind.FACT
    entities = table.mask(s[kinds <= Kind.TYPE], o[facts])
    knowledge = _assemble(table, kinds, entities, table.mask(p[facts]), reading, [links])
    return replace(knowledge, source_graphs=list(links.graphs))


def build_splits(
    train: "Links", valid: "Links", test: "Links", schema: "Links", reading: Reading = _STANDARD_READING
) -> tuple[Knowledge, Ints, Ints]:
    """The knowledge of `train` and `schema`, and the facts of `valid` and `test` in its ids.

    The entities and predicates are those of the facts in the three splits.
    """
    ids: dict[str, int] = {}
    parts = [
        np.array([ids.setdefault(term, len(ids)) for term in links.terms], np.int32)[links.triples]
        for links in (train, schema, valid, test)
    ]
    table = Table.numbered(list(ids), np.concatenate(parts))
    kinds = sort_triples(table, reading)
    in_train, in_schema, in_valid, in_test = np.repeat(np.eye(4, dtype=np.bool_), [len(part) for part in parts], axis=1)
    is_fact = kinds == Kind.FACT
    facts = table.triples[is_fact & ~in_schema]
    entities, predicates = table.mask(facts[:, 0], facts[:, 2]), table.mask(facts[:, 1])
    known = in_train | in_schema & ~is_fact
    knowledge = _assemble(table.where(known), kinds[known], entities, predicates, reading, [train, schema])
    valid_facts, test_facts = (_renumber(table, is_fact & split, entities, predicates) for split in (in_valid, in_test))
    return knowledge, valid_facts, test_facts


def _assemble(
    table: Table, kinds: Ints, entities: Bools, predicates: Bools, reading: Reading, sources: list["Links"]
) -> Knowledge:
    _check_predicates(table, reading)
    types = table.triples[kinds == Kind.TYPE][:, ::2]
    types = types[entities[types[:, 0]]]
    axioms = _in_the_datas_spelling(table.where(kinds > Kind.TYPE), predicates | table.mask(types[:, 1]))
    ontology = close_ontology(axioms, reading.subclass_predicate, np.flatnonzero(predicates), types[:, 1])
    types = np.column_stack([_numbers(entities)[types[:, 0]], ontology.class_of_term[types[:, 1]]])
    entity_terms, n_predicates = np.flatnonzero(entities), int(predicates.sum())
    graph = Graph(
        facts=_renumber(table, kinds == Kind.FACT, entities, predicates),
        types=distinct_rows(types[types[:, 1] >= 0]),
        anonymous=entity_terms >= table.n_named,
        same=_identities(table.where(kinds == Kind.SAME), entity_terms),
        schema=ontology.schema,
    )
    terms = Terms(
        entities=table.names(entity_terms),
        predicates=ontology.properties[:n_predicates],
        classes=ontology.classes,
        implied_properties=ontology.properties[n_predicates:],
        type_predicate=reading.type_predicate,
    )
    counts = np.bincount(kinds, minlength=len(Kind)).tolist()
    left_out = {
        "literals": sum(links.literals for links in sources),
        **{reason: counts[kind] for kind, reason in REASONS.items()},
        "unusable terms": sum(links.unusable for links in sources),
    }
    return Knowledge(terms, graph, {reason: n for reason, n in left_out.items() if n}, [], ontology.declarations)


def _check_predicates(table: Table, reading: Reading) -> None:
    for name in ("type_predicate", "subclass_predicate"):
        iri = getattr(reading, name)
        if iri != getattr(_STANDARD_READING, name) and not len(table.pairs(iri)):
            flag = name.replace("_", "-")
            raise InputError(f"no triple has the predicate {iri!r}; give --{flag} the full IRI that the data uses")


def _numbers(chosen: Bools) -> Ints:
    """By term: its position among the chosen terms."""
    return np.cumsum(chosen, dtype=np.int32) - 1


def _renumber(table: Table, rows: Bools, entities: Bools, predicates: Bools) -> Ints:
    """The sorted facts among the table's rows, in the graph's ids."""
    of_entity = _numbers(entities)
    numbers = of_entity, _numbers(predicates), of_entity
    sizes = [int(own.max(initial=0)) + 1 for own in numbers]
    keys, done = np.empty(np.count_nonzero(rows), np.int64), 0
    for block in blocks(len(rows), CACHED):
        columns = np.array([own[ids[block][rows[block]]] for own, ids in zip(numbers, table.triples.T, strict=True)])
        keys[done : done + columns.shape[1]] = pack(columns.T, sizes)
        done += columns.shape[1]
    return unpack(distinct(keys), sizes)


def _identities(same_as: Table, entity_terms: Ints) -> Ints:
    """By entity: the lowest entity equal to it, also by way of terms that are no entities."""
    links = relation(same_as.triples[:, 0], same_as.triples[:, 2], (len(same_as.terms),) * 2)
    _, first, group = np.unique(lowest_linked(links, "weak")[entity_terms], return_index=True, return_inverse=True)
    return first[group].astype(np.int32)


def _in_the_datas_spelling(axioms: Table, used: Bools) -> Table:
    """Let axioms about https://schema.org/ terms apply to data that spells them with http://, and the reverse."""
    spelling = np.arange(len(axioms.terms), dtype=np.int32)
    for base, other in (SCHEMA_ORG, SCHEMA_ORG[::-1]):
        for term in np.flatnonzero(axioms.under(base) & used).tolist():
            twin = axioms.ids(other + axioms.terms[term].removeprefix(base))
            spelling[twin[~used[twin]]] = term
    return replace(axioms, triples=spelling[axioms.triples])
