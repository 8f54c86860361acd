"""The model's API with the paper's method: Example 4.1, expert weights, saving, and what goes wrong."""

import zipfile
from dataclasses import replace

import numpy as np
import pytest
from jobs import FIXTURES
from rdflib import Namespace, URIRef
from worlds import NS, iris, knowledge_of, society

from kgc_store import KgcError, Learning, Model, Selection, train
from kgc_store.graph import build_graph
from kgc_store.learn import archive, checkpoint
from kgc_store.store import read_file_links

EX = Namespace("http://example.org/literature/")
PAPER = Learning(rerank=False, dim=16, epochs=30, threads=1)


@pytest.fixture(scope="module")
def shakespeare():
    return build_graph(read_file_links([FIXTURES / "shakespeare.ttl"]))


@pytest.fixture(scope="module")
def people():
    facts, schema = society(120, 0)
    return knowledge_of(facts | schema)


def expert(tmp_path, text):
    (tmp_path / "weights.ttl").write_text(f"PREFIX : <{EX}> PREFIX kgc: <urn:kgc:> {text}")
    return replace(PAPER, weights_file=tmp_path / "weights.ttl")


@pytest.mark.parametrize("weights", ["after", "joint"])
def test_example_4_1_othello_is_a_likelier_tragedy_than_england(shakespeare, tmp_path, weights):
    model = train(shakespeare, replace(expert(tmp_path, ":genre kgc:domainWeight 2.5 ."), schema_weights=weights))
    ids = shakespeare.terms.entity_ids
    model.embeddings.table[ids[str(EX.England)]] = model.embeddings.table[ids[str(EX.Othello)]]
    othello, england = (model.explain(subject, EX.genre, EX.Tragedy) for subject in (EX.Othello, EX.England))
    assert othello.f == pytest.approx(england.f, abs=1e-5)
    assert (othello.domain_penalty, england.domain_penalty) == (0, 2.5)
    assert england.domain_axioms[0].classes == (str(EX.LiteraryWork),)
    assert model.score(EX.England, EX.genre, EX.Tragedy) == pytest.approx(othello.prediction.score - 2.5, abs=1e-5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (":genre kgc:domainWeight -1 .", "write a number"),
        (':genre kgc:domainWeight "2,5" .', "write a number"),
        (":genre kgc:domainWeight 1, 2 .", "two values"),
        (":genre kgc:domainweight 1 .", "write kgc:domainWeight"),
        (":gnere kgc:domainWeight 1 .", "did you mean"),
        (":genre a :Thing .", "fixes no weight"),
        (":genre kgc:domainWeight", "line 1"),
    ],
)
def test_a_wrong_weights_file_names_the_cause(shakespeare, tmp_path, text, cause):
    with pytest.raises(KgcError, match=cause):
        train(shakespeare, expert(tmp_path, text))


def test_a_graph_too_small_to_judge_claims_no_confidence(shakespeare):
    model = train(shakespeare)
    assert "too few" in model.summary["no_confidence"]
    assert model.complete() == []
    guesses = model.complete(Selection(min_confidence=0, limit=3))
    assert [each.confidence for each in guesses] == [None] * 3


@pytest.mark.parametrize("name", ["unstructured", "transe", "scale"])
def test_predictions_by_score_are_new_ordered_and_no_loops(people, name):
    facts, _ = society(120, 0)
    model = train(people, replace(PAPER, model=name))
    predictions = model.complete(Selection(limit=200))
    scores = [each.score for each in predictions]
    assert len(predictions) == 200
    assert scores == sorted(scores, reverse=True)
    assert scores[0] == pytest.approx(model.score(*predictions[0].triple))
    assert not {tuple(map(str, each.triple)) for each in predictions} & facts
    assert all(each.subject != each.object and each.predicate != URIRef(NS + "bornIn") for each in predictions)
    assert all(weight >= 0 for pair in model.schema_weights.values() for weight in pair)
    assert np.linalg.norm(model.vector(NS + "person3")) == pytest.approx(1, abs=1e-4)


def test_a_model_loads_as_it_was_saved(people, tmp_path):
    model = train(people, PAPER)
    model.save(tmp_path / "model")
    loaded = Model.load(tmp_path / "model")
    assert loaded.complete() == model.complete()
    assert (loaded.learning, loaded.schema_weights) == (model.learning, model.schema_weights)


def test_damaged_and_newer_files_are_refused_clearly(people, tmp_path, monkeypatch):
    path = tmp_path / "model"
    train(people, PAPER).save(path)
    whole = path.read_bytes()
    assert all(name.endswith(".npy") for name in zipfile.ZipFile(path).namelist())
    for damaged in (b"", whole[:2000], whole[:-9000] + bytes(3000) + whole[-6000:], b"text"):
        path.write_bytes(damaged)
        with pytest.raises(KgcError, match="damaged"):
            Model.load(path)
    path.write_bytes(whole)
    monkeypatch.setattr(archive, "FORMAT", 0)
    with pytest.raises(KgcError, match="upgrade kgc-store"):
        Model.load(path)


@pytest.mark.parametrize("name", ["transe", "complex"])
def test_an_interrupted_training_goes_on_to_the_same_result(people, tmp_path, monkeypatch, name):
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN", 0)
    monkeypatch.setattr(checkpoint, "PATIENCE", 0)
    learning, epochs = replace(PAPER, model=name), []

    def interrupt(stage, done, total):
        if stage == "embeddings" and done > 12:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(people, learning, checkpoint=tmp_path / "checkpoint", progress=interrupt)
    resumed = train(people, learning, checkpoint=tmp_path / "checkpoint", progress=lambda *step: epochs.append(step))
    assert min(done for stage, done, _ in epochs if stage == "embeddings") > 12
    assert np.array_equal(resumed.embeddings.table, train(people, learning).embeddings.table)


def test_what_cannot_be_learned_or_asked_says_why(people):
    with pytest.raises(KgcError, match="nothing to learn"):
        train(knowledge_of(iris([("a", "http://www.w3.org/1999/02/22-rdf-syntax-ns#type", "B")])))
    for name in ("scale", "complex"):
        with pytest.raises(KgcError, match="diverged"):
            train(people, replace(PAPER, model=name, learning_rate=1e30))
    with pytest.raises(KgcError, match="dot only"):
        train(people, Learning(model="complex", distance="l1"))
    with pytest.raises(KgcError, match=r"no entity <.*persn1>; did you mean"):
        train(people, PAPER).score(NS + "persn1", NS + "bornIn", NS + "town1")
