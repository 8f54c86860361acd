"""A small store whose predictions are given, and a running `kgc serve`."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

from kgc_store.model.results import Rule
from kgc_store.publish.graphs import write_publication
from kgc_store.publish.names import local_name
from kgc_store.publish.output import PREDICTIONS, Graphs
from kgc_store.publish.publication import Publication, Record, Run
from kgc_store.publish.records import prediction_iri, rule_triples

E = "http://example.org/"
SOURCE = E + "source"
EARLIER = "2026-01-01T03:00:00.000Z"
ODD_LABEL = '=1+1;@<img src=x onerror="document.title=1">'


def triple(text):
    return tuple(E + word for word in text.split())


def iri_of(text):
    return prediction_iri(triple(text))


FACTS = ["Othello by Shakespeare", "Hamlet by Shakespeare", "Hamlet genre Tragedy", "Faust by Gœthe"]
CONFIDENCES = {
    "Othello genre Tragedy": 0.95,
    "Faust genre Tragedy": 0.8,
    "Gœthe read Shakespeare": 0.6,
    "Odd genre Comedy": 0.4,
}
OTHELLO, FAUST, GOETHE, ODD = CONFIDENCES
RULE = Rule(E + "genre", ((E + "by", False), (E + "by", True), (E + "genre", False)), 41, 0.82)


def load_facts(store):
    lines = [" ".join(f"<{term}>" for term in triple(fact)) for fact in FACTS]
    labels = {"Othello": "The Moor of Venice", "Odd": ODD_LABEL, "Faust": "Faust", "Gœthe": "Gœthe, J. W."}
    lines += [
        f"<{E}{name}> <http://www.w3.org/2000/01/rdf-schema#label> {json.dumps(text)}" for name, text in labels.items()
    ]
    store.add(SOURCE, "".join(f"{line} .\n" for line in lines).encode())


def publish(store, graph=PREDICTIONS, confidences=CONFIDENCES, **learned):
    """All are new but Faust's. Those from 0.7 are asserted too."""
    changes = {"new": 3, "withdrawn": 1, "confirmed": 0}
    run = Run(facts=4, written=len(confidences), settings={"assert-above": 0.7}, changes=changes, learned=learned)
    node, text = rule_triples(RULE, local_name)
    records = [
        Record(
            *triple(name),
            score=10 * confidence - 9,
            confidence=confidence,
            first_seen=EARLIER if name == FAUST else run.started,
            first_confidence=confidence,
            outside_domain=name == ODD,
            rules=(node,) if name == OTHELLO else (),
        )
        for name, confidence in confidences.items()
    ]
    gone = {"withdrawn": [Record(*triple("Hamlet genre Comedy"), 0.0, 0.55, EARLIER, 0.55)]}
    weights = {E + "genre": (0.5, 2.75)}
    publication = Publication(run=run, records=records, rules={node: text}, weights=weights, gone=gone)
    write_publication(store, Graphs.beside(graph), publication, [run], None)
    return store


def content(store, graph):
    rows = store.select(f"SELECT ?s ?p ?o {{ GRAPH <{graph}> {{ ?s ?p ?o }} }}")
    return {tuple(term.value for term in row) for row in rows}


def everything(store):
    return {
        graph: found
        for graph in store.graph_names()
        if "example" in graph or "kgc" in graph
        if (found := content(store, graph))
    }


class Server:
    def __init__(self, url):
        self.url = url

    def request(self, path, body=None, **headers):
        """The status and the text of the answer. A dict is sent as JSON."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        if isinstance(body, dict):
            body, headers = json.dumps(body), {"content-type": "application/json"} | headers
        connection = HTTPConnection(urlsplit(self.url).netloc, timeout=60)
        try:
            connection.request("GET" if body is None else "POST", path, body and body.encode(), headers)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def json(self, path, body=None, **headers):
        status, text = self.request(path, body, **headers)
        assert status == 200, text
        return json.loads(text)

    def sparql(self, text, **headers):
        return self.request("/sparql", text, content_type="application/sparql-query", **headers)


@contextmanager
def serving(store, *flags):
    command = [sys.executable, "-m", "kgc_store", "serve", str(store), "--port", "0", *map(str, flags)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            found = re.search(r"http://[\d.:]+", line)
            assert found, line + process.stderr.read()
            yield Server(found[0])
        finally:
            process.terminate()
        assert (process.stderr.read(), process.wait()) == ("", 0)
