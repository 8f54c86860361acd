"""Writing a publication's graphs to a store, and reading back what is there."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

from kgc_store.errors import InputError
from kgc_store.publish.described import time_of
from kgc_store.publish.judging import take_out_judged
from kgc_store.publish.output import Graphs
from kgc_store.publish.publication import Publication, Record, Run
from kgc_store.publish.records import history_graph, plain_triples, predictions_graph
from kgc_store.publish.staging import drop_graph, replace_graph
from kgc_store.store import Store, query_text
from kgc_store.store.files import syntax_of
from kgc_store.store.output_file import FileStore


def graphs_to_fill(store: Store, graphs: Graphs, run: Run) -> list[str]:
    """The graphs that this run writes here. A file without named graphs does without the history."""
    wanted = graphs.written_with(run.settings)
    syntax = syntax_of(Path(store.location)) if isinstance(store, FileStore) else None
    if syntax is None or syntax.supports_datasets:
        return wanted
    if len(wanted) > 2:
        raise InputError("--deductions and --assert-above need graphs of their own; write to a .trig or .nq file")
    return [graphs.predictions]


def write_publication(
    store: Store, graphs: Graphs, publication: Publication, runs: Sequence[Run], deductions: bytes | None
) -> None:
    """Replace the job's graphs, each safely, and drop those it no longer fills. None keeps the deductions there are."""
    wanted = graphs_to_fill(store, graphs, publication.run)
    replace_graph(store, graphs.predictions, predictions_graph(publication, graphs))
    if graphs.asserted in wanted:
        least = publication.run.settings["assert-above"]
        sure = (each.triple for each in publication.records if each.confidence is not None and each.confidence >= least)
        replace_graph(store, graphs.asserted, plain_triples(sure))
    take_out_judged(store, graphs, {record.triple for record in publication.records})
    if deductions is not None:
        replace_graph(store, graphs.deductions, deductions)
    if graphs.history in wanted:
        replace_graph(store, graphs.history, history_graph(publication, runs))
    for graph in graphs:
        if graph not in wanted:
            drop_graph(store, graph)


def read_runs(store: Store, graph: str) -> list[Run]:
    """The runs that a graph describes, oldest first."""
    runs, known = [], {each.name for each in fields(Run)}
    for (text,) in store.select(query_text("job/runs", graph=graph)):
        with suppress(ValueError, TypeError, AttributeError):  # an edited record counts as none
            runs.append(Run(**{name: value for name, value in json.loads(text.value).items() if name in known}))
    return sorted(runs, key=lambda run: run.started)


def read_records(store: Store, graph: str) -> list[Record]:
    """The published predictions, without their evidence."""
    records = []
    for s, p, o, score, stated, first_seen in store.select(query_text("job/records", graph=graph)):
        confidence = None if stated is None else float(stated.value)
        seen = time_of(first_seen.value)
        records.append(Record(s.value, p.value, o.value, float(score.value), confidence, seen, confidence))
    return records
