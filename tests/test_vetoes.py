import numpy as np
import pytest
from graphs import knowledge_of, random_ontology, triple_ids, type_ids, with_facts

from kgc_store.graph import Entailment, close_types, consistent, consistent_types, vetoed, vetoed_types

WORLD = """
    :bornIn a owl:FunctionalProperty ; rdfs:domain :Person ; rdfs:range :Place .
    :birthplaceOf owl:inverseOf :bornIn .
    :passport a owl:InverseFunctionalProperty .
    :parent a owl:AsymmetricProperty .  :mother rdfs:subPropertyOf :parent .
    :knows a owl:IrreflexiveProperty .
    :inside a owl:TransitiveProperty, owl:IrreflexiveProperty .
    :City rdfs:subClassOf :Place .  [] a owl:AllDisjointClasses ; owl:members (:Person :Place :Unused) .

    :ann :bornIn :rome ; :passport :p1 ; :parent :bob ; :knows :bob ; owl:sameAs :anna .
    :anna a :Person .  :paris a :City ; :birthplaceOf :cy .  :cy :mother :ann ; :passport :p2 .
    :rome :inside :italy .  :italy :inside :europe .  :x :knows :y .
"""


@pytest.fixture(scope="module")
def world():
    knowledge = knowledge_of(WORLD)
    return knowledge, knowledge.graph, close_types(knowledge.graph)


@pytest.mark.parametrize(
    ("triple", "veto"),
    [
        ("bob bornIn rome", False),
        ("ann bornIn paris", True),
        ("anna bornIn paris", True),
        ("anna bornIn rome", False),
        ("cy bornIn rome", True),
        ("paris birthplaceOf ann", True),
        ("bob passport p1", True),
        ("ann passport x", False),
        ("bob parent ann", True),
        ("bob mother ann", True),
        ("ann parent cy", True),
        ("bob mother bob", True),
        ("ann knows anna", True),
        ("bob knows ann", False),
        ("europe inside rome", True),
        ("paris bornIn rome", True),
        ("bob bornIn ann", True),
        ("x bornIn x", True),
        ("x bornIn y", False),
    ],
)
def test_a_triple_that_contradicts_the_store_is_vetoed(world, triple, veto):
    knowledge, graph, typing = world
    assert vetoed(graph, typing, triple_ids(knowledge, triple)).tolist() == [veto]


def test_only_a_prediction_that_was_kept_displaces_later_ones(world):
    knowledge, graph, typing = world
    run = {
        "bob bornIn x": True,
        "bob bornIn y": False,
        "y bornIn rome": True,  # y would be a place only if the one before had been kept
        "x bornIn rome": False,
        "x birthplaceOf bob": True,
        "x mother y": True,
        "y parent x": False,
    }
    assert consistent(graph, typing, triple_ids(knowledge, *run)).tolist() == list(run.values())


def test_types_are_vetoed_by_disjoint_superclasses(world):
    knowledge, graph, typing = world
    pairs = type_ids(knowledge, "ann City", "rome City", "x City", "x Person", "x Place", "y Person")
    assert vetoed_types(graph, typing, pairs).tolist() == [True, False, False, False, False, False]
    assert consistent_types(graph, typing, pairs).tolist() == [True, True, True, False, True, True]


def test_a_contradiction_already_in_the_store_vetoes_nothing():
    knowledge = knowledge_of(":A owl:disjointWith :B . :p rdfs:domain :A . :x a :A, :B . :y :p :z .")
    assert not vetoed(knowledge.graph, close_types(knowledge.graph), triple_ids(knowledge, "x p z")).any()


def test_no_predictions_give_empty_answers(world):
    _, graph, typing = world
    for check, width in ((vetoed, 3), (consistent, 3), (vetoed_types, 2), (consistent_types, 2)):
        assert check(graph, typing, np.zeros((0, width), np.int32)).shape == (0,)


def contradictory(graph):
    """Judged on the whole closure, as a cube."""
    schema, distinct = graph.schema, np.unique(graph.same)
    cube = np.stack(np.meshgrid(distinct, np.arange(schema.n_properties), distinct, indexing="ij"), axis=-1)
    holds = Entailment(graph).holds(cube.reshape(-1, 3)).reshape(cube.shape[:3]).swapaxes(0, 1)
    classes = close_types(graph).classes.toarray()
    return bool(
        (holds[schema.functional[::2]].sum(axis=2) > 1).any()
        or (holds[schema.functional[1::2]].sum(axis=1) > 1).any()
        or holds[schema.irreflexive].diagonal(axis1=1, axis2=2).any()
        or (holds & holds.swapaxes(1, 2))[schema.asymmetric].any()
        or (classes @ schema.disjoint.toarray() & classes).any()
    )


@pytest.mark.parametrize("seed", range(40))
def test_vetoes_keep_exactly_what_can_be_added_without_contradiction(seed):
    graph = knowledge_of(random_ontology(seed, constraints=True)).graph.with_types(np.zeros((0, 2), np.int32))
    while contradictory(graph):
        graph = with_facts(graph, graph.facts[1:])
    sizes = graph.n_entities, graph.n_predicates, graph.n_entities
    triples = np.random.default_rng(seed).integers(sizes, size=(12, 3))
    typing = close_types(graph)

    veto = vetoed(graph, typing, triples)
    assert veto.tolist() == [contradictory(with_facts(graph, np.vstack([graph.facts, triple]))) for triple in triples]
    grown = graph
    for triple, kept in zip(triples[~veto], consistent(graph, typing, triples[~veto]), strict=True):
        with_it = with_facts(grown, np.vstack([grown.facts, triple]))
        assert kept != contradictory(with_it)
        grown = with_it if kept else grown
