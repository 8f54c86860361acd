from typing import Annotated

import typer

from kgc_store.cli.display import show_progress
from kgc_store.cli.options import AsJson, DryRun
from kgc_store.cli.outcomes import show_outcome
from kgc_store.graph.reading import Reading
from kgc_store.job.definition import Job, Running
from kgc_store.job.gate import Gate
from kgc_store.job.signals import bounded_stop
from kgc_store.publish.output import Output
from kgc_store.settings import Learning, Selection
from kgc_store.store.connection import Connection


def sync(
    store: str,
    selection: Selection,
    reading: Reading,
    learning: Learning,
    output: Output,
    gate: Gate,
    running: Running,
    connection: Connection,
    dry_run: DryRun = False,
    force: Annotated[bool, typer.Option("--force", help="Publish past the gate, and even if nothing changed.")] = False,
    retrain: Annotated[bool, typer.Option("--retrain", help="Train from nothing, not from the saved model.")] = False,
    as_json: AsJson = False,
) -> None:
    """Read the store, learn, and write the triples that it probably lacks to a graph of predictions.

    Exits with 0 when the predictions are published or unchanged, 3 when the gate kept the previous ones, and 4 when
    another run of this job is under way.
    """
    from kgc_store.sync import sync_store

    job = Job(
        store,
        reading=reading,
        learning=learning,
        selection=selection,
        output=output,
        gate=gate,
        running=running,
        connection=connection,
    )
    with bounded_stop(), show_progress() as progress:
        outcome = sync_store(job, dry_run=dry_run, force=force, retrain=retrain, progress=progress)
    show_outcome(job, outcome, as_json)
