"""`kgc load`, `kgc doctor`, and whole syncs against servers that misbehave."""

import signal
import subprocess
import sys
from itertools import count

import pytest
from jobs import COUNTRIES, FACTS, QUICK, load_countries, predicted
from proxy import Reply, capped, proxy, sometimes
from servers import PASSWORD
from triples import OUT, content

from kgc_store.publish.staging import is_intact
from kgc_store.store import open_store
from kgc_store.store.sources import STAGING


def verdicts(result):
    return {finding["check"]: finding["verdict"] for finding in result.json["checks"]}


def test_load_creates_a_store_that_doctor_finds_healthy(kgc):
    assert kgc("load", "new store", COUNTRIES).out.endswith("Next: kgc sync 'new store'\n")
    result = kgc("doctor", "new store", "--json")
    assert result.code == 0
    assert verdicts(result) == dict.fromkeys(("connection", "graphs", "facts", "schema", "writing"), "ok")


def test_doctor_on_each_server(kgc, server_url):
    loaded = kgc("load", server_url, COUNTRIES, "--graph", FACTS, "--json")
    with open_store(server_url) as store:
        assert store.count(FACTS) == loaded.json["triples"]
        result = kgc("doctor", server_url)
        assert (result.code, "10,000 rows an answer" in result.out) == (0, store.kind == "Virtuoso")
        assert not any(store.holds(graph) for graph in store.graph_names() if graph.startswith(STAGING))
    assert PASSWORD not in loaded.out + loaded.err + result.out + result.err


def test_doctor_keeps_the_output_stores_token_from_the_source(kgc, oxigraph_url, union_url, monkeypatch):
    monkeypatch.setenv("KGC_TOKEN", "t0ken")
    with proxy(load_countries(oxigraph_url)) as source, proxy(union_url) as output:
        assert kgc("doctor", source.url, "--output-store", output.url).code == 0
    assert {call.headers.get("authorization") for call in source.calls} == {None}
    assert {call.headers.get("authorization") for call in output.calls} == {"Bearer t0ken"}


@pytest.mark.parametrize("words", [["out.txt"], ["out.ttl", "--deductions"]])
def test_doctor_refuses_the_output_that_sync_refuses(kgc, countries, words):
    writing = kgc("doctor", countries, "--json", "--output-file", *words).json["checks"][-1]
    assert f"kgc: {writing['detail']}" == kgc("sync", countries, *QUICK, "--output-file", *words).error


def test_a_read_only_endpoint_is_found_out_before_training_and_served_by_a_file(kgc, oxigraph_url):
    closed = capped(100, sometimes(lambda call: Reply(403), lambda call: call.is_write, -1))
    with proxy(load_countries(oxigraph_url), closed) as server:
        doctor = kgc("doctor", server.url, "--json")
        assert (doctor.code, verdicts(doctor)["row cap"], verdicts(doctor)["writing"]) == (1, "warning", "failed")
        refused = kgc("sync", server.url, *QUICK)
        assert "403" in refused.error
        assert "train" not in refused.err
        capped_run = kgc("sync", server.url, *QUICK, "--output-file", "out.trig", "--json").json
    assert capped_run["facts"] == kgc("sync", oxigraph_url, *QUICK, "--dry-run", "--json").json["facts"]
    assert capped_run["written"] > 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_sync_killed_at_each_write_leaves_whole_predictions(kgc, union_url):
    """One job is killed once each of its writes has run; the next run, of the same store, tidies up."""
    store, running, writes_left = open_store(load_countries(union_url)), [], [0]
    source = content(store, FACTS)

    def kill(call):
        reply = call.forward()
        writes_left[0] -= call.is_write
        if running and writes_left[0] == 0:
            running.pop().kill()
        return reply

    with proxy(union_url, kill) as server:
        words = ["sync", server.url, *QUICK, "--state", "state", "--limit"]
        facts = kgc(*words, 5, "--json").json["facts"]
        for step in count(1):
            writes_left[0] = step
            command = [sys.executable, "-m", "kgc_store", *words, "9"]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
                running.append(process)
            running.clear()
            assert (len(predicted(union_url)), is_intact(store, OUT)) in ((5, True), (9, True))
            assert kgc(*words, 5, "--json").json["facts"] == facts
            assert len(predicted(union_url)) == 5
            assert not any(store.holds(graph) for graph in store.graph_names() if graph.startswith(STAGING))
            if process.returncode == 0:
                break
            assert process.returncode == -signal.SIGKILL
    assert step > 6
    assert content(store, FACTS) == source
