"""Taking a job's results back: the last run's, or all of them."""

from dataclasses import replace

from kgc_store.errors import StateError
from kgc_store.job.commit import commit
from kgc_store.job.definition import Job
from kgc_store.job.diff import asserted_among, compare
from kgc_store.job.outcome import Outcome
from kgc_store.job.past import recall
from kgc_store.job.source import read_source
from kgc_store.progress import Progress, silent
from kgc_store.publish.findings import audit_graph
from kgc_store.publish.publication import ROLLED_BACK, Run
from kgc_store.publish.staging import drop_graph


def roll_back(job: Job, *, dry_run: bool = False, progress: Progress = silent) -> Outcome:
    """Restore the predictions and the model of the run before the published one, less those asserted or rejected."""
    graphs = job.output.graphs
    with job.held(dry_run=dry_run) as state:
        with job.open_both() as (store, output):
            past = recall(state, output, graphs, repair=not dry_run)
            before = past.publication(state, output, graphs)
            target = before and state.publication(before.run.previous)
            if before is None or target is None:
                raise StateError(
                    f"{state.folder} keeps no earlier run; check --state, or remove predictions with `kgc clean`"
                )
            source = read_source(store, job.reading, progress, output)
        asserted, verdicts = asserted_among(before.records + target.records, source.links), source.verdicts
        fresh = Run()
        # The deductions stay those of the later run, so the next sync has work to do in any case.
        inputs = {"output": ""} if target.run.settings.get("deductions") else {}
        run = replace(target.run, id=fresh.id, started=fresh.started, status=ROLLED_BACK, restores=target.run.id)
        run = replace(run, inputs=run.inputs | inputs, deductions=None)
        restored = replace(target, run=run).without(asserted | verdicts.judged)
        publication = compare(restored, before, asserted, verdicts.rejected, verdicts.unseen)
        if dry_run:
            return Outcome(run=publication.run, published=before.run, publication=publication, dry_run=True)
        publication = commit(job, state, past.history, publication, None, progress)
        return Outcome(run=publication.run, published=publication.run, publication=publication)


def clean_up(job: Job, *, dry_run: bool = False) -> dict[str, int]:
    """Remove the job's graphs and its state. Reviews and accepted facts stay. Returns the triples in each graph."""
    with job.held(dry_run=dry_run) as state:
        with job.open_output() as store:
            sizes = {graph: store.count(graph) for graph in (*job.output.graphs, audit_graph(job.output.graphs))}
            for graph in () if dry_run else sizes:
                drop_graph(store, graph)
        if not dry_run:
            state.clear()
    return {graph: size for graph, size in sizes.items() if size}
