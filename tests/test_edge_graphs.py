"""Graphs, splits and requests at the edge of what is usual."""

import json
from dataclasses import replace

import numpy as np
import pytest
from graphs import EX, PREFIXES, knowledge_of, links_of, type_ids
from rdflib import RDF

from kgc_store.errors import InputError, LearningError
from kgc_store.graph import build_splits
from kgc_store.learn.effort import Effort
from kgc_store.model import Model, evaluate, evaluate_split, train
from kgc_store.predict.candidates import open_candidates
from kgc_store.settings import Learning, Selection

QUICK = Learning(epochs=2, threads=1)
PLAIN = replace(QUICK, rerank=False)
SHAPES = {
    "one fact": [":a :p :b ."],
    "star": [f":hub :p :e{i} ." for i in range(320)],
    "loops": [f":e{i} :p :e{i} ." for i in range(320)],
    "blank nodes": [f"_:b{i % 31} :p _:b{i % 11} ." for i in range(320)],
    "all entailed": [":p a owl:TransitiveProperty .", *(f":e{i % 18} :p :e{i // 18} ." for i in range(324))],
}
CLUBS = [f":x{i} :{p} :{p}{i % n} ." for i in range(240) for p, n in (("club", 12), ("town", 4))]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_graph_that_cannot_be_judged_gets_a_reason_and_no_predictions(shape):
    model = train(knowledge_of("\n".join(SHAPES[shape])), QUICK)
    assert "to judge predictions by" in model.summary["no_confidence"]
    assert ("entail" in model.summary["no_confidence"]) == (shape == "all entailed")
    assert model.complete() == []
    json.dumps(model.summary, allow_nan=False)


def test_a_graph_that_cannot_be_split_says_so():
    with pytest.raises(LearningError, match="load more data"):
        evaluate_split(knowledge_of(":a :p :b ."), PLAIN)


def measured(*splits):
    result = evaluate(*build_splits(*(links_of("\n".join(lines)) for lines in (*splits, []))), PLAIN)
    return result["leaked_test_facts"], result["train_facts"], result["f_s"]


def test_splits_that_overlap_are_noticed():
    test, known = CLUBS[::7], [line for n, line in enumerate(CLUBS) if n % 7]
    assert measured(known, known[:60], test) == measured(known, [], test)
    assert measured(known, [], test)[0] == 0
    assert measured(known + test[:3], test[2:5], test)[0] == 5


@pytest.fixture(scope="module")
def clubs():
    schema = ":town rdfs:domain :Person . :Person owl:disjointWith :Robot . :r a :Robot . :x1 owl:sameAs :x13 ."
    return train(knowledge_of(schema + "\n".join(CLUBS[:1] + CLUBS[2:])), QUICK)


def with_types(model, confidence, *pairs):
    model = Model(model.knowledge, model.learning, model.completion)
    model.type_candidates = lambda _: (type_ids(model.knowledge, *pairs), *np.full((2, len(pairs)), confidence))
    return model


@pytest.mark.parametrize(("confidence", "winner"), [(1.0, RDF.type), (1e-12, EX.town)])
def test_a_link_and_a_type_of_one_run_never_make_an_entity_of_disjoint_classes(clubs, confidence, winner):
    found = with_types(clubs, confidence, "x0 Robot").complete(Selection(min_confidence=0))
    assert {p.predicate for p in found if p.subject == EX.x0} - {EX.club} == {winner}


def test_names_of_one_entity_get_one_type_prediction(clubs):
    model, types = with_types(clubs, 0.9, "x1 Person", "x13 Person"), Selection(predicates=(RDF.type,))
    assert [p.subject for p in model.complete(types)] == [EX.x1]
    assert model.complete(types, exclude=[(EX.x13, RDF.type, EX.Person)]) == []


def test_any_limit_may_be_asked_for(clubs):
    assert 0 < len(clubs.predict(EX.x0, EX.town, None, limit=10**12)) < clubs.knowledge.graph.n_entities


def test_questions_about_types_are_told_where_to_go(clubs):
    with pytest.raises(InputError, match="types are not scored"):
        clubs.predict(EX.x0, RDF.type, None)
    with pytest.raises(InputError, match="types are not scored"):
        clubs.explain(EX.x0, RDF.type, EX.Robot)
    with pytest.raises(InputError, match="predicts no types"):
        train(clubs.knowledge, PLAIN).complete(Selection(predicates=(RDF.type,)))


def test_candidates_are_proposed_even_when_the_budget_is_spent(clubs):
    assert len(open_candidates(clubs.evidence, Effort(deadline=0))) > 0


def test_a_weight_for_an_unknown_predicate_names_its_file(clubs, tmp_path):
    (path := tmp_path / "expert.ttl").write_text(PREFIXES + ":towns <urn:kgc:rangeWeight> 1 .")
    with pytest.raises(InputError, match=r"expert\.ttl has a weight.*did you mean"):
        train(clubs.knowledge, replace(PLAIN, weights_file=path))


def test_one_predicate_needs_no_tuple(clubs):
    found = clubs.complete(Selection(predicates=EX.town, skip_predicates=EX.club, min_confidence=0))
    assert {p.predicate for p in found} == {EX.town}
