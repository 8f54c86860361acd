import itertools
from pathlib import Path

import numpy as np
import owlrl
import pytest
import rdflib
from graphs import EX, knowledge_of, random_ontology, triple_ids, triple_names, type_names, with_facts
from rdflib import OWL, RDF, RDFS, URIRef
from scipy.sparse.csgraph import shortest_path

from kgc_store.arrays import relation
from kgc_store.errors import InputError
from kgc_store.graph import Axiom, Entailment, close_types, describe_constraint, hold_out
from kgc_store.graph.reach import Reach

FIXTURES = Path(__file__).parents[1] / "fixtures"


def violations(knowledge, *triples):
    return close_types(knowledge.graph).violations(triple_ids(knowledge, *triples)).tolist()


def every_triple(graph):
    entities = range(graph.n_entities)
    return np.array(list(itertools.product(entities, range(graph.schema.n_properties), entities)))


@pytest.mark.parametrize("seed", range(25))
def test_closure_agrees_with_owlrl(seed):
    source = random_ontology(seed)
    knowledge = knowledge_of(source)
    graph, terms = knowledge.graph, knowledge.terms
    closed = source + rdflib.Graph()
    owlrl.DeductiveClosure(owlrl.OWLRL_Semantics).expand(closed)
    local = {tuple(term.removeprefix(EX) for term in t) for t in closed if all(isinstance(x, URIRef) for x in t)}
    entities = {entity.removeprefix(EX) for entity in terms.entities}
    facts = {f"{s} {p} {o}" for s, p, o in local if p[0] == "p" and {s, o} <= entities}
    types = {f"{s} {o}" for s, p, o in local if p == str(RDF.type) and s in entities and o[0] == "C"}

    entailment, candidates = Entailment(graph), every_triple(graph)
    assert triple_names(knowledge, candidates[entailment.holds(candidates)]) == facts
    assert triple_names(knowledge, entailment.deductions()) == facts - triple_names(knowledge, graph.facts)
    assert type_names(knowledge, entailment.type_deductions()) == types - type_names(knowledge, graph.types)

    typing = close_types(graph)
    for (p, predicate), side in itertools.product(enumerate(terms.predicates), (0, 1)):
        # A constraint is met exactly if using the predicate would entail no new type.
        probe, other = EX[f"probe-{p}-{side}"], EX[f"other-{p}-{side}"]
        source.add((other, URIRef(predicate), probe) if side else (probe, URIRef(predicate), other))
    owlrl.DeductiveClosure(owlrl.OWLRL_Semantics).expand(source)
    for p, side in itertools.product(range(graph.n_predicates), (0, 1)):
        needed = set(source.objects(EX[f"probe-{p}-{side}"], RDF.type)) - {OWL.Thing}
        inside = [e for e, iri in enumerate(terms.entities) if needed <= set(closed.objects(URIRef(iri), RDF.type))]
        assert (typing.constraint[p, side] >= 0) == bool(needed)
        loops = np.array([[e, p, e] for e in range(graph.n_entities)])
        assert np.flatnonzero(~typing.violations(loops)[:, side]).tolist() == inside


@pytest.mark.parametrize("seed", range(20))
def test_reach_agrees_with_shortest_paths(seed):
    rng = np.random.default_rng(seed)
    n = 30
    edges = relation(*rng.integers(n, size=(2, 3 * seed)), (n, n))
    expected = edges.toarray() @ np.isfinite(shortest_path(edges))
    reach = Reach(edges, "paths")
    assert (reach.holds(*np.indices((n, n)).reshape(2, -1)) == expected.ravel()).all()
    assert sorted(zip(*reach.pairs(), strict=True)) == list(zip(*expected.nonzero(), strict=True))


def test_a_closure_too_large_to_list_still_answers_and_refuses_deductions():
    ring = [(EX[f"e{i}"], EX.near, EX[f"e{(i + 1) % 20_000}"]) for i in range(20_000)]
    knowledge = knowledge_of([*ring, (EX.near, RDF.type, OWL.TransitiveProperty)])
    entailment = Entailment(knowledge.graph)
    assert entailment.holds(triple_ids(knowledge, "e900 near e7")).all()
    with pytest.raises(InputError, match="transitive property would take more than 100,000,000"):
        entailment.deductions()


def test_england_is_no_tragedy():
    knowledge = knowledge_of((FIXTURES / "shakespeare.ttl").read_text().replace("/literature/", "/"))
    assert violations(knowledge, "Othello genre Tragedy", "England genre Tragedy") == [[False, False], [True, False]]


def test_several_domains_are_an_intersection_and_equal_ones_share_an_id():
    knowledge = knowledge_of("""
        :p rdfs:domain :A, :B ; rdfs:range owl:Thing, rdfs:Resource .
        :q rdfs:domain [ owl:intersectionOf (:A :B) ], :Wide .  :A rdfs:subClassOf :Wide .
        :x :p :y ; :q :y .  :a a :A .  :ab a :A, :B .""")
    assert violations(knowledge, "a p a", "ab p a", "ab q a") == [[True, False], [False, False], [False, False]]
    assert knowledge.graph.schema.constraint.tolist() == [[0, -1], [0, -1]]


@pytest.mark.parametrize("axiom", ["rdfs:domain [ owl:unionOf (:A :B) ]", "schema:domainIncludes :A, :B"])
def test_a_union_admits_each_member_and_entails_none(axiom):
    knowledge = knowledge_of(f":p {axiom} . :x :p :y . :a a :A . :b a :Sub . :Sub rdfs:subClassOf :B . :c a :C .")
    assert [g for g, _ in violations(knowledge, "a p y", "b p y", "x p a", "c p y")] == [False, False, False, True]
    assert type_names(knowledge, Entailment(knowledge.graph).type_deductions()) == {"b B"}
    assert [axiom.classes for axiom in describe_constraint(knowledge, 0, 0)] == [(f"{EX}A", f"{EX}B")]


def test_a_union_with_the_top_class_is_no_constraint():
    knowledge = knowledge_of(":p schema:rangeIncludes :A, schema:Thing . :x :p :y .")
    assert close_types(knowledge.graph).constraint[0, 1] < 0


def test_axioms_of_schema_org_apply_to_its_other_spelling():
    knowledge = knowledge_of("""
        schema:knows schema:rangeIncludes schema:Person .
        :a <http://schema.org/knows> :b .  :c a <http://schema.org/Person> .""")
    outside = close_types(knowledge.graph).violations(np.array([[0, 0, e] for e in range(3)]))[:, 1]
    assert outside.tolist() == [True, False, False]


def test_a_constraint_is_explained_by_the_axioms_it_inherits():
    knowledge = knowledge_of("""
        :wrote rdfs:subPropertyOf :made ; rdfs:range :Book .  :madeBy owl:inverseOf :made ; rdfs:domain :Work .
        :made rdfs:domain :Agent .  :a :wrote :b .""")
    assert set(describe_constraint(knowledge, 0, 1)) == {
        Axiom(f"{EX}wrote", str(RDFS.range), (f"{EX}Book",)),
        Axiom(f"{EX}madeBy", str(RDFS.domain), (f"{EX}Work",)),
    }


def test_facts_that_are_held_out_contribute_no_types():
    knowledge = knowledge_of(":p rdfs:domain :A . :x :p :y . :z :p :y . :z a :B .")
    graph = with_facts(knowledge.graph, triple_ids(knowledge, "z p y"))
    typing = close_types(graph)
    assert type_names(knowledge, np.argwhere(typing.classes.toarray())) == {"z A", "z B"}
    assert type_names(knowledge, np.argwhere(typing.asserted.toarray())) == {"z B"}


@pytest.mark.parametrize("seed", range(15))
def test_canonical_keys_are_equal_exactly_for_triples_that_entail_each_other(seed):
    graph = knowledge_of(random_ontology(seed)).graph
    triples = every_triple(graph)
    triples = triples[(triples[:, 1] < graph.n_predicates) & (triples[:, ::2] < 3).all(axis=1)]
    triples = triples[graph.same[triples[:, 0]] != graph.same[triples[:, 2]]]
    entails = np.array([Entailment(with_facts(graph, triple[None])).holds(triples) for triple in triples])
    keys = Entailment(graph).canonical(triples)
    assert ((keys[:, None] == keys) == (entails & entails.T)).all()


@pytest.mark.parametrize("seed", range(25))
def test_folds_are_disjoint_and_nothing_held_out_is_entailed(seed):
    graph = knowledge_of(random_ontology(seed)).graph
    graph = with_facts(graph, np.concatenate([graph.facts, Entailment(graph).deductions()[::2]]))
    graph = with_facts(graph, graph.facts[graph.facts[:, 1] < graph.n_predicates])
    seen = []
    for fold in range(4):
        rest, held = hold_out(graph, 0.25, np.random.default_rng(seed), fold)
        assert not Entailment(rest).holds(held).any()
        assert sorted(rest.facts.tolist() + held.tolist()) == graph.facts.tolist()
        seen += map(tuple, held.tolist())
    assert len(seen) == len(set(seen))
    assert len(seen) == len(graph.facts) or graph.schema.transitive.any()


def test_a_fact_is_held_out_with_its_copies():
    facts = "".join(f":a{i} :child :b{i} ; :kin :b{i} . :b{i} :parent :a{i} ; :kin :a{i} ." for i in range(50))
    axioms = ":child owl:inverseOf :parent ; rdfs:subPropertyOf :kin . :kin a owl:SymmetricProperty ."
    _, held = hold_out(knowledge_of(axioms + facts).graph, 0.2, np.random.default_rng(0))
    assert np.bincount(held[:, 1]).tolist() == [10, 20, 10]
    assert len(np.unique(held[:, ::2])) == 20
