"""Crashes, signals, rivals and damage: the store keeps whole predictions, and the next run carries on."""

import errno
import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import pytest
from jobs import QUICK, QUICK_LEARNING, assert_facts, files, load_countries, predicted, quads, quick_job, select

from kgc_store import open_store, roll_back, saved_model, sync_store
from kgc_store.job.state import FORMAT

KGC = [sys.executable, "-m", "kgc_store"]

# Runs one command line, and kills itself on the n-th call or return of the code that stores and publishes.
KILLED = """
import os, signal, sys
from kgc_store.cli import run
import kgc_store.sync
left, calls = int(sys.argv[1]), 0
WATCHED = ("files.py", "state.py", "commit.py", "graphs.py", "staging.py")
def watch(frame, event, argument):
    global calls
    if event in ("call", "return") and frame.f_code.co_filename.endswith(WATCHED):
        calls += 1
        if calls == left:
            os.kill(os.getpid(), signal.SIGKILL)
predict = kgc_store.sync._Sync._predict
def then_watch(*arguments):
    publication = predict(*arguments)
    sys.setprofile(watch)
    return publication
kgc_store.sync._Sync._predict = then_watch
run(sys.argv[2:])
print(calls)
"""


def start(*words, script=None):
    program = [sys.executable, "-c", script] if script else KGC
    return subprocess.Popen([*program, *map(str, words)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def wait_for(process, word):
    assert any(word in line for line in process.stderr)


@pytest.mark.parametrize("kind", ["folder", "server"])
def test_after_a_kill_at_a_random_point_the_next_run_carries_on(kind, request):
    store = (
        request.getfixturevalue("countries")
        if kind == "folder"
        else load_countries(request.getfixturevalue("oxigraph_url"))
    )
    source = sorted(select(store, "SELECT * { GRAPH <http://example.org/facts> { ?s ?p ?o } }"))
    sync_store(quick_job(store, limit=40))
    first = predicted(store)
    calls = int(start(0, "sync", store, *QUICK, "--limit", 30, script=KILLED).communicate()[0].split()[-1])
    draw = random.Random(kind)
    for part, limit in enumerate((25, 20, 15)):
        before = len(predicted(store))
        point = draw.randrange(1 + part * calls // 3, (part + 1) * calls // 3 - 5)
        process = start(point, "sync", store, *QUICK, "--limit", limit, script=KILLED)
        process.communicate()
        assert process.returncode == -signal.SIGKILL
        assert len(predicted(store)) in (before, limit)
        job = quick_job(store, limit=limit)
        assert [sync_store(job).written, sync_store(job).status] == [limit, "unchanged"]
        assert predicted(store).items() <= first.items()
        assert not list(job.state.folder.glob("*.partial"))
        assert not select(store, "SELECT ?g { GRAPH ?g { ?s ?p ?o } FILTER CONTAINS(STR(?g), 'staging') }")
    assert sorted(select(store, "SELECT * { GRAPH <http://example.org/facts> { ?s ?p ?o } }")) == source


def test_a_run_that_died_after_publishing_can_be_rolled_back(countries, monkeypatch):
    sync_store(quick_job(countries, limit=20))
    before = predicted(countries)
    with monkeypatch.context() as patch:
        patch.setattr("kgc_store.job.state.State.save_history", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            sync_store(quick_job(countries, limit=5))
    assert roll_back(quick_job(countries)).run.changes["new"] == 15
    assert predicted(countries) == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_second_run_is_refused_until_a_signal_ends_the_first(kgc, countries, number):
    kgc("sync", countries, *QUICK)
    before = quads(countries)
    first = start("sync", countries, *QUICK, "--dim", "200", "--epochs", "100000")
    try:
        wait_for(first, "embeddings")
        for words in (["sync", countries, *QUICK], ["rollback", countries], ["clean", countries]):
            second = kgc(*words)
            assert (second.code, "another run" in second.error) == (4, True)
        first.send_signal(number)
        errors = first.communicate(timeout=60)[1]
    finally:
        first.kill()
    if number != signal.SIGKILL:
        assert (first.returncode, errors.splitlines()[-1]) == (128 + number, f"kgc: stopped by {number.name}")
    assert quads(countries) == before
    assert kgc("sync", countries, *QUICK, "--json").json["status"] == "unchanged"


def test_an_interrupted_training_is_resumed(countries, monkeypatch):
    monkeypatch.setattr("kgc_store.learn.checkpoint.SECONDS_BETWEEN", 0)
    job, epochs = quick_job(countries, learning=replace(QUICK_LEARNING, epochs=50)), []

    def interrupt(stage, done, total):
        if stage == "embeddings" and job.state.checkpoint.exists():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sync_store(job, progress=interrupt)
    outcome = sync_store(job, progress=lambda stage, done, _: stage == "embeddings" and epochs.append(done))
    assert (outcome.written, outcome.run.learned["epochs"]) == (20, 50)
    assert 1 < min(filter(None, epochs)) < max(epochs) == 50
    assert not job.state.checkpoint.exists()


def test_a_signal_also_ends_a_call_that_python_cannot_interrupt():
    script = """
import hashlib, sys
from kgc_store.job import signals
signals.GRACE_SECONDS = 0.1
with signals.stop_on_signals(), signals.bounded_stop():
    print("hashing", file=sys.stderr)
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)
"""
    process = start(script=script)
    try:
        wait_for(process, "hashing")
        time.sleep(0.2)
        process.terminate()
        assert (process.communicate(timeout=60)[1], process.returncode) == ("kgc: stopped by SIGTERM\n", 143)
    finally:
        process.kill()


def test_of_two_runs_started_at_once_one_publishes(countries):
    runs = [start("sync", countries, *QUICK, "--limit", "9", "--json") for _ in range(2)]
    ends = {(json.loads(run.communicate()[0])["status"], run.returncode) for run in runs}
    assert ends - {("error", 4), ("unchanged", 0)} == {("published", 0)}
    assert (len(ends), len(predicted(countries))) == (2, 9)


def test_a_run_waits_for_a_held_store(kgc, countries):
    holder = open_store(countries)
    assert "another process holds" in kgc("sync", countries, *QUICK, "--wait", "0").error
    threading.Timer(0.3, holder.close).start()
    assert kgc("sync", countries, *QUICK).code == 0


@pytest.mark.parametrize("failing_write", [1, 2, 3])
def test_a_full_disk_loses_nothing(kgc, countries, monkeypatch, failing_write):
    kgc("sync", countries, *QUICK, "--limit", "20")
    job = quick_job(countries, limit=10)
    assert_facts(countries, list(predicted(countries))[:1])
    before, writes = files(job.state.folder), iter(range(1, 100))

    def fsync(descriptor):
        if next(writes) >= failing_write:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert "No space left" in kgc("sync", countries, *QUICK, "--limit", "10").error
    assert before.items() <= files(job.state.folder).items()
    assert len(predicted(countries)) in (20, 10)
    assert sync_store(job).written == 10
    assert sum(run.changes["confirmed"] for run in job.history().runs) == 1


@pytest.mark.parametrize(
    ("pattern", "content", "message"),
    [
        ("state.json", b'{"format": 1, "runs": [{"id"', "damaged"),
        ("state.json", b"", "damaged"),
        ("state.json", b"{}", "damaged"),
        ("state.json", b'{"format": 1, "runs": [{"id": "../../x"}]}', "damaged"),
        ("state.json", b'{"format": %d}' % (FORMAT + 1), "upgrade kgc-store"),
        ("*.json.gz", b"\x1f\x8b\x08", "damaged"),
    ],
)
def test_unreadable_state_is_named_and_left_as_it_is(kgc, countries, pattern, content, message):
    kgc("sync", countries, *QUICK, "--limit", "20")
    job = quick_job(countries, limit=10)
    (path,) = job.state.folder.glob(pattern)
    path.write_bytes(content)
    before, first = (quads(countries), files(job.state.folder)), predicted(countries)
    error = kgc("sync", countries, *QUICK, "--limit", "10").error
    assert str(path) in error
    assert message in error
    assert (quads(countries), files(job.state.folder)) == before
    path.unlink()
    assert sync_store(job).run.changes["withdrawn"] == 10
    assert predicted(countries).items() <= first.items()
    assert len(job.history().runs) == 2


def test_a_damaged_model_is_trained_again(countries):
    first = sync_store(job := quick_job(countries))
    job.state.model_file(first.run.id).write_bytes(b"PK")
    outcome = sync_store(job := quick_job(countries, limit=5))
    assert (outcome.run.learned["training"], len(outcome.notes)) == ("full", 1)
    assert saved_model(job).learning == job.learning


def test_state_that_cannot_be_kept_fails_before_the_work(kgc, countries):
    Path("file").touch()
    assert "--state" in kgc("sync", countries, *QUICK, "--state", "file").error
    assert not predicted(countries)
