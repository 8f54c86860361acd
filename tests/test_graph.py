import io
import random
from pathlib import Path

import numpy as np
import pytest
import rdflib
from graphs import EX, PREFIXES, knowledge_of, links_of, random_ontology, triple_names, type_names
from hypothesis import given, settings
from hypothesis import strategies as st

from kgc_store.arrays import distinct_rows, pack
from kgc_store.errors import InputError
from kgc_store.graph import Entailment, Knowledge, build_splits, close_types, hold_out, vetoed

FIXTURES = Path(__file__).parents[1] / "fixtures"
ANNOTATIONS, PLUMBING = "annotations of classes and properties", "other RDFS and OWL vocabulary"


@pytest.mark.parametrize(
    ("turtle", "left_out"),
    [
        (':a :name "Ann" .', {"literals": 1}),
        (":a a :A, owl:Thing, owl:NamedIndividual .", {"types": 1, "types that everything has": 2}),
        (":a owl:sameAs :c ; rdfs:seeAlso :d ; owl:differentFrom :b .", {"owl:sameAs links": 1, PLUMBING: 2}),
        (":A rdfs:subClassOf :B . :p a owl:SymmetricProperty ; rdfs:range :A .", {"schema axioms": 3}),
        (":onto a owl:Ontology ; owl:imports :other ; :creator :a .", {"ontology headers": 3}),
        (":S a sh:NodeShape ; :author :a ; sh:property [ sh:path :p ; :unit :m ] .", {"SHACL shapes": 5}),
        (":a :authors (:c :d) .", {"RDF lists": 5}),
        (":seq rdf:_1 :a ; rdf:_2 :b .", {"RDF lists": 2}),
        ("[] rdf:subject :a ; rdf:predicate :p ; rdf:object :b ; :saidBy :c .", {"reified statements": 4}),
        (
            ":A rdfs:subClassOf [ a owl:Restriction ; owl:onProperty :p ; :note :n ] .",
            {"schema axioms": 1, PLUMBING: 3},
        ),
        (
            ":A a owl:Class ; rdfs:subClassOf :B ; :tag :t . :t :tagOf :A . :p a rdf:Property ; :source :s .",
            {"schema axioms": 1, ANNOTATIONS: 3, PLUMBING: 2},
        ),
        (
            ":A a owl:Class ; rdfs:subClassOf :B ; :measures :heat . :heat a :Quantity ; :unit :joule .",
            {"schema axioms": 1, ANNOTATIONS: 3, PLUMBING: 1},
        ),
        (
            ":q a rdf:Property ; :replacedBy :p, :r . :retired :replacedBy :p .",
            {ANNOTATIONS: 3, PLUMBING: 1},
        ),
        ("<urn:kgc:run:1> a <urn:kgc:Run> ; :used :a .", {"records written by kgc-store": 2}),
        ("schema:Monday a schema:DayOfWeek ; :source :s .", {ANNOTATIONS: 2}),
    ],
)
def test_what_is_not_a_fact_is_counted_by_reason(turtle, left_out):
    knowledge = knowledge_of(":a :p :b . " + turtle)
    assert triple_names(knowledge, knowledge.graph.facts) == {"a p b"}
    assert knowledge.terms.entities == [f"{EX}a", f"{EX}b"]
    assert knowledge.left_out == left_out


@pytest.mark.parametrize(
    "turtle",
    [
        ":a a skos:Concept ; skos:broader :b .",
        ":a :diagnosis :b . :b a owl:Class ; rdfs:subClassOf :Disease .",
        ":a a rdfs:Class ; :p :b .",
        ":a :p :b ; rdfs:subClassOf :c . :d a :a .",
        ":a :p :b ; a rdf:Seq ; rdf:_1 :c .",
        ":a :p [] .",
    ],
)
def test_links_that_resemble_plumbing_are_facts(turtle):
    assert len(knowledge_of(turtle).graph.facts) == 1


def test_typed_things_are_entities_and_blank_nodes_come_last():
    knowledge = knowledge_of("<urn:z> :p [] . <A:a> a :A . :A rdfs:subClassOf :B . :Unused rdfs:subClassOf :B .")
    assert knowledge.terms.entities[:2] == ["A:a", "urn:z"]
    assert knowledge.graph.anonymous.tolist() == [False, False, True]
    assert knowledge.terms.classes == [f"{EX}A", f"{EX}B"]


def test_other_predicates_can_carry_types_and_subclasses():
    turtle = ":ann :P31 :poet ; :P106 :poet . :poet :P279 :writer ."
    knowledge = knowledge_of(turtle, type_predicate=f"{EX}P31", subclass_predicate=f"{EX}P279")
    assert triple_names(knowledge, knowledge.graph.facts) == {"ann P106 poet"}
    assert type_names(knowledge, Entailment(knowledge.graph).type_deductions()) == {"ann writer"}
    with pytest.raises(InputError, match=r"P13.*--type-predicate"):
        knowledge_of(turtle, type_predicate=f"{EX}P13")


@pytest.mark.parametrize("turtle", ["", ":a a :A .", ":a :p :b .", ":p rdfs:domain :A ."])
def test_bare_graphs_close_to_nothing(turtle):
    graph = knowledge_of(turtle).graph
    entailment, typing = Entailment(graph), close_types(graph)
    assert len(entailment.deductions()) == len(entailment.type_deductions()) == 0
    assert not typing.violations(graph.facts).any()
    assert not vetoed(graph, typing, graph.facts).any()
    assert len(hold_out(graph, 0.1, np.random.default_rng(0))[1]) == 0


def test_a_list_that_loops_or_breaks_off_ends():
    knowledge = knowledge_of("""
        :p rdfs:domain [ owl:unionOf _:loop ] ; rdfs:range [ owl:unionOf [ rdf:first :A ] ] .
        _:loop rdf:first :A ; rdf:rest _:loop .  :a a :A .  :x :p :x .""")
    assert not close_types(knowledge.graph).violations(np.array([[0, 0, 0], [1, 0, 1]])).any()


@pytest.mark.parametrize("seed", range(10))
def test_ids_depend_on_neither_row_order_nor_blank_labels(seed):
    def shuffled(order):
        addresses = ":e1 :at [ :in [ :in :e2 ] ], [ :in [ :in :e3 ] ] . :p0 schema:rangeIncludes :C1, :C2 ."
        triples = list(random_ontology(seed, constraints=True).parse(data=PREFIXES + addresses))
        random.Random(order).shuffle(triples)
        return triples

    first, second = knowledge_of(shuffled(1)), knowledge_of(shuffled(2))
    assert np.array_equal(first.graph.facts, second.graph.facts)
    assert first.fingerprint == second.fingerprint


def test_the_fingerprint_follows_facts_types_and_axioms_but_not_literals():
    base = ":a :p :b ; a :A ."
    changes = [
        "",
        ":b :p :a .",
        ":b a :A .",
        ":p rdfs:range :A .",
        ":p a owl:FunctionalProperty .",
        ":a owl:sameAs :b .",
    ]
    prints = [knowledge_of(base + change).fingerprint for change in changes]
    assert len({*prints, knowledge_of(base.replace(":b", ":c")).fingerprint}) == len(changes) + 1
    assert knowledge_of(base + ':a :name "Ann" .').fingerprint == prints[0]


def test_knowledge_is_saved_without_pickle():
    knowledge, file = knowledge_of(random_ontology(1, constraints=True)), io.BytesIO()
    np.savez(file, **knowledge.to_arrays())
    restored = Knowledge.from_arrays(np.load(io.BytesIO(file.getvalue()), allow_pickle=False))
    assert restored.fingerprint == knowledge.fingerprint
    assert (restored.terms, restored.declarations) == (knowledge.terms, knowledge.declarations)


def test_splits_share_ids_and_only_training_facts_are_known():
    schema = ":p rdfs:range :A . :a a :B . :stranger a :B ; :p :a ."
    knowledge, valid, test = build_splits(*map(links_of, (":a :p :b .", ":a :p :c .", ":d :q :a . :d a :A .", schema)))
    assert knowledge.terms.entities == [f"{EX}{name}" for name in "abcd"]
    names = [triple_names(knowledge, facts) for facts in (knowledge.graph.facts, valid, test)]
    assert names == [{"a p b"}, {"a p c"}, {"d q a"}]
    assert type_names(knowledge, np.argwhere(close_types(knowledge.graph).classes.toarray())) == {"a B", "b A"}


def test_the_examples_missing_facts_are_neither_entailed_nor_ruled_out():
    knowledge = knowledge_of(rdflib.Graph().parse(FIXTURES / "countries.ttl"))
    graph, entities, predicates = knowledge.graph, knowledge.terms.entity_ids, knowledge.terms.predicate_ids
    left_out = rdflib.Graph().parse(FIXTURES / "countries-missing.ttl")
    missing = np.array([[entities[str(s)], predicates[str(p)], entities[str(o)]] for s, p, o in left_out])
    typing = close_types(graph)
    assert 0.05 < len(missing) / (len(missing) + len(graph.facts)) < 0.08
    assert not Entailment(graph).holds(missing).any()
    assert not vetoed(graph, typing, missing).any()
    assert not typing.violations(missing).any()


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 2**24), st.integers(0, 3), st.integers(0, 2**31 - 1))))
def test_distinct_rows_are_sorted_without_repeats(rows):
    assert distinct_rows(np.array(rows * 2, np.int32).reshape(-1, 3)).tolist() == sorted(map(list, set(rows)))


def test_keys_that_would_overflow_are_refused():
    with pytest.raises(InputError, match="too many entities"):
        pack(np.zeros((1, 3), np.int32), (2**30, 8, 2**30))
