"""Reading and publishing on each store, beside what the server alone needs for the same work.

    python benchmarks/stores.py DATA_FOLDER [--store NAME]... [--predictions N] [--repeats N]

DATA_FOLDER holds RDF files. Servers start on loopback and keep their data on disk. Virtuoso is found as the tests
find it, and keeps its cap of 10,000 rows, so its bare read is the same pages without any check or decoding.
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import pyoxigraph as ox

from kgc_store.publish.output import PREDICTIONS, Graphs
from kgc_store.publish.publication import Publication, Record, Run
from kgc_store.publish.records import predictions_graph
from kgc_store.publish.staging import replace_graph
from kgc_store.store import load_files, open_store, read_file_links, read_links
from kgc_store.store.embedded import EmbeddedStore
from kgc_store.store.endpoint import ROW_BY_ROW
from kgc_store.store.results import TSV

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import servers
from triples import spelled

STORES = ("embedded", "oxigraph", "union", "virtuoso")
DATA, STAGED, BARE = "urn:benchmark:data", "urn:benchmark:staged", "urn:benchmark:bare"


@contextmanager
def started(name, folder):
    if name == "embedded":
        yield folder
        return
    flags = ["--location", str(folder)] + ["--union-default-graph"] * (name == "union")
    with servers.virtuoso(folder) if name == "virtuoso" else servers.oxigraph(*flags) as url:
        yield url


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def bare_read(store, graph, facts):
    def within(pattern):
        return f"{{ GRAPH <{graph}> {{ {pattern} }} FILTER (!isLiteral(?o)) }}" if graph else f"{{ {pattern} }}"

    texts = [f"SELECT ?s ?p ?o {within('?s ?p ?o')}"]
    if store.kind == "Virtuoso":
        texts = [
            f"SELECT ?s ?o {within(f'?s <{predicate}> ?o')} LIMIT {servers.VIRTUOSO_CAP} OFFSET {offset}"
            for predicate, size in Counter(predicate for _, predicate, _ in facts).items()
            for offset in range(0, size, servers.VIRTUOSO_CAP)
        ]

    def stream():
        for text in texts:
            if isinstance(store, EmbeddedStore):
                store.oxigraph.query(text).serialize(format=ox.QueryResultsFormat.TSV)
            else:
                store.protocol.query(text, TSV, lambda response: response.read())

    return seconds(stream)


def bare_publish(store, ntriples):
    """Upload in the fastest way that the store has, then MOVE. Nothing is checked."""
    if isinstance(store, EmbeddedStore):
        store.oxigraph.bulk_load(ntriples, ox.RdfFormat.N_TRIPLES, to_graph=ox.NamedNode(STAGED))
    else:
        step = 30_000 if store.kind == "Virtuoso" else 500_000  # triples that the server takes in a request
        url = f"{store.uploader.url}?{urlencode({'graph': STAGED})}" + "&no_transaction" * (store.kind == "Oxigraph")
        lines = ntriples.splitlines(keepends=True)
        for start in range(0, len(lines), step):
            store.protocol.upload(url, b"".join(lines[start : start + step]), 0)
    store.update(ROW_BY_ROW * (store.kind == "Virtuoso") + f"MOVE <{STAGED}> TO <{BARE}>")


def night(facts, number, size):
    """A run's predictions: all scores are new, and a tenth of the triples."""
    rng = random.Random(number)
    triples = [(o, p, s) for s, p, o in facts[number * size // 10 :][:size]]
    records = [Record(*triple, rng.random(), rng.random(), "2025-01-01T00:00:00.001Z", 0.5) for triple in triples]
    return predictions_graph(Publication(run=Run(), records=records), Graphs.beside(PREDICTIONS))


def report(name, what, ours, bare):
    print(f"| {name} | {what} | {ours:.2f} | {bare:.2f} | {ours / bare:.2f} |", flush=True)


def measure(name, location, facts, options):
    graph = DATA if name == "virtuoso" else None
    load_files(location, [options.data], graph=graph)
    with open_store(location) as store:

        def read(what):
            assert spelled(read_links(store)) == facts, f"{name} gives other facts than the files"
            pairs = [(seconds(read_links, store), bare_read(store, graph, facts)) for _ in range(options.repeats)]
            report(name, what, *map(min, zip(*pairs, strict=True)))

        read(f"read {len(facts):,} links")
        nights = [night(sorted(facts), number, options.predictions) for number in range(2 * bool(options.predictions))]
        ours = [seconds(replace_graph, store, PREDICTIONS, ntriples) for ntriples in nights]
        if nights:
            read("read them beside the predictions")
    return nights, ours


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--store", action="append", choices=STORES)
    parser.add_argument("--predictions", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    facts = spelled(read_file_links([options.data]))
    print("| Store | Work | kgc, s | Bare, s | Ratio |\n|---|---|---|---|---|")
    for name in options.store or [name for name in STORES if name != "virtuoso" or servers.virtuoso_folder()]:
        with tempfile.TemporaryDirectory() as folder, started(name, Path(folder)) as location:
            nights, ours = measure(name, location, facts, options)
        if not nights:
            continue
        # The bare writes get a store of their own, so that neither side works among the other's leftovers.
        with tempfile.TemporaryDirectory() as folder, started(name, Path(folder)) as location:
            load_files(location, [options.data], graph=DATA)
            with open_store(location) as store:
                for what, ntriples, ours_took in zip(("publish", "replace"), nights, ours, strict=True):
                    bare = seconds(bare_publish, store, ntriples)
                    report(name, f"{what} {options.predictions:,} predictions", ours_took, bare)


if __name__ == "__main__":
    main()
