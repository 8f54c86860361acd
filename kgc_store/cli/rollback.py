from kgc_store.cli.display import show_progress
from kgc_store.cli.options import AsJson, DryRun
from kgc_store.cli.outcomes import show_outcome
from kgc_store.graph.reading import Reading
from kgc_store.job.definition import Job, Running
from kgc_store.job.signals import bounded_stop
from kgc_store.publish.output import Destination
from kgc_store.store.connection import Connection


def rollback(
    store: str,
    reading: Reading,
    output: Destination,
    running: Running,
    connection: Connection,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Restore the previous run's predictions, less those since asserted or rejected.

    Run it again to go back one more run. The next sync publishes anew, so mend the cause or pause the job.
    """
    from kgc_store.job.undo import roll_back

    job = Job(store, reading=reading, output=output, running=running, connection=connection)
    with bounded_stop(), show_progress() as progress:
        outcome = roll_back(job, dry_run=dry_run, progress=progress)
    show_outcome(job, outcome, as_json)
