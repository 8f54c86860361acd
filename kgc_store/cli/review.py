from pathlib import Path
from typing import Annotated, Any

import typer

from kgc_store.cli.display import command_line, print_json, say
from kgc_store.cli.options import AsJson, DryRun
from kgc_store.cli.verdicts import show_verdicts
from kgc_store.job.definition import Job, Running
from kgc_store.job.reviewing import Reviewing
from kgc_store.publish.output import Destination
from kgc_store.publish.publication import now
from kgc_store.store.connection import Connection


def review(
    store: str,
    reviewing: Reviewing,
    output: Destination,
    running: Running,
    connection: Connection,
    sheet: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="A CSV file of `kgc export`, with verdicts filled in.")
    ] = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Show what the verdicts add up to, or record those of a spreadsheet: all of them or none."""
    from kgc_store.review.summary import review_summary
    from kgc_store.review.verdicts import import_verdicts

    job = Job(store, output=output, running=running, connection=connection)
    if sheet is None:
        summary = review_summary(job)
        print_json(summary) if as_json else _show(summary, store)
        return
    started = now()
    reviews = import_verdicts(job, sheet, reviewing, dry_run=dry_run)
    if not reviews and not as_json:
        say(f"{sheet} has no verdict. Write accept or reject in its column verdict.")
        return
    show_verdicts(job, reviews, dry_run, as_json, started)
    if not as_json and not dry_run:
        say()
        _show(review_summary(job), store)


def _show(summary: dict[str, Any], store: str) -> None:
    from kgc_store.review.summary import sample_text

    say(f"The store holds {summary['accepted']:,} accepted and {summary['rejected']:,} rejected predictions.")
    if sample := summary["sample"]:
        say(sample_text(sample))
    else:
        say(f"To measure the precision: {command_line('export', store, '--sample', '100', '--to', 'sample.csv')}")
    if correction := summary["correction"]:
        from kgc_store.predict.verdicts import Correction

        levels: Any = [0.6, 0.9]
        low, high = Correction(**correction)(levels)
        say(f"Each sync corrects the model's confidence by the verdicts: 0.6 becomes {low:.2f}, and 0.9 {high:.2f}.")
