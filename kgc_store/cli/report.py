from pathlib import Path
from typing import Annotated

import typer

from kgc_store.cli.display import say
from kgc_store.job.definition import Job, Running
from kgc_store.publish.output import Destination
from kgc_store.store.connection import Connection


def report(
    store: str,
    output: Destination,
    running: Running,
    connection: Connection,
    to: Annotated[Path, typer.Option(metavar="FILE", help="File to write.")] = Path("kgc-report.html"),
) -> None:
    """Write one HTML file on the last run: its training, precision, calibration, schema and changes."""
    from kgc_store.web.report import write_report

    write_report(Job(store, output=output, running=running, connection=connection), to)
    say(f"Wrote {to}.")
