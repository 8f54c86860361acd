"""Which graphs of a store are data to learn from, and reading them."""

import difflib
import re
from collections.abc import Sequence

from kgc_store.errors import InputError
from kgc_store.progress import Progress, silent
from kgc_store.store.base import Scope, Store
from kgc_store.store.links import Links, is_iri, merge
from kgc_store.store.texts import query_text
from kgc_store.vocabulary import KGC

ACCEPTED = "urn:kgc:accepted"
STAGING = "urn:kgc:staging:"
MANY_GRAPHS = 16
"""With more graphs than this, one query reads them all."""

_SYSTEM = re.compile(
    r"http://www\.openlinksw\.com/schemas/virtrdf#|http://www\.w3\.org/ns/ldp#"
    r"|urn:core:services:sparql|urn:activitystreams-owl:map|http://localuriqaserver/sparql|https?://[^/]+/DAV/?"
    r"|http://rdf4j\.org/schema/rdf4j#SHACLShapeGraph|http://www\.w3\.org/2002/07/owl#"
)


def is_system_graph(name: str) -> bool:
    return bool(_SYSTEM.fullmatch(name))


def own_graphs(store: Store, names: Sequence[str]) -> set[str]:
    """The output of every job: graphs named urn:kgc:..., and those that a seal names."""
    seals = [(home.value, graph.value) for home, graph in store.select(query_text("store/seals"))]
    # A seal that someone copied into another graph says nothing about that graph.
    sealed = {graph for home, graph in seals if home == graph or home.startswith(STAGING)}
    return (sealed | {name for name in names if name.startswith(KGC)}) - {ACCEPTED}


def source_graphs(store: Store) -> tuple[list[str], list[str]]:
    """The named graphs that are data, and those that are our output or the server's own."""
    names = store.graph_names()
    left_out = own_graphs(store, names) | set(filter(is_system_graph, names))
    return [name for name in names if name not in left_out], sorted(left_out)


def read_links(store: Store, graphs: Sequence[str] = (), progress: Progress = silent) -> Links:
    """The links of the default graph and of every source graph, or of the `graphs` named ("default" is one).

    Accepted facts are always read. The result is complete, or this raises a `StoreError`.
    """
    sources, left_out = source_graphs(store)
    chosen = _chosen(store, graphs, sources, left_out) if graphs else sources
    if not graphs and (len(chosen) > MANY_GRAPHS or not all(map(is_iri, chosen))):
        scopes = [Scope("all-named", {"left_out": [KGC, *left_out]})]  # Oxigraph finds nothing NOT IN ()
    else:
        chosen = [graph for graph in chosen if store.holds(graph)]
        scopes = [Scope.of(graph) for graph in chosen]
    if not graphs or "default" in graphs:
        default = store.default_scopes(left_out, sources)
        if graphs and not default:
            raise InputError(f"{store.kind} has no default graph; name a graph with --graph IRI, or leave --graph out")
        scopes += default
    links = merge(store.read(scopes, progress))
    links.graphs = list(filter(is_iri, chosen))
    return links


def _chosen(store: Store, graphs: Sequence[str], sources: list[str], left_out: list[str]) -> list[str]:
    named = {str(graph) for graph in graphs} - {"default"}
    for graph in sorted(named - {ACCEPTED}):
        if graph in left_out and not is_system_graph(graph):
            raise InputError(f"{graph} is output of kgc, which is never learned from; name a graph of facts")
        if not store.holds(graph):
            close = difflib.get_close_matches(graph, sources, n=1) or sources[:3] or ["default"]
            raise InputError(f"the graph {graph} is missing or empty in {store.location}; try {', '.join(close)}")
    return sorted(named | {ACCEPTED})
