"""The default pipeline on generated worlds, where every prediction can be checked."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from jobs import FIXTURES
from rdflib import RDF, RDFS, URIRef
from worlds import NS, iris, knowledge_of, noise, society, thinned

from kgc_store import Learning, Model, Selection, train

PEOPLE, SEED = 700, 3
TRUTH, SCHEMA = society(PEOPLE, SEED)
LINKS = Selection(skip_predicates=(str(RDF.type),))
ALL_LINKS = replace(LINKS, min_confidence=0)
CITIZEN, BORN = URIRef(NS + "citizenOf"), URIRef(NS + "bornIn")


@cache
def trained(missing):
    facts = thinned(TRUTH, missing, SEED)
    return facts, train(knowledge_of(facts | SCHEMA))


def plain(prediction):
    return tuple(map(str, prediction.triple))


def precision(predictions):
    return np.mean([plain(each) in TRUTH for each in predictions])


def test_a_planted_rule_is_recovered_and_its_grounds_exist():
    facts, model = trained(0.05)
    predictions = [each for each in model.complete(LINKS) if each.predicate == CITIZEN]
    missing = {fact for fact in TRUTH - facts if fact[1] == str(CITIZEN)}
    assert len(missing & set(map(plain, predictions))) > 0.8 * len(missing)
    assert precision(predictions) > 0.9
    planted = [
        rule
        for each in predictions
        for rule in each.rules
        if rule.steps == ((BORN, False), (URIRef(NS + "locatedIn"), False))
    ]
    assert planted[0].confidence > 0.9
    assert planted[0].support > 500
    assert planted[0].text(lambda iri: iri.removeprefix(NS)) == "?x citizenOf ?y if ?x bornIn ?a and ?a locatedIn ?y"


def test_every_cited_rule_leads_to_its_prediction():
    facts, model = trained(0.05)
    links, kinds = {}, set()
    for s, p, o in facts | SCHEMA | {(s, p, NS + "Agent") for s, p, o in SCHEMA if o == NS + "Person"}:
        links.setdefault((s, p, False), set()).add(o)
        links.setdefault((o, p, True), set()).add(s)
    for prediction in model.complete(replace(ALL_LINKS, limit=600)):
        for rule in prediction.rules:
            ends = plain(prediction)[:: 2 if rule.anchor == "subject" else -2]
            reached = {ends[0]}
            for predicate, inverse in rule.steps:
                reached = {there for here in reached for there in links.get((here, str(predicate), inverse), ())}
            assert str(rule.body_constant or ends[1]) in reached
            assert str(rule.head_constant or ends[1]) == ends[1]
            kinds.add((len(rule.steps), rule.head_constant is None))
    assert kinds == {(1, True), (2, True), (3, True), (1, False)}


@pytest.mark.parametrize("missing", [0.05, 0.3])
def test_confidence_bands_match_the_truth_and_do_not_overclaim(missing):
    _, model = trained(missing)
    # On a graph this small, one backtest places the top band only to within about 0.04.
    models = [model, *(train(model.knowledge, replace(model.learning, seed=seed)) for seed in (1, 2))]
    lists = [each.complete(replace(LINKS, min_confidence=0.2)) for each in models]
    predictions = [each for own in lists for each in own]
    confidences, right = np.array([(each.confidence, plain(each) in TRUTH) for each in predictions]).T
    assert all((np.diff([each.confidence for each in own]) <= 0).all() for own in lists)
    assert confidences.max() < 1
    bands, gap = np.digitize(confidences, [0.4, 0.6, 0.8]), 0
    for band in set(bands):
        claimed, seen, size = confidences[bands == band].mean(), right[bands == band].mean(), (bands == band).sum()
        assert claimed - seen < 2 * np.sqrt(claimed * (1 - claimed) / (size / len(models)))  # the lists overlap
        gap += abs(claimed - seen) * size
    assert gap / len(predictions) < 0.12
    assert model.summary["missing_share"] == pytest.approx(missing, abs=0.05)
    assert model.summary["missing_share_source"] == ("assumed" if missing == 0.05 else "estimated")


def test_a_complete_store_is_recognised():
    _, model = trained(0)
    assert model.summary["missing_share"] < 0.01
    assert model.complete() == []
    assert model.complete(replace(ALL_LINKS, limit=1))[0].confidence < 0.1


def test_a_random_graph_yields_nothing():
    assert train(knowledge_of(noise(150, 1500, 0))).complete() == []


def test_a_filled_functional_slot_gets_nothing_and_an_empty_one_at_most_one_value():
    facts, model = trained(0.05)
    subjects = [str(each.subject) for each in model.complete(replace(ALL_LINKS, predicates=(str(BORN),)))]
    assert len(subjects) == len(set(subjects)) > 10
    assert not set(subjects) & {s for s, p, _ in facts if p == str(BORN)}


def test_precision_picks_the_longest_list_that_is_expected_to_meet_it():
    _, model = trained(0.3)
    everything = np.array([each.confidence for each in model.complete(ALL_LINKS)])
    chosen = model.complete(replace(LINKS, precision=0.8))
    assert everything[: len(chosen)].mean() >= 0.8 > everything[: len(chosen) + 1].mean()
    assert precision(chosen) > 0.77


def test_excluded_triples_go_and_earlier_ones_stay_just_below_the_threshold():
    _, model = trained(0.05)
    best, *others = model.complete(LINKS)
    assert model.complete(LINKS, exclude=[plain(best)])[:20] == others[:20]
    strict = replace(LINKS, min_confidence=others[20].confidence + 1e-9)
    assert others[20] not in model.complete(strict)
    assert others[20] in model.complete(strict, keep=[plain(others[20])])


def test_questions_get_the_answers_and_confidences_of_the_run():
    _, model = trained(0.05)
    best = next(each for each in model.complete(LINKS) if each.predicate == CITIZEN)
    for answer in (model.predict(best.subject, CITIZEN, None)[0], model.explain(*best.triple).prediction):
        assert answer.triple == best.triple
        assert answer.confidence == pytest.approx(best.confidence, abs=0.01)
    assert best.triple in [each.triple for each in model.predict(None, CITIZEN, best.object, limit=20)]
    towns = model.predict(best.subject, CITIZEN, None, of_class=NS + "Town")
    assert towns
    assert all("town" in each.object for each in towns)


def test_missing_types_are_the_most_specific_that_are_not_entailed():
    facts, schema = society(400, 0)
    married = {s for s, p, _ in facts if p == NS + "spouse"}
    stated = iris((s, RDF.type, "Married" if s in married else "Single") for s, p, _ in facts if p == str(BORN))
    schema |= iris([("Married", RDFS.subClassOf, "Adult"), ("Adult", RDFS.subClassOf, "Person")])
    kept = thinned(stated, 0.06, 0)
    model = train(knowledge_of(facts | schema | kept), Learning(missing_share=0.06, epochs=2))
    found = set(map(plain, model.complete(Selection(predicates=(str(RDF.type),), min_confidence=0.4))))
    assert found <= stated - kept
    assert len(found) > 0.8 * len(stated - kept)
    assert {o for _, _, o in found} == {NS + "Married", NS + "Single"}

    # The next night every id moves, a class is gone, and the network is not trained again.
    later = {triple for triple in facts | schema | kept if NS + "Language" not in triple}
    later |= iris([("aNewcomer", "aLink", "person1"), ("aNewcomer", RDF.type, "AClass")])
    later |= iris([("speaks", RDFS.range, "Tongue")])
    updated = train(knowledge_of(later), model.learning, previous=model)
    assert updated.types.calibration is model.types.calibration
    again = set(map(plain, updated.complete(Selection(predicates=(str(RDF.type),), min_confidence=0.4))))
    assert len(again & found) > 0.9 * len(found)


def test_the_same_graph_and_seed_give_the_same_predictions_in_any_row_order():
    triples = sorted(thinned(society(100, 0)[0], 0.05, 0))
    first, second = (
        train(knowledge_of(rows), Learning(threads=2)).complete(ALL_LINKS) for rows in (triples, triples[::-1])
    )
    assert first == second
    assert first


def test_a_saved_model_answers_as_before(tmp_path):
    _, model = trained(0.05)
    model.save(tmp_path / "model")
    loaded = Model.load(tmp_path / "model")
    assert loaded.complete() == model.complete()
    assert loaded.predict(NS + "person1", CITIZEN, None) == model.predict(NS + "person1", CITIZEN, None)


def test_a_small_change_is_learned_from_the_saved_model():
    facts, model = trained(0.05)
    gone = {fact for fact in facts | SCHEMA if NS + "person0" in fact}
    newcomer = [("aNewcomer", "bornIn", "town5"), ("aNewcomer", "worksFor", "firm2"), ("aNewcomer", "livesIn", "town2")]
    friends = [(f"person{a}", "aFriendOf", f"person{a ^ 1}") for a in range(10, 50) if a != 20]
    added = iris([*newcomer, ("aNewcomer", RDF.type, "Person"), *friends])
    updated = train(knowledge_of((facts | SCHEMA | added) - gone), previous=model)
    before, after = (set(map(plain, each.complete(LINKS))) for each in (model, updated))
    assert updated.summary["training"] == "incremental"
    assert len(before & after) > 0.9 * len(before)
    assert (NS + "aNewcomer", str(CITIZEN), NS + "country5") in after
    assert plain(updated.predict(NS + "person20", NS + "aFriendOf", None)[0])[2] == NS + "person21"
    assert (
        updated.vector(NS + "person99") @ model.vector(NS + "person99")
        > 0.9 * (model.vector(NS + "person99") ** 2).sum()
    )


def test_a_large_or_unforeseen_change_is_learned_anew():
    quick = Learning(rerank=False, model="complex", epochs=10)
    facts = thinned(TRUTH, 0.05, SEED)
    model = train(knowledge_of(facts | SCHEMA), quick)
    strange = iris((f"person{n}", "citizenOf", f"firm{n % 30}") for n in range(150))
    for changed in (thinned(facts, 0.2, 1), facts | strange):
        assert train(knowledge_of(changed | SCHEMA), quick, previous=model).summary["training"] == "full"
    assert (
        train(knowledge_of(thinned(facts, 0.01, 1) | SCHEMA), quick, previous=model).summary["training"]
        == "incremental"
    )


def test_a_model_of_format_1_still_opens():
    model = Model.load(FIXTURES / "model-format-1.npz")
    world = "http://example.org/world/"
    best = model.complete()[0]
    assert best.confidence > 0.8
    assert model.explain(*best.triple).prediction.confidence == pytest.approx(best.confidence, abs=0.01)
    assert str(best.subject).startswith(world)
