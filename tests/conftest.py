"""Stores for tests. Servers start once, and are empty at the start of each test."""

import os
import shutil

import jobs
import pyoxigraph
import pytest
import rdflib
import servers
from hypothesis import HealthCheck, settings

from kgc_store import Job, Running, Selection, sync_store
from kgc_store.store import open_store
from kgc_store.store.sources import is_system_graph


def pytest_configure(config):
    # A busy machine, or a first call that imports or compiles, is no failure.
    settings.register_profile("patient", deadline=None, suppress_health_check=[HealthCheck.too_slow])
    settings.load_profile("patient")
    # Processes that fill one cache at the same time can mix up its numbered files.
    if worker := os.environ.get("PYTEST_XDIST_WORKER"):
        os.environ["NUMBA_CACHE_DIR"] = str(config.rootpath / ".numba_cache" / worker)
    # Opening an embedded store mostly waits for the disk, so tests keep their files in memory if there is room.
    if os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 2**32:
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", "/dev/shm")


def emptied(url):
    with open_store(url) as store:
        if store.kind == "Oxigraph":
            store.update("DROP ALL")
        for graph in store.graph_names():
            if not is_system_graph(graph):
                store.drop(graph)
    return url


@pytest.fixture(scope="session")
def oxigraph_server():
    with servers.oxigraph() as url:
        yield url


@pytest.fixture(scope="session")
def union_server():
    with servers.oxigraph("--union-default-graph") as url:
        yield url


@pytest.fixture(scope="session")
def virtuoso_server(tmp_path_factory):
    if servers.virtuoso_folder() is None:
        pytest.skip("Virtuoso is absent: run .ci/virtuoso, or set VIRTUOSO_BIN to the folder of virtuoso-t")
    with servers.virtuoso(tmp_path_factory.mktemp("virtuoso")) as url:
        yield url


@pytest.fixture
def oxigraph_url(oxigraph_server):
    return emptied(oxigraph_server)


@pytest.fixture
def union_url(union_server):
    """An Oxigraph whose default graph is the union of all graphs."""
    return emptied(union_server)


@pytest.fixture
def virtuoso_url(virtuoso_server):
    """It has no default graph: load with `graph=`. The URL carries the user and password."""
    return emptied(virtuoso_server)


@pytest.fixture(params=["oxigraph", "union", "virtuoso"])
def server_url(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture(params=["folder", "pyoxigraph", "rdflib", "oxigraph", "union", "virtuoso"])
def any_store(request, tmp_path):
    """An open, empty store of each kind."""
    local = {"folder": tmp_path / "store", "pyoxigraph": pyoxigraph.Store(), "rdflib": rdflib.Dataset()}
    location = local[request.param] if request.param in local else request.getfixturevalue(f"{request.param}_url")
    with open_store(location, create=True) as store:
        yield store


@pytest.fixture(autouse=True)
def isolated_jobs(tmp_path_factory, monkeypatch):
    """No test sees the developer's settings, or leaves state in their home."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    for name in [name for name in os.environ if name.startswith("KGC_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def kgc(capsys, tmp_path, monkeypatch):
    """Runs a command line in this process, in an empty working directory."""
    monkeypatch.chdir(tmp_path)
    return jobs.command(capsys)


@pytest.fixture(scope="session")
def countries_template(tmp_path_factory):
    return jobs.load_countries(tmp_path_factory.mktemp("countries") / "store")


@pytest.fixture
def countries(countries_template, tmp_path):
    """A folder store of fixtures/countries.ttl, in the graph `jobs.FACTS`."""
    return shutil.copytree(countries_template, tmp_path / "countries")


@pytest.fixture(scope="session")
def completed_template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("completed")
    store, state = jobs.load_countries(folder / "store"), Running(state=folder / "state")
    sync_store(Job(store, selection=Selection(min_confidence=0.1), running=state))
    return folder


@pytest.fixture
def completed(completed_template, tmp_path, monkeypatch):
    """The job of a store of countries after one sync with the default model. Commands find its state by themselves."""
    folder = shutil.copytree(completed_template, tmp_path / "completed")
    monkeypatch.setenv("KGC_STATE", str(folder / "state"))
    return Job(folder / "store", running=Running(state=folder / "state"))
