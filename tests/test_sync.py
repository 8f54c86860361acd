"""The job from end to end, and the RDF it writes."""

import re
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pyoxigraph as ox
import pytest
import rdflib
from jobs import (
    COUNTRIES,
    FACTS,
    QUICK,
    WORLD,
    load_countries,
    predicted,
    quads,
    quick_job,
    select,
    update,
)

import kgc_store
from kgc_store import Job, Output, Running, open_store, saved_model, sync_store
from kgc_store.publish.records import prediction_iri
from kgc_store.store import read_file_links
from kgc_store.store.credentials import Credentials

DOCS = Path(__file__).parents[1] / "docs"


@pytest.fixture(scope="module")
def completed(tmp_path_factory, completed_template, countries_template):
    """A default run, with the model that the session shares: its job, its outcome, and the source before any run."""
    folder = shutil.copytree(completed_template, tmp_path_factory.mktemp("default") / "completed")
    store, before = folder / "store", quads(countries_template, own=False)
    job = Job(store, running=Running(state=folder / "state"), output=Output(assert_above=0.6))
    return job, sync_store(job), before


def test_a_default_run_finds_what_was_left_out_and_leaves_the_source_alone(completed):
    job, outcome, before = completed
    left_out = read_file_links([COUNTRIES.with_name("countries-missing.ttl")])
    truth = {tuple(left_out.terms[term] for term in triple) for triple in left_out.triples}
    found = predicted(job.store)
    assert (outcome.status, outcome.written) == ("published", len(found))
    assert len(truth & found.keys()) > max(30, len(found) / 2)
    assert quads(job.store, own=False) == before


def test_each_record_is_whole(completed):
    job, outcome, _ = completed
    rows = select(
        job.store,
        """SELECT ?x ?s ?p ?o ?score ?confidence (DATATYPE(?score) AS ?kind) ?run { GRAPH kgc:predictions {
            ?x a kgc:Prediction, rdf:Statement ; rdf:subject ?s ; rdf:predicate ?p ; rdf:object ?o ;
                kgc:score ?score ; kgc:confidence ?confidence ; prov:wasGeneratedBy ?run .
            FILTER EXISTS { ?x kgc:schemaCheck ?check } } }""",
    )
    assert len(rows) == outcome.written
    model = saved_model(job)
    for node, *triple, score, confidence, kind, run in rows:
        assert node == prediction_iri(triple)
        assert 0.5 <= float(confidence) < 1
        assert (kind, run) == (str(rdflib.XSD.decimal), f"urn:kgc:run:{outcome.run.id}")
        if triple[1] != str(rdflib.RDF.type):
            assert float(score) == pytest.approx(model.score(*map(rdflib.URIRef, triple)), abs=1e-3)


def test_a_predictions_iri_depends_on_the_triple_alone():
    assert prediction_iri(("urn:s", "urn:p", "urn:o")) == "urn:kgc:prediction:0a02d2a8451698a1"


def test_a_rule_can_be_grounded_by_sparql_though_no_fact_is_copied(completed):
    job, _, _ = completed
    cited = select(
        job.store,
        """SELECT ?s ?o ?body ?support ?confidence { GRAPH kgc:predictions {
            ?x rdf:subject ?s ; rdf:predicate ?p ; rdf:object ?o ; kgc:rule ?rule .
            ?rule a kgc:Rule ; kgc:head ?p ; kgc:support ?support ; kgc:ruleConfidence ?confidence ; rdfs:label ?text ;
                kgc:step [ kgc:position 1 ; kgc:backward ?body ] .
            FILTER NOT EXISTS { ?rule kgc:step/kgc:position 2 } FILTER NOT EXISTS { ?rule kgc:anchor ?end } } }""",
    )
    assert cited
    facts = set(select(job.store, f"SELECT ?s ?p ?o {{ GRAPH <{FACTS}> {{ ?s ?p ?o }} }}"))
    for s, o, body, support, confidence in cited:
        assert (o, body, s) in facts
        assert int(support) > 0
        assert 0 < float(confidence) <= 1
    assert not facts & set(select(job.store, "SELECT ?s ?p ?o { GRAPH kgc:predictions { ?s ?p ?o } }"))
    assert not facts & predicted(job.store).keys()


def test_the_run_and_the_weights_can_be_queried(completed):
    job, outcome, _ = completed
    ((version, graph, facts, seed, quality, share, source),) = select(
        job.store,
        """SELECT ?version ?graph ?facts ?seed ?quality ?share ?source { GRAPH kgc:predictions {
            kgc:predictions prov:wasGeneratedBy ?run .
            ?run a prov:Activity ; prov:startedAtTime ?start ; prov:endedAtTime ?end ; kgc:version ?version ;
                prov:used ?graph ; kgc:facts ?facts ; kgc:setting [ kgc:name "seed" ; kgc:value ?seed ] ;
                kgc:quality ?quality ; kgc:missingShare ?share ; kgc:missingShareSource ?source .
            FILTER (?start < ?end) } }""",
    )
    assert (version, graph, int(facts), seed) == (kgc_store.__version__, FACTS, outcome.run.facts, "0")
    assert float(quality) == pytest.approx(outcome.run.learned["quality"])
    assert 0 <= float(share) < 1
    assert source in ("estimated", "assumed")
    rows = select(
        job.store, "SELECT ?p ?d ?r { GRAPH kgc:predictions { ?p kgc:domainWeight ?d ; kgc:rangeWeight ?r } }"
    )
    weights = saved_model(job).schema_weights
    assert len(rows) == len(weights)
    for predicate, *pair in rows:
        assert tuple(map(float, pair)) == pytest.approx(weights[rdflib.URIRef(predicate)], abs=1e-6)


def test_plain_triples_are_those_above_the_confidence_and_are_not_learned_from(completed):
    job, _, _ = completed
    pattern = "?x rdf:subject ?s ; rdf:predicate ?p ; rdf:object ?o ; kgc:confidence ?c FILTER (?c >= 0.6)"
    sure = select(job.store, f"SELECT ?s ?p ?o {{ GRAPH kgc:predictions {{ {pattern} }} }}")
    plain = select(job.store, "SELECT ?s ?p ?o { GRAPH kgc:asserted { ?s ?p ?o FILTER (STRSTARTS(STR(?s), 'http')) } }")
    assert sure
    assert Counter(plain) == Counter(sure)
    assert sync_store(job).status == "unchanged"


def test_a_run_says_how_many_deductions_it_wrote(kgc, countries):
    assert kgc("sync", countries, *QUICK, "--limit", "1", "--json").json["deductions"] is None
    out = kgc("sync", countries, *QUICK, "--limit", "1", "--deductions").out
    found = select(countries, "SELECT * { GRAPH kgc:deductions { ?s ?p ?o FILTER (STRSTARTS(STR(?s), 'http')) } }")
    assert found
    assert f"Wrote {len(found):,} deductions to <urn:kgc:deductions>." in out
    assert kgc("status", countries, "--json").json["runs"][0]["deductions"] == len(found)
    assert select(countries, "SELECT ?n { GRAPH kgc:runs { ?run kgc:deductionCount ?n } }") == [(str(len(found)),)]


def test_the_documentation_has_every_term(completed):
    job, _, _ = completed
    text = (DOCS / "output.md").read_text(encoding="utf-8")
    used = select(
        job.store,
        """SELECT DISTINCT ?p { VALUES ?g { kgc:predictions kgc:runs } GRAPH ?g { ?s ?p ?o }
            FILTER (STRSTARTS(STR(?p), "urn:kgc:") && !STRSTARTS(STR(?s), "urn:kgc:seal:")) }""",
    )
    assert [term for (term,) in used if term.removeprefix("urn:") not in text] == []


def test_every_kind_of_store_is_completed_once(any_store, tmp_path):
    load_countries(any_store)
    job = quick_job(any_store, running=Running(state=tmp_path / "state"))
    first = sync_store(job)
    assert (first.status, first.run.facts, first.written) == (
        "published",
        len(saved_model(job).knowledge.graph.facts),
        20,
    )
    assert sync_store(job).status == "unchanged"
    # Without the state, the store alone says what was predicted and since when.
    again = sync_store(quick_job(any_store))
    assert (again.run.facts, again.run.previous) == (first.run.facts, first.run.id)
    assert again.run.changes == {"new": 0, "withdrawn": 0, "confirmed": 0, "rejected": 0}
    assert {record.first_seen[:19] for record in again.publication.records} == {first.run.started[:19]}


def test_a_urls_secret_reaches_neither_output_nor_state_nor_store(kgc, oxigraph_url, tmp_path):
    load_countries(oxigraph_url)
    url = oxigraph_url.replace("//", "//me:hunter2@")
    result = kgc("sync", url, *QUICK, "--state", "state", "--output-store", url, "--limit", "5")
    assert result.code == 0
    assert "hunter2" not in result.out + result.err + str(select(url, "SELECT * { GRAPH ?g { ?s ?p ?o } }"))
    assert not [
        path for path in tmp_path.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes() + bytes(path)
    ]


def test_deductions_go_to_their_own_graph_while_they_are_wanted(countries):
    update(countries, "INSERT DATA { :borders a <http://www.w3.org/2002/07/owl#SymmetricProperty> }")
    one_way = select(countries, "SELECT ?o ?s { GRAPH ?g { ?s :borders ?o FILTER NOT EXISTS { ?o :borders ?s } } }")
    first = sync_store(quick_job(countries, output=Output(deductions=True)))
    assert set(select(countries, "SELECT ?s ?o { GRAPH kgc:deductions { ?s :borders ?o } }")) == set(one_way)
    assert (WORLD + "continent/Asia",) in select(countries, "SELECT ?s { GRAPH kgc:deductions { ?s a :Place } }")
    assert not {(s, WORLD + "borders", o) for s, o in one_way} & predicted(countries).keys()
    assert sync_store(quick_job(countries)).run.facts == first.run.facts
    assert select(countries, "SELECT * { GRAPH kgc:deductions { ?s ?p ?o } }") == []


@pytest.mark.parametrize("name", ["out.ttl", "out.trig", "store"])
def test_results_can_go_elsewhere(kgc, countries, name):
    before = quads(countries)
    where = ["--output-file" if "." in name else "--output-store", name]
    if name == "store":
        ox.Store(name)
    assert kgc("sync", countries, *QUICK, *where, "--limit", "4", "--json").json["written"] == 4
    assert kgc("sync", countries, *QUICK, *where, "--limit", "4", "--json").json["status"] == "unchanged"
    assert len(kgc("query", countries, "best", *where, "--json").json["results"]["bindings"]) == 4
    assert quads(countries) == before


def test_the_output_stores_credentials_are_not_sent_to_the_source(oxigraph_url, union_url, monkeypatch):
    monkeypatch.setenv("KGC_TOKEN", "for-the-output")
    seen, header = set(), Credentials.header

    def watch(self, request):
        seen.add((request.host, header(self, request)))
        return header(self, request)

    load_countries(oxigraph_url)
    monkeypatch.setattr(Credentials, "header", watch)
    sync_store(quick_job(oxigraph_url, output=Output(output_store=union_url)))
    assert {(host, value) for host, value in seen if value} == {(union_url.split("/")[2], "Bearer for-the-output")}


def test_an_embedded_store_is_free_while_the_model_trains(countries):
    stages = set()

    def look(stage, done, total):
        if stage != "reading" and stage not in stages:
            stages.add(stage)
            open_store(countries).close()

    sync_store(quick_job(countries), progress=look)
    assert len(stages) > 2


def test_the_same_settings_give_the_same_predictions(countries):
    job = quick_job(countries)
    sync_store(job)
    first = predicted(countries)
    assert sync_store(job, retrain=True).run.learned["training"] == "full"
    assert predicted(countries) == first
    assert sync_store(replace(job, learning=replace(job.learning, seed=1))).run.changes["new"] > 0


def test_every_public_name_exists_and_is_documented():
    text = "".join(page.read_text(encoding="utf-8") for page in DOCS.glob("*.md"))
    assert all(getattr(kgc_store, name) for name in kgc_store.__all__)
    assert [name for name in kgc_store.__all__ if not re.search(rf"(`|kgc\.){name}\b", text)] == []
