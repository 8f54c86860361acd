"""Crashes while publishing, and results in files."""

from itertools import count

import pytest
import rdflib
from triples import DATA, EX, OUT, content, facts, ntriples, records, spelled

from kgc_store.errors import InputError, StoreError
from kgc_store.publish.staging import check_writable, drop_graph, is_intact, recover, replace_graph, staging_graph
from kgc_store.store import endpoint, open_output, open_store, read_links
from kgc_store.store.sources import ACCEPTED

GUESSES = EX + "graphs/guesses"
OLD, NEW = records(6, "old") | facts(3, start=100), records(8, "new") | facts(4, start=102)


class Crash(BaseException):
    """Like a kill, no handler of the product catches it."""


def crash_at(step, store, patch):
    """Make writes as frail as any store's: one triple after another, where each point between can be the last."""
    steps, add = count(), store.add

    def point():
        if next(steps) == step:
            raise Crash

    def frail_add(graph, text):
        lines = text.splitlines(keepends=True)
        for half in (lines[len(lines) // 2 :], lines[: len(lines) // 2]):
            point()
            add(graph, b"".join(half))
        point()

    def frail_drop(graph):
        point()
        store.update(f"DELETE WHERE {{ GRAPH <{graph}> {{ <urn:kgc:prediction:1> ?p ?o }} }}")
        point()
        type(store).drop(store, graph)

    def frail_copy(source, target):
        rows = store.select(f"SELECT ?s ?p ?o WHERE {{ GRAPH <{source}> {{ ?s ?p ?o }} }} ORDER BY STR(?s)")
        frail_drop(target)
        frail_add(target, b"".join(reversed([f"{s} {p} {o} .\n".encode() for s, p, o in rows])))

    for name, method in (("add", frail_add), ("drop", frail_drop), ("copy", frail_copy)):
        patch.setattr(store, name, method)


@pytest.mark.parametrize("location", ["union_url", "virtuoso_url"])
def test_after_a_crash_in_any_step_one_whole_version_is_restored(location, request):
    store = open_store(request.getfixturevalue(location))
    store.add(DATA, ntriples(facts(10)))
    outcomes = []
    for step in count():
        replace_graph(store, GUESSES, ntriples(OLD))
        with pytest.MonkeyPatch.context() as patch:
            crash_at(step, store, patch)
            try:
                replace_graph(store, GUESSES, ntriples(NEW))
                break
            except Crash:
                pass
        assert is_intact(store, GUESSES) == (content(store, GUESSES) in (OLD, NEW))
        assert spelled(read_links(store)) == facts(10)
        recover(store, GUESSES)
        outcomes.append([OLD, NEW].index(content(store, GUESSES)))
        assert not store.holds(staging_graph(GUESSES))
    assert outcomes == [0] * 4 + [1] * 6


def test_virtuoso_takes_a_large_graph_row_by_row(virtuoso_url, monkeypatch):
    monkeypatch.setattr(endpoint, "LARGEST_TRANSACTION", 5)
    with open_store(virtuoso_url) as store:
        for version in (OLD, NEW):
            replace_graph(store, OUT, ntriples(version))
            assert content(store, OUT) == version
        assert not store.holds(staging_graph(OUT))


def test_recovery_does_not_overwrite_what_someone_has_put_there_since(oxigraph_url):
    store = open_store(oxigraph_url)
    with pytest.MonkeyPatch.context() as patch:
        crash_at(3, store, patch)
        with pytest.raises(Crash):
            replace_graph(store, GUESSES, ntriples(NEW))
    store.add(GUESSES, ntriples(facts(2)))
    with pytest.raises(StoreError, match="did not write"):
        recover(store, GUESSES)
    assert content(store, GUESSES) == facts(2)


def test_a_check_during_a_swap_takes_nothing_from_it(oxigraph_url, monkeypatch):
    store, doctor = open_store(oxigraph_url), open_store(oxigraph_url)
    replace_graph(store, OUT, ntriples(OLD))
    copy = store.copy
    monkeypatch.setattr(store, "copy", lambda *graphs: (check_writable(doctor, OUT), copy(*graphs)))
    replace_graph(store, OUT, ntriples(NEW))
    assert content(store, OUT) == NEW


def test_a_note_is_foreign_also_once_records_were_taken_out(any_store):
    replace_graph(any_store, OUT, ntriples(OLD))
    any_store.update(f"DELETE DATA {{ GRAPH <{OUT}> {{ {ntriples(records(2, 'old')).decode()} }} }}")
    check_writable(any_store, OUT)
    for graph in (OUT, GUESSES):
        any_store.add(graph, f'<urn:kgc:prediction:3> <{rdflib.RDFS.comment}> "doubtful" .\n'.encode())
        with pytest.raises(StoreError, match="did not write"):
            replace_graph(any_store, graph, ntriples(NEW))


def test_a_dump_that_has_predictions_among_its_graphs_is_not_rewritten(tmp_path):
    with open_output(path := tmp_path / "dump.nq") as file:
        replace_graph(file, OUT, ntriples(OLD))
    path.write_text(path.read_text() + f"<{EX}a> <{EX}p> <{EX}b> <{DATA}> .\n")
    with pytest.raises(InputError, match="did not write"):
        open_output(path)


def test_a_note_on_a_prediction_is_foreign_but_a_removal_is_not(tmp_path):
    with open_store(tmp_path, create=True) as store:
        replace_graph(store, OUT, ntriples(OLD))
        store.update(f"DELETE WHERE {{ GRAPH <{OUT}> {{ <urn:kgc:prediction:1> ?p ?o }} }}")
        assert not is_intact(store, OUT)
        replace_graph(store, OUT, ntriples(NEW))
        store.add(OUT, f'<urn:kgc:prediction:1> <{EX}note> "doubtful" .\n'.encode())
        with pytest.raises(StoreError, match="did not write"):
            check_writable(store, OUT)
        with pytest.raises(InputError, match="another purpose"):
            replace_graph(store, ACCEPTED, b"")


def test_the_embedded_store_keeps_its_graph_when_a_write_fails(tmp_path):
    with open_store(tmp_path, create=True) as store:
        replace_graph(store, OUT, ntriples(OLD))
        with pytest.raises(InputError):
            replace_graph(store, OUT, ntriples(NEW) + b"<urn:a> <urn:b> } ; DROP ALL .\n")
        assert content(store, OUT) == OLD


@pytest.mark.parametrize("name", ["out.trig", "out.NQ", "out.ttl", "out.nt.gz", "out.rdf", "out.jsonld"])
def test_a_file_takes_results_like_a_store(tmp_path, name):
    path = tmp_path / name
    with open_output(path) as file:
        check_writable(file, OUT)
    assert list(tmp_path.iterdir()) == []
    for version in (OLD, NEW):
        with open_output(path) as file:
            replace_graph(file, OUT, ntriples(version))
    before = path.stat().st_mtime_ns
    with open_output(path) as file:
        check_writable(file, OUT)
        assert (content(file, OUT), is_intact(file, OUT)) == (NEW, True)
        assert (list(tmp_path.iterdir()), path.stat().st_mtime_ns) == ([path], before)
        if name == "out.ttl":
            assert len(rdflib.Graph().parse(path)) == file.count(OUT)
        drop_graph(file, OUT)
    assert not path.exists()


@pytest.mark.parametrize("name", ["data.ttl", "data.trig"])
def test_a_file_of_other_data_is_not_overwritten(tmp_path, name):
    (path := tmp_path / name).write_bytes(ntriples(facts(3)))
    with pytest.raises(InputError, match="did not write"):
        open_output(path)
    assert path.read_bytes() == ntriples(facts(3))
