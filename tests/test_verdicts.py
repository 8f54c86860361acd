"""Accepting, rejecting and undoing: on every kind of store, and through syncs."""

from dataclasses import replace
from pathlib import Path

import jobs
import numpy as np
import pyoxigraph as ox
import pytest
from curating import (
    CONFIDENCES,
    FAUST,
    GOETHE,
    ODD,
    OTHELLO,
    SOURCE,
    E,
    content,
    everything,
    iri_of,
    load_facts,
    publish,
    triple,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from kgc_store import (
    Band,
    Job,
    KgcError,
    Output,
    Reading,
    Reviewing,
    Selection,
    accept,
    load_files,
    open_store,
    reject,
    review_summary,
    sync_store,
    undo,
)
from kgc_store.errors import StoreError
from kgc_store.predict.verdicts import Correction, fit_correction, wilson_interval
from kgc_store.publish.graphs import read_records
from kgc_store.publish.output import PREDICTIONS, Graphs
from kgc_store.publish.records import prediction_iri
from kgc_store.publish.reviews import REVIEWS, Verdicts, read_reviews
from kgc_store.publish.staging import is_intact, replace_graph, staging_graph

ACCEPTED, ASSERTED, OTHER = "urn:kgc:accepted", "urn:kgc:asserted", E + "other-job"


def small(store=None):
    store = store or open_store(ox.Store())
    load_facts(store)
    return publish(store)


def proposed(store, graph=PREDICTIONS):
    return {record.triple for record in read_records(store, graph)}


def confidences(job):
    with job.open_output() as store:
        return {record.triple: record.confidence for record in read_records(store, PREDICTIONS)}


def test_verdicts_take_effect_in_every_graph_and_undo_restores_the_store(any_store):
    store = publish(small(any_store), OTHER)
    before, who = everything(store), 'Ada "\\u0022 } ; DROP ALL #\n'
    accept(store, iri_of(FAUST), Reviewing(reviewer=who))
    reject(store, [iri_of(OTHELLO), iri_of(GOETHE)])

    assert content(store, ACCEPTED) == {triple(FAUST)}
    for graphs in map(Graphs.beside, (PREDICTIONS, OTHER)):
        assert proposed(store, graphs.predictions) == {triple(ODD)}
        assert not {triple(OTHELLO), triple(FAUST)} & content(store, graphs.asserted)
    review = read_reviews(store)[iri_of(FAUST)]
    assert (review.verdict, review.reviewer, review.confidence, review.into) == ("accepted", who, 0.8, ACCEPTED)
    assert Verdicts.read(store).facts == {triple(FAUST)}

    assert len(undo(store)) == 2
    undo(store, iri_of(FAUST))
    assert everything(store) == before
    assert all(is_intact(store, graph) for graph in (PREDICTIONS, ASSERTED, OTHER))


def test_undoing_keeps_a_fact_that_was_there_before(any_store):
    store = small(any_store)
    store.add(SOURCE, f"<{E}Faust> <{E}genre> <{E}Tragedy> .\n".encode())
    before = content(store, SOURCE)
    for _ in range(2):
        accept(store, [iri_of(FAUST), iri_of(GOETHE)], Reviewing(into=SOURCE))
    assert content(store, SOURCE) == before | {triple(GOETHE)}
    undo(store, [iri_of(FAUST), iri_of(GOETHE)])
    assert content(store, SOURCE) == before


def test_many_verdicts_reach_a_server(server_url):
    with open_store(server_url) as store:
        publish(store, confidences={f"s{n} p o": n / 200 for n in range(200)})
        before = everything(store)
        assert len(accept(store, Band(above=0.25))) == 150
        assert (len(proposed(store)), len(content(store, ACCEPTED))) == (50, 150)
        undo(store)
        assert everything(store) == before


def test_a_command_that_failed_halfway_is_finished_by_repeating_it(virtuoso_url, monkeypatch):
    with open_store(virtuoso_url) as store:
        publish(store, confidences={f"s{n} p o": 0.9 for n in range(50)})
        updates = [store.update]

        def update_once(text, **options):
            if not updates:
                raise StoreError("the server went away")
            updates.pop()(text, **options)

        with monkeypatch.context() as patch:
            patch.setattr(store, "update", update_once)
            with pytest.raises(StoreError, match="40 of 50 are done"):
                accept(store, Band(above=0.5))
        accept(store, Band(above=0.5))
        assert (len(proposed(store)), len(content(store, ACCEPTED)), len(read_reviews(store))) == (0, 50, 50)


STEPS = st.tuples(st.sampled_from(["accept", "reject", "undo"]), st.sampled_from(list(CONFIDENCES)), st.booleans())


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.lists(STEPS, max_size=8))
def test_any_sequence_of_verdicts_leaves_what_the_last_ones_say(steps):
    store = small()
    store.add(SOURCE, f"<{E}Faust> <{E}genre> <{E}Tragedy> .\n".encode())
    before, places = everything(store), {}
    for action, name, named_graph in steps:
        if action != "undo":
            into = SOURCE if named_graph else ACCEPTED
            {"accept": accept, "reject": reject}[action](store, iri_of(name), Reviewing(into=into))
            place = SOURCE if places.get(triple(name)) == SOURCE else into
            places[triple(name)] = place if action == "accept" else None
        elif triple(name) in places:
            undo(store, iri_of(name))
            del places[triple(name)]
        assert proposed(store) == set(map(triple, CONFIDENCES)) - set(places)
        for graph in (SOURCE, ACCEPTED):
            assert content(store, graph) == before.get(graph, set()) | {t for t, at in places.items() if at == graph}
    undo(store, list(places))
    assert everything(store) == before


def test_a_prediction_of_an_older_run_is_not_put_into_a_newer_one():
    store = small()
    reject(store, iri_of(ODD))
    publish(store, confidences={OTHELLO: 0.9})
    undo(store, iri_of(ODD))
    assert (proposed(store), read_reviews(store), is_intact(store, PREDICTIONS)) == ({triple(OTHELLO)}, {}, True)


def test_a_verdict_given_while_a_run_trained_holds_when_it_publishes():
    store = small()
    reject(store, iri_of(OTHELLO))
    publish(store)
    assert triple(OTHELLO) not in proposed(store) | content(store, ASSERTED)
    undo(store)
    assert triple(OTHELLO) in proposed(store) & content(store, ASSERTED)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["accept"], "exactly one of"),
        (["accept", iri_of(ODD), "--above", "0.5"], "exactly one of"),
        (["accept", iri_of(ODD), "urn:kgc:prediction:0123456789abcdef"], "has no prediction"),
        (["reject", E + "Odd"], "not the IRI of a prediction"),
        (["reject", "--predicate", "genre"], "--above or --below"),
        (["reject", "--above", "90"], "--above"),
        (["reject", "--above", "0.5", "--predicate", "genr"], f"did you mean {E}genre"),
        (["accept", iri_of(ODD), "--into", "kgc:asserted"], "not for facts"),
        (["accept", iri_of(ODD), "--into", "my graph"], "not an IRI"),
        (["accept", iri_of(ODD), "--output-file", "out.trig"], "need a store"),
        (["undo", iri_of(ODD)], "no verdict to undo"),
        (["undo", "--last"], "has given no verdict"),
    ],
)
def test_bad_input_changes_nothing(kgc, words, message):
    with open_store("store", create=True) as store:
        before = everything(small(store))
    assert message in kgc(words[0], "store", *words[1:]).error
    with open_store("store") as store:
        assert everything(store) == before


def test_the_commands_choose_by_name_confidence_and_predicate(kgc):
    with open_store("store", create=True) as store:
        small(store)
    assert "would record 2 accepted" in kgc("accept", "store", "--above", "0.8", "--dry-run").out
    assert kgc("accept", "store", "--above", "0.5", "--predicate", "genre", "--json").json["accepted"] == 2
    assert kgc("reject", "store", "--below", "0.6", "--json").json["reviews"][0]["prediction"] == iri_of(ODD)
    assert "Gœthe, J. W." in kgc("reject", "store", iri_of(GOETHE).removeprefix("urn:")).out
    assert kgc("undo", "store", "--last", "--json").json["undone"] == 1
    assert kgc("review", "store", "--json").json == {"accepted": 2, "rejected": 1, "sample": None, "correction": None}


def test_a_job_file_names_the_store_the_reviewer_and_the_graph_of_facts(kgc):
    with open_store("store", create=True) as store:
        small(store)
    Path("kgc.toml").write_text(f'store = "store"\nreviewer = "editor"\ninto = "{SOURCE}"\nport = 9000')
    [review] = kgc("accept", "--above", "0.9", "--json").json["reviews"]
    assert (review["reviewer"], review["into"]) == ("editor", SOURCE)
    assert kgc("reject", iri_of(ODD), iri_of(GOETHE), "--json").json["rejected"] == 2
    assert "1 had this verdict before" in kgc("reject", "store", iri_of(ODD), iri_of(FAUST)).out
    assert "No verdict is new" in kgc("reject", iri_of(ODD)).out
    assert kgc("undo", "--last", "--json").json["undone"] == 1
    assert kgc("reject", "misspelt-store", "--below", "1").code == kgc("predict").code == 2


def test_accepting_again_leaves_a_fact_in_the_graph_chosen_for_it():
    store = small()
    before = content(store, SOURCE)
    accept(store, iri_of(OTHELLO), Reviewing(into=SOURCE))
    accept(store, [iri_of(OTHELLO), iri_of(FAUST)])
    assert (content(store, SOURCE), content(store, ACCEPTED)) == (before | {triple(OTHELLO)}, {triple(FAUST)})
    undo(store, iri_of(OTHELLO))
    assert content(store, SOURCE) == before


def test_a_verdict_between_two_graphs_of_a_run_also_leaves_the_plain_triples(monkeypatch):
    store = small()

    def write(store, graph, triples):
        replace_graph(store, graph, triples)
        if graph == PREDICTIONS:
            reject(store, iri_of(OTHELLO))

    monkeypatch.setattr("kgc_store.publish.graphs.replace_graph", write)
    publish(store)
    assert content(store, ASSERTED) & {triple(OTHELLO), triple(FAUST)} == {triple(FAUST)}


def test_what_a_crash_left_brings_no_rejected_triple_back(countries):
    sync_store(job := jobs.quick_job(countries))
    wrong = next(iter(jobs.predicted(countries)))
    job.state.clear()
    jobs.update(countries, f"COPY <{PREDICTIONS}> TO <{staging_graph(PREDICTIONS)}>")
    reject(job, [wrong])
    jobs.update(countries, "DELETE WHERE { GRAPH ?g { ?s :borders ?o } }; DELETE WHERE { GRAPH ?g { ?s :speaks ?o } }")
    assert sync_store(job).status == "withheld"
    assert (len(left := jobs.predicted(countries)), wrong in left) == (19, False)


def test_a_job_that_writes_elsewhere_heeds_the_verdicts_in_its_source(countries, tmp_path):
    job = jobs.quick_job(countries, output=Output(output_file=tmp_path / "out.trig"))
    wrong = sync_store(job).publication.records[0].triple
    reject(countries, [wrong])
    outcome = sync_store(job)
    assert outcome.run.changes["rejected"] == 1
    assert wrong not in [record.triple for record in outcome.publication.records]


def test_verdicts_survive_syncs_rollbacks_and_cleaning(kgc, countries):
    def sync(*flags):
        return kgc("sync", countries, *jobs.QUICK, "--limit", "200", "--graph", jobs.FACTS, "--json", *flags).json

    first = sync()
    (fact, (good, _)), (wrong, (bad, _)), *_ = jobs.predicted(countries).items()
    assert kgc("accept", countries, good, "--into", E + "unread").code == kgc("reject", countries, bad).code == 0
    second = sync()
    assert (second["facts"], second["confirmed"], second["rejected"]) == (first["facts"] + 1, 1, 1)
    assert not {fact, wrong} & jobs.predicted(countries).keys()
    assert sync()["status"] == "unchanged"
    assert kgc("rollback", countries).code == 0
    assert not {fact, wrong} & jobs.predicted(countries).keys()
    assert kgc("clean", countries).code == 0
    assert sync()["facts"] == first["facts"] + 1
    assert wrong not in jobs.predicted(countries)
    assert kgc("undo", countries, good, bad).code == 0
    assert sync("--retrain")["facts"] == first["facts"]
    assert {fact, wrong} <= jobs.predicted(countries).keys()


def test_a_read_only_source_has_its_verdicts_in_the_output_store(countries, oxigraph_url):
    output, before = oxigraph_url, jobs.quads(countries)
    job = jobs.quick_job(countries, output=Output(output_store=output), reading=Reading(graphs=(jobs.FACTS,)))
    first = sync_store(job)
    accept(job, [first.publication.records[0]])
    assert sync_store(job).run.facts == first.run.facts + 1
    assert jobs.quads(countries) == before


def test_verdicts_correct_the_confidence_once_and_bulk_ones_not_at_all(completed):
    job = replace(completed, selection=Selection(min_confidence=0.05))
    sync_store(job)
    raw = confidences(job)
    names = sorted(raw, key=raw.get, reverse=True)[:30]
    assert len(reject(job, Band(below=raw[names[-1]]))) >= 10
    bands = sync_store(job).run.track_record
    assert not any(band["rejected"] for band in bands)
    assert {name: raw[name] for name in names}.items() <= confidences(job).items()

    reject(job, names[:20])
    sync_store(job)
    lowered = confidences(job)
    assert all(lowered[name] < raw[name] - 0.1 for name in names[20:])
    sync_store(job, force=True)
    assert confidences(job) == lowered
    [review] = reject(job, prediction_iri(names[20]))
    assert (review.confidence, review.model_confidence) == pytest.approx((lowered[names[20]], raw[names[20]]))
    assert review_summary(job)["correction"]["shift"] < 0


def test_a_correction_finds_the_true_rate_and_keeps_the_order():
    rng = np.random.default_rng(0)
    claimed, truth = rng.uniform(0.5, 0.99, 3000), Correction(0.8, -1.0)
    accepted = rng.random(3000) < truth(claimed)
    found = fit_correction(claimed, accepted, np.ones(3000, bool))
    assert np.abs(found(claimed) - truth(claimed)).max() < 0.04
    assert fit_correction(claimed[:9], accepted[:9], np.ones(9, bool)) is None
    # 300 drawn at random outweigh 2,700 that someone picked for being right.
    sampled = np.arange(3000) < 300
    assert abs(fit_correction(claimed, accepted | ~sampled, sampled)(claimed).mean() - truth(claimed).mean()) < 0.1
    levels = np.linspace(0.001, 0.995, 999)
    for verdicts in (claimed < 0.7, claimed > 0, claimed < 0):
        corrected = fit_correction(claimed, verdicts, np.ones(3000, bool))(levels)
        assert (np.diff(corrected) > 0).all()
        assert corrected.max() < 1


def test_the_interval_is_wilsons():
    for hits, trials in ((81, 263), (0, 20), (7, 7)):
        assert wilson_interval(hits, trials) == pytest.approx(binomtest(hits, trials).proportion_ci(method="wilson"))


def test_reviews_of_the_first_format_are_read_and_undone():
    store, name = ox.Store(), "http://example.org/literature/"
    load_files(store, [jobs.FIXTURES / "reviews-format-1.trig"])
    verdicts = Verdicts.read(open_store(store))
    assert verdicts.facts == {(name + "Othello", name + "genre", name + "Tragedy")}
    assert verdicts.rejected == {(name + "Othello", name + "genre", name + "Comedy")}
    assert review_summary(store)["sample"]["claimed"] == 0.9
    undo(store, verdicts.judged)
    assert content(open_store(store), REVIEWS) == content(open_store(store), ACCEPTED) == set()


@pytest.mark.parametrize(("said", "message"), [("kgc:format 2", "newer format"), ("kgc:subject :a", "damaged")])
def test_a_review_that_cannot_be_read_stops_the_run(said, message):
    store = ox.Store()
    jobs.update(store, f"INSERT DATA {{ GRAPH kgc:reviews {{ kgc:review:1 kgc:verdict kgc:Rejected ; {said} }} }}")
    with pytest.raises(KgcError, match=message):
        sync_store(Job(store))
