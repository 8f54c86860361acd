"""Running jobs in tests, and looking at what they left."""

import json
from pathlib import Path
from typing import NamedTuple

import pyoxigraph as ox

from kgc_store import Job, Learning, Selection, load_files, open_store
from kgc_store.cli import run

FIXTURES = Path(__file__).parents[1] / "fixtures"
COUNTRIES = FIXTURES / "countries.ttl"
WORLD = "http://example.org/world/"
FACTS = "http://example.org/facts"
PREDICTIONS = "urn:kgc:predictions"
# Enough for tests of what happens around the model.
QUICK = ["--no-rerank", "--model", "transe", "--dim", "8", "--epochs", "3", "--threads", "1"]
QUICK_LEARNING = Learning(rerank=False, model="transe", dim=8, epochs=3, threads=1)


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def error(self):
        """The one line of a failure."""
        assert self.code != 0
        assert "Traceback" not in self.err
        (line,) = [line for line in self.err.splitlines() if line.startswith("kgc: ")]
        assert "unexpected" not in line
        return line


def command(capsys):
    def kgc(*words):
        capsys.readouterr()
        return Result(run(list(map(str, words))), *capsys.readouterr())

    return kgc


def load_countries(location):
    load_files(location, [COUNTRIES], graph=FACTS)
    return location


def quick_job(store, limit=20, **groups):
    return Job(store, **{"learning": QUICK_LEARNING, "selection": Selection(limit=limit)} | groups)


def select(location, text):
    prologue = f"""PREFIX kgc: <urn:kgc:> PREFIX : <{WORLD}> PREFIX prov: <http://www.w3.org/ns/prov#>
        PREFIX rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> PREFIX rdfs: <http://www.w3.org/2000/01/rdf-schema#>
    """
    with open_store(location) as store:
        return [tuple(term and term.value for term in row) for row in store.select(prologue + text)]


def update(location, text):
    with open_store(location) as store:
        store.update(f"PREFIX : <{WORLD}> PREFIX kgc: <urn:kgc:> {text}")


def assert_facts(location, triples):
    lines = " ".join(f"<{s}> <{p}> <{o}> ." for s, p, o in triples)
    update(location, f"INSERT DATA {{ GRAPH <{FACTS}> {{ {lines} }} }}")


def predicted(location, graph=PREDICTIONS):
    """Each predicted triple with its record's IRI and first-seen time, best first."""
    rows = select(
        location,
        f"""SELECT ?s ?p ?o ?x ?seen {{ GRAPH <{graph}> {{
            ?x a kgc:Prediction ; rdf:subject ?s ; rdf:predicate ?p ; rdf:object ?o ; kgc:firstSeen ?seen ; kgc:score ?f
        }} }} ORDER BY DESC(?f) ?x""",
    )
    return {row[:3]: row[3:] for row in rows}


def quads(folder, own=True):
    """Everything in an embedded store, or without `own` its source data."""
    return {str(quad) for quad in ox.Store(str(folder)) if own or not str(quad.graph_name).startswith("<urn:kgc:")}


def files(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in Path(folder).rglob("*") if path.is_file()}
