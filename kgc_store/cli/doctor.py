import typer

from kgc_store.cli.display import print_json, print_table, show_progress
from kgc_store.cli.options import AsJson
from kgc_store.graph.reading import Reading
from kgc_store.job.definition import Job, Running
from kgc_store.publish.output import Output
from kgc_store.store.connection import Connection


def doctor(store: str, connection: Connection, reading: Reading, output: Output, as_json: AsJson = False) -> None:
    """Check a store's connection, row cap, facts, schema coverage and write access.

    Exits with 1 if a sync would fail. A probe triple is written to a graph of its own, and removed.
    """
    from kgc_store.job.checkup import FAILED, examine

    job = Job(store, reading=reading, output=output, running=Running(wait=0), connection=connection)
    with show_progress() as progress:
        findings = examine(job, progress)
    healthy = all(finding.verdict != FAILED for finding in findings)
    if as_json:
        print_json({"healthy": healthy, "checks": [finding._asdict() for finding in findings]})
    else:
        print_table(("check", "verdict", "detail"), findings)
    if not healthy:
        raise typer.Exit(1)
