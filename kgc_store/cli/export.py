import sys
from pathlib import Path
from typing import Annotated

import typer

from kgc_store.cli.display import command_line, note
from kgc_store.cli.verdicts import Above, Predicates
from kgc_store.errors import InputError
from kgc_store.job.definition import Job, Running
from kgc_store.publish.output import Destination
from kgc_store.store.connection import Connection


def export(
    store: str,
    output: Destination,
    running: Running,
    connection: Connection,
    to: Annotated[Path | None, typer.Option(metavar="FILE", help="File to write. Default: standard output.")] = None,
    form: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="NAME",
            help="csv, jsonl, ttl, nt, rdf or jsonld; for embeddings csv, jsonl or npz. Default: the file's extension.",
        ),
    ] = None,
    embeddings: Annotated[bool, typer.Option("--embeddings", help="Write each entity's vector instead.")] = False,
    above: Above = None,
    predicates: Predicates = None,
    limit: Annotated[int | None, typer.Option(metavar="N", min=0, help="Only the best so many.")] = None,
    sample: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="So many at random, whose verdicts measure the precision.")
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Draw the same sample again.")] = None,
) -> None:
    """Write the predictions or the embeddings to a file. A CSV file has a column for verdicts."""
    from kgc_store.review.export import export_embeddings, export_predictions

    job, target = Job(store, output=output, running=running, connection=connection), to or sys.stdout.buffer
    if embeddings:
        if predicates or (above, limit, sample) != (None, None, None):
            raise InputError("--embeddings writes every entity; drop the flags that choose predictions")
        count = export_embeddings(job, target, form)
    else:
        chosen = predicates or ()
        count = export_predictions(
            job, target, form, above=above, predicates=chosen, limit=limit, sample=sample, seed=seed
        )
    if to:
        note(f"Wrote {count:,} {'vectors' if embeddings else 'predictions'} to {to}.")
        if not embeddings and (form or to.suffix[1:]).lower() == "csv":
            note(
                f"Write accept or reject in its first column, then: {command_line('review', store, '--from', str(to))}"
            )
