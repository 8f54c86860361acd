"""Replacing a graph so that no crash leaves half of it passing for whole, and nobody else's data is lost.

Every graph written here carries a seal: a record of the graph's name and size. New content is uploaded to a staging
graph, counted, copied over the target, and counted again; only then is the staging graph dropped. COPY, unlike MOVE,
can be repeated, and at every moment one of the two graphs is whole.
"""

from contextlib import suppress
from dataclasses import dataclass

from kgc_store.errors import InputError, StoreError
from kgc_store.publish.output import digest
from kgc_store.store import Store, query_text
from kgc_store.store.labels import PREFIX_GRAPH
from kgc_store.store.sources import ACCEPTED, STAGING
from kgc_store.store.texts import iri

SEAL_TRIPLES = 3
"""Triples that the seal adds to a graph."""


@dataclass(frozen=True)
class _Seal:
    triples: int
    plain: int
    """Triples about other things than our own records, which look like anyone's data."""


def staging_graph(graph: str) -> str:
    return STAGING + _key(graph)


def _probe_graph(graph: str) -> str:
    return staging_graph(graph) + ":probe"


def _key(graph: str) -> str:
    return digest(iri(graph).value)


def replace_graph(store: Store, graph: str, ntriples: bytes) -> None:
    """Make `ntriples` the content of `graph`: one triple a line, each spelled one way, without blank nodes."""
    recover(store, graph)
    _refuse_foreign(store, graph)
    content, size = _sealed(graph, ntriples)
    if store.replace_atomically(graph, content):
        return
    staging = staging_graph(graph)
    try:
        store.add(staging, content)
        _verify(store, staging, size, "the previous results are kept")
    except StoreError:
        with suppress(StoreError):  # the first error is the one to report, and the next run clears the graph
            store.drop(staging)
        raise
    _swap(store, graph, size)


def recover(store: Store, graph: str) -> None:
    """Finish a swap that a crash interrupted, and clear what it left. Writes nothing if nothing is left."""
    if store.holds(probe := _probe_graph(graph)):
        store.drop(probe)
    staging = staging_graph(graph)
    if not store.holds(staging):
        return
    seal = _seal(store, staging, graph)
    if seal and store.count(staging) == seal.triples and not is_intact(store, graph):
        _refuse_foreign(store, graph)
        _swap(store, graph, seal.triples)
    else:
        store.drop(staging)


def is_intact(store: Store, graph: str) -> bool:
    """Whether the graph has as many triples as `replace_graph` left in it."""
    seal = _seal(store, graph, graph)
    return seal is not None and store.count(graph) == seal.triples


def check_writable(store: Store, graph: str) -> None:
    """Raise now what `replace_graph` would raise after the training: no access, or foreign data in the graph.

    The staging graph is left alone. A run may be about to copy it, and a COPY from nothing empties its target.
    """
    _refuse_foreign(store, graph)
    probe = _probe_graph(graph)
    store.add(probe, f"<{probe}> <urn:kgc:probe> <{probe}> .\n".encode())
    try:
        _verify(store, probe, 1, "nothing was changed")
    finally:
        store.drop(probe)
    _verify(store, probe, 0, "nothing else was changed")


def drop_graph(store: Store, graph: str) -> None:
    """Remove a graph that `replace_graph` wrote, with whatever a crash left of it."""
    recover(store, graph)
    _refuse_foreign(store, graph)
    if store.holds(graph):
        store.drop(graph)
        _verify(store, graph, 0, "it was not removed")


def _sealed(graph: str, ntriples: bytes) -> tuple[bytes, int]:
    lines = dict.fromkeys(ntriples.splitlines())
    lines.pop(b"", None)
    size = len(lines) + SEAL_TRIPLES
    content = b"\n".join([b"", *lines, b""])
    plain = len(lines) - content.count(b"\n<urn:kgc:")
    record, integer = f"<urn:kgc:seal:{_key(graph)}>", "<http://www.w3.org/2001/XMLSchema#integer>"
    seal = (
        f'{record} <urn:kgc:triples> "{size}"^^{integer} .\n'
        f'{record} <urn:kgc:plainTriples> "{plain}"^^{integer} .\n'
        f"{record} <urn:kgc:seals> {iri(graph)} .\n"
    )
    return content[1:] + seal.encode(), size


def _seal(store: Store, home: str, graph: str) -> _Seal | None:
    rows = store.select(query_text("store/seal", home=home, graph=graph)).rows
    return _Seal(int(rows[0][0].value), int(rows[0][1].value)) if len(rows) == 1 else None


def _refuse_foreign(store: Store, graph: str) -> None:
    if graph in (ACCEPTED, PREFIX_GRAPH) or graph.startswith(STAGING):
        raise InputError(f"the graph {graph} has another purpose; name another output graph")
    if store.holds(graph) and _has_foreign(store, graph):
        raise StoreError(
            f"the graph {graph} holds triples that kgc did not write; move them to another graph, "
            "or name another output graph"
        )


def _has_foreign(store: Store, graph: str) -> bool:
    seal = _seal(store, graph, graph)
    # The first count is quick. The second excuses what an interrupted swap has copied.
    counts = (
        query_text("store/count-plain", graph=graph),
        query_text("store/count-plain-unstaged", graph=graph, staging=staging_graph(graph)),
    )
    if all(store.number(count) > (seal.plain if seal else 0) for count in counts):
        return True
    if seal and (size := store.count(graph)) >= seal.triples:
        return size > seal.triples
    # Verdicts take records out, which leaves room under the seal's count for someone's notes on the others.
    return store.number(query_text("store/count-notes", graph=graph)) > 0


def _swap(store: Store, graph: str, size: int) -> None:
    staging = staging_graph(graph)
    store.copy(staging, graph)
    _verify(store, graph, size, "the next run restores it")
    store.drop(staging)


def _verify(store: Store, graph: str, size: int, outcome: str) -> None:
    if (found := store.count(graph)) != size:
        raise StoreError(
            f"{store.location} confirmed a write, but shows {found:,} triples in {graph} instead of {size:,}, so "
            f"{outcome}; check that --update-url belongs to this store, and that the user may read that graph"
        )
