"""What a store offers a job: connection, caps, data, schema and write access."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kgc_store.errors import KgcError
from kgc_store.graph import Reading, close_types
from kgc_store.job.definition import Job
from kgc_store.job.source import read_knowledge
from kgc_store.progress import Progress, silent
from kgc_store.publish.graphs import graphs_to_fill
from kgc_store.publish.predictions import recorded
from kgc_store.publish.publication import Run
from kgc_store.publish.staging import check_writable
from kgc_store.store import Store
from kgc_store.store.connection import redact
from kgc_store.store.endpoint import EndpointStore
from kgc_store.store.sources import source_graphs

OK, WARNING, FAILED = "ok", "warning", "failed"
LARGEST_CAP_SOUGHT = 100_000


class Finding(NamedTuple):
    check: str
    verdict: str
    detail: str


def examine(job: Job, progress: Progress = silent) -> list[Finding]:
    """Run every check; one that fails does not stop the others. Only a probe triple is written, and removed."""
    findings: list[Finding] = []

    def passes(name: str, check: Iterator[Finding]) -> bool:
        try:
            findings.extend(check)
        except KgcError as error:
            findings.append(Finding(name, FAILED, str(error)))
        return findings[-1].verdict != FAILED

    with job.open_source() as store:
        if not passes("connection", _connection(store)):
            return findings
        passes("graphs", _graphs(store))
        passes("facts", _data(store, job.reading, progress))
    passes("writing", _writing(job))
    return findings


def _connection(store: Store) -> Iterator[Finding]:
    yield Finding("connection", OK, f"{store.kind} at {store.location}")
    if isinstance(store, EndpointStore):
        cap = store.selector.row_cap(LARGEST_CAP_SOUGHT + 1)
        found = f"{cap:,} rows an answer, so reads are paged" if cap else f"none up to {LARGEST_CAP_SOUGHT:,} rows"
        yield Finding("row cap", WARNING if cap and cap < 1000 else OK, found)


def _graphs(store: Store) -> Iterator[Finding]:
    sources, left_out = source_graphs(store)
    apart = [scope.name for scope in store.default_scopes(left_out, sources)] == ["default"]
    default = "the default graph" if apart else "a default graph that merges them"
    yield Finding(
        "graphs", OK, f"{len(sources):,} named and {default}; {len(left_out):,} of kgc or the server left out"
    )


def _data(store: Store, reading: Reading, progress: Progress) -> Iterator[Finding]:
    graph = read_knowledge(store, reading, progress).graph
    if not len(graph.facts):
        yield Finding("facts", FAILED, "no links between entities; load data, or name its graph with --graph")
        return
    size = f"{len(graph.facts):,} between {graph.n_entities:,} entities, by {graph.n_predicates:,} predicates"
    yield Finding("facts", OK, size)
    typing = close_types(graph)
    domains, ranges = (typing.constraint >= 0).sum(axis=0)
    typed = np.count_nonzero(np.diff(typing.asserted.indptr)) / graph.n_entities
    coverage = f"{domains:,} predicates have a domain and {ranges:,} a range; {typed:.0%} of entities have a type"
    if domains or ranges:
        yield Finding("schema", OK, coverage)
    else:
        yield Finding("schema", WARNING, f"{coverage}; load rdfs:domain and rdfs:range axioms for λ to use")


def _writing(job: Job) -> Iterator[Finding]:
    output = job.output
    with job.open_output() as store:
        for graph in graphs_to_fill(store, output.graphs, Run(settings=recorded(output))):
            check_writable(store, graph)
        how = f"in {store.location}"
        if isinstance(store, EndpointStore):
            upload = redact(store.uploader.url) if store.uploader.url else "INSERT DATA"
            how = f"by updates to {redact(store.protocol.update_url)} and uploads by {upload}"
    yield Finding("writing", OK, f"{output.output_graph} can be replaced {how}")
