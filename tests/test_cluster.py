"""A real Dask scheduler and worker processes, on loopback."""

import json
import os
import signal
import sys
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
import servers
from distributed import Client
from worlds import knowledge_of, society, thinned

from kgc_store.errors import InputError, LearningError
from kgc_store.learn import cluster
from kgc_store.learn.effort import working
from kgc_store.model import Model, evaluate_split, train
from kgc_store.settings import Learning
from kgc_store.store import open_store

QUICK = Learning(epochs=3, dim=16, threads=2)
ENVIRONMENT = {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), *sys.path])}


@contextmanager
def workers(scheduler, count):
    with Client(scheduler, set_as_default=False) as client, ExitStack() as stack:
        total = len(client.nthreads()) + count
        started = [
            stack.enter_context(servers.dask_worker(scheduler, env=os.environ | ENVIRONMENT)) for _ in range(count)
        ]
        client.wait_for_workers(total, timeout=60)
        yield started


@pytest.fixture(scope="module")
def address():
    with servers.dask_scheduler() as scheduler, workers(scheduler, 2):
        yield scheduler


@pytest.fixture(scope="module")
def knowledge():
    facts, schema = society(240, 0)
    return knowledge_of(thinned(facts, 0.05, 0) | schema)


@pytest.fixture(scope="module")
def alone(knowledge):
    return train(knowledge, QUICK).complete()


class Counted:
    """Counts how often it has arrived in this process."""

    arrivals = 0

    def __getstate__(self):
        return True

    def __setstate__(self, state):
        Counted.arrivals += 1


def where(counted, seconds):
    time.sleep(seconds)
    return os.getpid(), Counted.arrivals


def refuse(item):
    raise LearningError(f"not {item}")


def test_workers_give_the_predictions_of_one_machine(address, knowledge, alone, tmp_path):
    model = train(knowledge, replace(QUICK, cluster=address))
    assert len(alone) > 20
    assert model.complete() == alone
    model.save(tmp_path / "model.npz")
    assert Model.load(tmp_path / "model.npz").learning == QUICK


@pytest.mark.parametrize("stage", ["candidates", "backtest"])
def test_a_killed_worker_changes_nothing(address, knowledge, alone, stage):
    with workers(address, 1) as [doomed]:

        def progress(name, done, total):
            if name == stage and done == 1:
                doomed.kill()

        model = train(knowledge, replace(QUICK, cluster=address), progress=progress)
        assert doomed.wait(5) == -signal.SIGKILL
    assert model.complete() == alone


def test_workers_tune_and_evaluate_as_one_machine_does(address, knowledge):
    learning = replace(QUICK, dim=None, tune=True)
    here, there = (evaluate_split(knowledge, replace(learning, cluster=one)) for one in (None, address))
    for result in (here, there):
        del result["train_seconds"], result["rank_seconds"]
    assert here["full"]["filtered"]["mrr"] > 0.3
    assert there == here


def test_what_is_shared_goes_to_each_worker_once(address):
    counted = Counted()
    with working(1, address=address) as effort:
        seen = set(effort.spread(where, [0.05] * 8, counted))
        time.sleep(2.5)  # Dask looks for spare copies every two seconds
        seen |= set(effort.spread(where, [0.05] * 8, counted))
    assert [arrivals for _, arrivals in seen] == [1, 1]


def test_what_died_with_the_last_worker_is_sent_again():
    with servers.dask_scheduler() as scheduler, ExitStack() as stack:
        [first] = stack.enter_context(workers(scheduler, 1))
        with working(1, address=scheduler) as effort:
            slow = effort.spread(where, [0, 0.5, 0], Counted())
            assert next(slow)[0] == first.pid
            first.kill()
            second = stack.enter_context(servers.dask_worker(scheduler, env=os.environ | ENVIRONMENT))
            assert list(slow) == [(second.pid, 1)] * 2


def test_a_workers_error_arrives_as_it_is(address):
    with working(1, address=address) as effort, pytest.raises(LearningError, match="not 7"):
        list(effort.spread(refuse, [7]))


def test_a_cluster_is_no_change_to_a_job(address, kgc, countries):
    flags = ["--no-rerank", "--epochs", "2", "--json"]
    first = kgc("sync", countries, *flags, "--cluster", address)
    assert address not in first.out
    assert json.loads(kgc("sync", countries, *flags).out)["status"] == "unchanged"


def test_a_missing_scheduler_or_worker_is_named(monkeypatch, knowledge):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
    monkeypatch.setattr(cluster, "WORKER_SECONDS", 0.3)
    with servers.dask_scheduler() as scheduler, pytest.raises(LearningError, match="has no worker"):
        train(knowledge, replace(QUICK, cluster=scheduler))
    with pytest.raises(InputError, match="no Dask scheduler answers"):
        train(knowledge, replace(QUICK, cluster=scheduler))
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match="needs Dask"):
        train(knowledge, replace(QUICK, cluster=scheduler))


@pytest.mark.parametrize("text", ["http://127.0.0.1:1", " 127.0.0.1:1", "tcp://:1", "a:65536", "a"])
def test_a_malformed_address_is_refused_at_once(text):
    with pytest.raises(InputError, match="cluster must be tcp://HOST:PORT"):
        Learning(cluster=text)


def test_tls_without_a_certificate_is_named(address):
    with pytest.raises(InputError, match="needs a certificate"), working(1, address=address.replace("tcp", "tls")):
        pass


def time_left(seconds, effort):
    left = effort.seconds_left
    time.sleep(seconds)
    return left


def test_a_task_that_waited_gets_only_the_time_that_is_left(address):
    with working(1, address=address) as effort:
        left = replace(effort, deadline=time.monotonic() + 0.5).delegate(time_left, [0.6] * 3, stage="folds")
    assert min(left) <= 0


def test_an_audit_that_fails_keeps_the_earlier_findings(kgc, countries, monkeypatch):
    def lost(*_):
        raise LearningError("the cluster was lost")

    def findings():
        with open_store(countries) as store:
            return store.count("urn:kgc:audit")

    assert kgc("audit", countries, "--write", "--epochs", "1", "--dim", "8").code == 0
    before = findings()
    monkeypatch.setattr("kgc_store.predict.audit.fit", lost)
    failed = kgc("audit", countries, "--write")
    assert (failed.code, findings()) == (1, before)
    assert "was lost" in failed.err
