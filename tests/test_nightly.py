"""One night after another: what is skipped, what is reported, and what is held back or taken back."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jobs import (
    FACTS,
    QUICK,
    QUICK_LEARNING,
    WORLD,
    assert_facts,
    files,
    load_countries,
    predicted,
    quads,
    quick_job,
    select,
    update,
)

from kgc_store import Gate, Job, Output, Running, Selection, clean_up, open_store, roll_back, saved_model, sync_store
from kgc_store.cli.outcomes import show_outcome
from kgc_store.errors import StateError
from kgc_store.job.diff import compare
from kgc_store.job.outcome import Outcome
from kgc_store.job.state import KEPT_RUNS, History
from kgc_store.publish.publication import Publication, Record, Run

LOSE_HALF = "DELETE { GRAPH ?g { ?s ?p ?o } } WHERE { GRAPH ?g { ?s ?p ?o } FILTER (?p IN (:borders, :speaks)) }"


def test_an_unchanged_store_costs_no_write_and_loads_no_model(kgc, countries):
    kgc("sync", countries, *QUICK)
    update(countries, f'INSERT DATA {{ GRAPH <{FACTS}> {{ :Place :note "literals do not count" }} }}')
    before = quads(countries), files(os.environ["XDG_STATE_HOME"])
    words = ["sync", str(countries), *QUICK, "--threads", "2"]
    script = f"import sys, kgc_store.cli; kgc_store.cli.run({words}); assert 'numba' not in sys.modules"
    night = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert night.stdout.startswith("Unchanged")
    assert (quads(countries), files(os.environ["XDG_STATE_HOME"])) == before


@pytest.mark.parametrize(
    ("change", "retrains"),
    [
        ("INSERT DATA { :a :borders :b }", True),
        ("INSERT DATA { :Group <http://www.w3.org/2000/01/rdf-schema#subClassOf> :Place }", True),
        ("INSERT DATA { <http://example.org/world/continent/Asia> a :Group }", True),
        ("DELETE WHERE { GRAPH kgc:predictions { ?x kgc:score ?score } }", False),
        ("DROP GRAPH kgc:predictions", False),
        ("DROP GRAPH kgc:runs", False),
    ],
)
def test_any_change_that_matters_is_noticed(countries, change, retrains):
    job = quick_job(countries)
    first, before = sync_store(job), predicted(countries)
    update(countries, change)
    second = sync_store(job)
    assert (second.status, second.run.previous) == ("published", first.run.id)
    assert (second.run.learned["training"] != "none") == retrains
    assert retrains or predicted(countries) == before


def test_another_selection_needs_no_training(countries):
    sync_store(quick_job(countries, limit=20))
    outcome = sync_store(quick_job(countries, limit=5))
    assert outcome.run.learned["training"] == "none"
    assert (outcome.written, outcome.run.changes["withdrawn"]) == (5, 15)


def test_a_dry_run_writes_and_creates_nothing(kgc, countries):
    state = os.environ["XDG_STATE_HOME"]
    before = quads(countries)
    report = kgc("sync", countries, *QUICK, "--limit", "7", "--dry-run", "--json").json
    assert (report["dry_run"], report["written"], report["predictions"]) == (True, 0, 7)
    assert (quads(countries), os.listdir(state)) == (before, [])  # noqa: PTH208
    for limit in (7, 3):
        assert kgc("sync", countries, *QUICK, "--limit", limit, "--json").json["facts"] == report["facts"]
    assert_facts(countries, list(predicted(countries))[:1])
    before = quads(countries), files(state)
    for words in (["sync", countries, *QUICK], ["rollback", countries], ["clean", countries]):
        assert kgc(*words, "--dry-run").code == 0
        assert (quads(countries), files(state)) == before


@pytest.mark.parametrize("state_is_lost", [False, True])
def test_the_morning_diff(kgc, countries, state_is_lost):
    kgc("sync", countries, *QUICK, "--limit", "300")
    before = predicted(countries)
    confirmed = list(before)[:3]
    assert_facts(countries, confirmed)
    if state_is_lost:
        shutil.rmtree(os.environ["XDG_STATE_HOME"])
    report = kgc("sync", countries, *QUICK, "--limit", "300", "--json").json
    after = predicted(countries)
    stayed, withdrawn = before.keys() & after.keys(), before.keys() - after.keys() - {*confirmed}
    assert stayed
    assert all(after[triple] == before[triple] for triple in stayed)
    assert (report["new"], report["withdrawn"], report["confirmed"]) == (300 - len(stayed), len(withdrawn), 3)
    gone = "SELECT ?s ?p ?o {{ GRAPH kgc:runs {{ [] a kgc:{} ; kgc:subject ?s ; kgc:predicate ?p ; kgc:object ?o }} }}"
    assert set(select(countries, gone.format("Confirmed"))) == set(confirmed)
    assert set(select(countries, gone.format("Withdrawn"))) == withdrawn
    new = "SELECT ?x { GRAPH kgc:predictions { ?x kgc:firstSeen ?t ; prov:wasGeneratedBy/prov:startedAtTime ?t } }"
    assert len(select(countries, new)) == report["new"]
    assert [run["confirmed"] for run in kgc("status", countries, "--json").json["runs"]] == [3, 0]


def test_a_recovered_source_ends_the_alarm(kgc, countries):
    first = sync_store(job := quick_job(countries))
    update(countries, LOSE_HALF)
    assert sync_store(job).status == "withheld"
    load_countries(countries)
    assert [sync_store(job).status for _ in range(2)] == ["unchanged"] * 2
    assert [run.status for run in job.history().runs] == ["published", "withheld", "unchanged"]
    assert job.history().current.id == first.run.id
    assert "was withheld" not in kgc("status", countries).out


def test_two_stores_that_share_a_state_are_told(countries, tmp_path):
    other, running = shutil.copytree(countries, tmp_path / "other"), Running(state=tmp_path / "state")
    assert not sync_store(quick_job(countries, running=running)).notes
    assert "its own --state" in sync_store(quick_job(other, running=running)).notes[0]


@pytest.mark.parametrize(
    ("share", "source", "told"), [(0.002, "estimated", True), (0.2, "estimated", False), (0.002, "set", False)]
)
def test_an_empty_result_names_a_low_estimate_of_the_missing_share(capsys, share, source, told):
    run = Run(learned={"missing_share": share, "missing_share_source": source})
    show_outcome(Job("store"), Outcome(run=run, published=run, publication=Publication(run=run, records=[])), False)
    out = capsys.readouterr().out
    assert ("nearly complete" in out, "--missing-share" in out) == (told, told)


def night(number, confidences):
    run = Run(started=f"night {number}")
    records = [Record("s", "p", str(o), 0, value, run.started, value) for o, value in confidences.items()]
    return Publication(run=run, records=records)


def test_the_track_record_counts_by_the_first_confidence():
    first = compare(night(1, {1: 0.95, 2: 0.91, 3: 0.55}), None, (), ())
    second = compare(night(2, {2: 0.6, 4: 0.52}), first, {("s", "p", "1")}, {("s", "p", "3")})
    third = compare(night(3, {}), second, {("s", "p", "2")}, ())
    assert third.run.track_record == [
        {"from": 0.9, "to": 1.0, "proposed": 2, "confirmed": 2, "rejected": 0},
        {"from": 0.5, "to": 0.6, "proposed": 2, "confirmed": 0, "rejected": 1},
    ]


@given(st.lists(st.tuples(st.dictionaries(st.integers(0, 9), st.floats(0, 1)), st.sets(st.integers(0, 9))), max_size=6))
def test_every_prediction_is_accounted_for(nights):
    before = None
    for number, (confidences, asserted) in enumerate(nights):
        after = compare(night(number, confidences), before, {("s", "p", str(o)) for o in asserted}, ())
        new, *gone = after.run.changes.values()
        assert after.run.written == (before.run.written if before else 0) + new - sum(gone)
        assert len(after.new) == new
        assert all(band["confirmed"] <= band["proposed"] for band in after.run.track_record)
        before = after


def test_the_history_is_bounded_and_keeps_the_published_run():
    history = History().adding(published := Run())
    for _ in range(2 * KEPT_RUNS):
        history = history.adding(latest := Run(status="withheld"))
    assert (len(history.runs), history.current, history.runs[-1]) == (KEPT_RUNS, published, latest)


@pytest.mark.parametrize("loss", [LOSE_HALF, f"DROP GRAPH <{FACTS}>"])
def test_a_shrunken_source_is_withheld_night_after_night(kgc, countries, loss):
    kgc("sync", countries, *QUICK)
    update(countries, loss)
    before = quads(countries)
    for _ in range(2):
        result = kgc("sync", countries, *QUICK, "--json")
        assert (result.code, result.json["status"], result.json["written"]) == (3, "withheld", 0)
        assert "shrank" in result.error
        assert "shrank" in kgc("status", countries).out
        assert quads(countries) == before
    shutil.rmtree(os.environ["XDG_STATE_HOME"])
    assert kgc("sync", countries, *QUICK).code == 3


def test_force_passes_the_gate(kgc, countries):
    kgc("sync", countries, *QUICK)
    update(countries, LOSE_HALF)
    assert kgc("sync", countries, *QUICK).code == 3
    assert kgc("sync", countries, *QUICK, "--force", "--json").json["status"] == "published"
    assert kgc("sync", countries, *QUICK, "--json").json["status"] == "unchanged"
    statuses = select(
        countries, "SELECT ?s { GRAPH kgc:runs { [] kgc:status ?s ; prov:startedAtTime ?t } } ORDER BY ?t"
    )
    assert statuses == [("published",), ("withheld",), ("published",)]


def test_a_scrambled_source_of_the_same_size_is_withheld(countries):
    job = quick_job(countries, learning=replace(QUICK_LEARNING, dim=32, epochs=100))
    first, before = sync_store(job), predicted(countries)
    facts = select(countries, f"SELECT ?s ?p ?o {{ GRAPH <{FACTS}> {{ ?s a [] ; ?p ?o . ?p rdfs:domain [] }} }}")
    update(
        countries,
        "DELETE { GRAPH ?g { ?s ?p ?o } } WHERE { GRAPH ?g { ?s ?p ?o . ?p ?range ?class } FILTER isIRI(?o) }",
    )
    subjects = sorted({s for s, _, _ in facts})
    assert_facts(countries, [(subjects[at * 7919 % len(subjects)], p, o) for at, (_, p, o) in enumerate(sorted(facts))])
    outcome = sync_store(job)
    assert (outcome.status, outcome.published.id) == ("withheld", first.run.id)
    assert "quality fell" in outcome.run.reason
    assert predicted(countries) == before
    assert len(saved_model(job).knowledge.graph.facts) == first.run.facts


def test_a_run_that_lost_its_confidence_is_withheld(countries, kgc):
    flags = ["--epochs", "2", "--dim", "16", "--json"]
    assert json.loads(kgc("sync", countries, *flags).out)["written"]
    before = predicted(countries)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("kgc_store.predict.completion.LEAST_FOUND", 10**6)  # as when time runs out
        starved = json.loads(kgc("sync", countries, *flags, "--retrain").out)
    assert (starved["status"], predicted(countries)) == ("withheld", before)
    assert "no confidence" in starved["reason"]


def test_the_gate_compares_only_qualities_of_one_kind():
    ranked = Run(facts=100_000, learned={"model": "complex", "quality": 0.2, "missing_share": 0.05})
    plain = Run(facts=100_000, learned={"model": "complex", "quality": 0.8})
    assert not Gate().worsened(ranked, plain)
    assert not Gate().worsened(replace(plain, learned=plain.learned | {"quality": 0.05}), ranked)


def test_the_gate_is_not_set_off_by_ordinary_change():
    def run(facts, quality=0.5, model="complex", types=0):
        return Run(facts=facts, types=types, learned={"model": model, "quality": quality})

    assert not Gate().shrunk(run(80), run(100, types=10))
    assert Gate().shrunk(run(100), run(100, types=1000))
    assert Gate().worsened(run(100_000, 0.3), run(100_000))
    assert not Gate().worsened(run(100_000, 0.4), run(100_000))
    assert not Gate().worsened(run(100_000, 0.3, "transe"), run(100_000))
    assert not Gate().worsened(run(500, 0.3), run(500))


def test_rollback_restores_earlier_runs_less_what_was_asserted(countries):
    job, nights = quick_job(countries), []
    for seed in range(4):
        sync_store(replace(job, learning=replace(job.learning, seed=seed)))
        nights.append(predicted(countries))
    asserted = next(iter(nights[2]))
    assert_facts(countries, [asserted])
    for seed in (2, 1):
        assert roll_back(job).status == "rolled-back"
        assert predicted(countries) == {triple: record for triple, record in nights[seed].items() if triple != asserted}
        assert saved_model(job).learning.seed == seed
    with pytest.raises(StateError, match="no earlier run"):
        roll_back(job)
    assert sync_store(job).status == "published"
    assert len(list(job.state.folder.iterdir())) <= 8


def test_clean_removes_only_what_the_job_generated(countries):
    update(countries, "INSERT DATA { GRAPH kgc:accepted { :a :borders :b } GRAPH kgc:reviews { :a :b :c } }")
    sync_store(quick_job(countries, output=Output(output_graph="urn:example:other")))
    before = quads(countries), files(os.environ["XDG_STATE_HOME"])
    job = quick_job(countries, output=Output(deductions=True))
    sync_store(job)
    assert set(clean_up(job)) == {"urn:kgc:predictions", "urn:kgc:runs", "urn:kgc:deductions"}
    assert (quads(countries), files(os.environ["XDG_STATE_HOME"])) == before
    assert clean_up(job) == {}


def test_two_jobs_on_one_store_do_not_read_each_other(union_url):
    load_countries(union_url)
    jobs = [
        quick_job(
            union_url,
            selection=Selection(limit=5, predicates=(name,)),
            output=Output(output_graph=WORLD + name, deductions=True),
        )
        for name in ("borders", "speaks")
    ]
    assert len({sync_store(job).run.facts for job in jobs}) == 1
    assert [sync_store(job).status for job in jobs] == ["unchanged"] * 2
    for job in jobs:
        assert {p for _, p, _ in predicted(union_url, job.output.output_graph)} == {job.output.output_graph}
        assert len(job.history().runs) == 1


def test_a_new_store_at_the_old_path_starts_afresh(countries, countries_template):
    sync_store(quick_job(countries))
    shutil.rmtree(countries)
    shutil.copytree(countries_template, countries)
    update(countries, LOSE_HALF)
    outcome = sync_store(quick_job(countries))
    assert (outcome.status, outcome.run.previous, outcome.run.changes["withdrawn"]) == ("published", None, 0)


def test_the_state_of_another_store_is_not_taken_for_this_ones(kgc, countries, countries_template, monkeypatch):
    monkeypatch.setenv("KGC_STATE", "shared")
    other = shutil.copytree(countries_template, "other")
    questions = (["predict", other, "Peru", "borders"], ["explain", other, "Peru", "borders", "Chile"])

    def sync(store):
        return kgc("sync", store, *QUICK, "--limit", "1", "--json").json["run"]

    def check(runs):
        status = kgc("status", other, "--json")
        assert [run["run"] for run in status.json["runs"]] == runs
        assert "its own --state" in status.err
        assert all("not that of this store" in kgc(*words).error for words in questions)

    sync(countries)
    check([])
    own = sync(other)
    assert [kgc(*words)[::2] for words in (*questions, ["status", other])] == [(0, "")] * 3
    sync(countries)
    check([own])


def test_status_answers_while_the_store_is_held(kgc, countries):
    run = sync_store(quick_job(countries)).run
    with open_store(countries):
        status = kgc("status", countries, "--json")
    assert status.json["published_run"] == run.id
    assert "could not be checked" in status.err
