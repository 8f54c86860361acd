from pathlib import Path
from typing import Annotated

import typer

from kgc_store.cli.display import command_line, print_json, say
from kgc_store.cli.options import AsJson
from kgc_store.job.config import JOB_FILE
from kgc_store.store.connection import Connection


def init(
    store: str,
    connection: Connection,
    file: Annotated[Path, typer.Option(metavar="PATH", help="The job file to write.")] = JOB_FILE,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    as_json: AsJson = False,
) -> None:
    """Look at a store and write a job file, after which `kgc sync` needs no arguments."""
    from kgc_store.job.template import write_job_file

    graphs = write_job_file(store, file, connection, overwrite=force)
    if as_json:
        print_json({"file": file, "graphs": graphs})
        return
    places = "one source graph" if len(graphs) == 1 else f"{len(graphs):,} source graphs"
    say(f"Wrote {file}. The store has {sum(graphs.values()):,} triples in {places}.")
    say(f"Next: {command_line('sync', *([] if file == JOB_FILE else ['--config', str(file)]))}")
