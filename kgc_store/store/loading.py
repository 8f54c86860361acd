"""From RDF files into a store, or straight into arrays."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from pathlib import Path

import pyoxigraph as ox

from kgc_store.errors import InputError, StoreError
from kgc_store.progress import Progress, silent
from kgc_store.store.base import Store
from kgc_store.store.connection import Connection
from kgc_store.store.embedded import EmbeddedStore
from kgc_store.store.files import Spool, rdf_files
from kgc_store.store.labels import USUAL_PREFIXES, remember_prefixes
from kgc_store.store.links import Collector, Links, merge
from kgc_store.store.opening import Location, open_store
from kgc_store.store.texts import iri


def load_files(
    location: Location,
    paths: Sequence[str | Path],
    connection: Connection | None = None,
    *,
    graph: str | None = None,
    syntax: str | None = None,
    base: str | None = None,
    progress: Progress = silent,
) -> int:
    """Add RDF files to a store, which is created if it is a new folder. Returns the statements read.

    `graph` takes the triples for which a file names no graph. A fault in any file leaves the store as it was.
    """
    target = None if graph in (None, "default") else iri(graph)
    files = rdf_files(paths)
    with closing(Spool(syntax=syntax, base=base)) as spool:
        for done, path in enumerate(files):
            progress("parsing", done, len(files))
            spool.add(path)
        progress("parsing", len(files), len(files))
        if graph and "://" not in graph and graph.partition(":")[0] in USUAL_PREFIXES | spool.prefixes:
            raise InputError(f"the graph {graph} is a prefixed name; give --graph its IRI in full")
        opened = nullcontext(location) if isinstance(location, Store) else open_store(location, connection, create=True)
        with opened as store:
            if isinstance(store, EmbeddedStore):
                store.add_quads(_quads(spool, target, progress))
            else:
                _upload(store, _quads(spool, target, progress))
            remember_prefixes(store, spool.prefixes)
        return spool.statements


def _quads(spool: Spool, target: ox.NamedNode | None, progress: Progress) -> Iterator[ox.Quad]:
    done = 0
    for block in spool.blocks():
        quads = ox.parse(block, ox.RdfFormat.N_QUADS, lenient=True)  # checked when they were spooled
        if target is None:
            yield from quads
        else:
            for quad in quads:
                named = not isinstance(quad.graph_name, ox.DefaultGraph)
                yield quad if named else ox.Quad(quad.subject, quad.predicate, quad.object, target)
        progress("loading", done := done + block.count(b"\n"), spool.statements)


def _upload(store: Store, quads: Iterator[ox.Quad]) -> None:
    graphs: defaultdict[str | None, bytearray] = defaultdict(bytearray)
    for quad in quads:
        name = quad.graph_name
        if isinstance(name, ox.BlankNode):
            raise InputError("a file names a graph by a blank node, which only a folder store takes; give it an IRI")
        graphs[name.value if isinstance(name, ox.NamedNode) else None] += f"{quad.triple} .\n".encode()
    # The default graph goes first, as some servers refuse it.
    for graph in sorted(graphs, key=lambda graph: graph or ""):
        ntriples = bytes(graphs.pop(graph))
        store.add(graph, ntriples)
        if not store.count(graph):
            raise StoreError(f"{store.location} took the triples but shows none; check --update-url and read rights")


def read_file_links(paths: Sequence[str | Path]) -> Links:
    """The links of RDF files, whatever their graphs, without a store."""
    collector = Collector()
    with closing(Spool(graphs=False)) as spool:
        for path in rdf_files(paths):
            spool.add(path)
        for block in spool.blocks():
            collector.add_ntriples(block)
    return merge([collector.links()])
