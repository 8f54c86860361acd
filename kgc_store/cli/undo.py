from typing import Annotated

import typer

from kgc_store.cli.options import AsJson, DryRun
from kgc_store.cli.verdicts import Predictions, show_verdicts
from kgc_store.errors import InputError
from kgc_store.job.definition import Job, Running
from kgc_store.job.reviewing import Reviewing
from kgc_store.publish.output import Destination
from kgc_store.store.connection import Connection


def undo(
    store: str,
    reviewing: Reviewing,
    output: Destination,
    running: Running,
    connection: Connection,
    predictions: Predictions = None,
    last: Annotated[bool, typer.Option("--last", help="Undo the reviewer's last accept, reject or import.")] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Take verdicts back. A fact that was there before it was accepted stays."""
    from kgc_store.review import verdicts

    if bool(predictions) == last:
        raise InputError("give either the IRIs of the predictions whose verdicts to undo, or --last")
    job = Job(store, output=output, running=running, connection=connection)
    reviews = verdicts.undo(job, predictions or None, reviewing, dry_run=dry_run)
    show_verdicts(job, reviews, dry_run, as_json, started=None)
