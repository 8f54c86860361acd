from kgc_store.cli.display import print_json, say
from kgc_store.cli.options import AsJson, DryRun
from kgc_store.job.definition import Job, Running
from kgc_store.publish.output import Destination
from kgc_store.store.connection import Connection


def clean(
    store: str,
    output: Destination,
    running: Running,
    connection: Connection,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Remove what a job generated: its graphs, model and history. Reviews and accepted facts stay."""
    from kgc_store.job.undo import clean_up

    removed = clean_up(Job(store, output=output, running=running, connection=connection), dry_run=dry_run)
    if as_json:
        print_json({"removed": removed, "dry_run": dry_run})
        return
    for graph, size in removed.items():
        say(f"{'Would remove' if dry_run else 'Removed'} <{graph}>, {size:,} triples.")
    if not removed:
        say("The store holds no graph of this job.")
