"""What the commands that give verdicts share."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from kgc_store.cli.display import print_json, print_table, say
from kgc_store.cli.options import AsJson, DryRun
from kgc_store.errors import InputError
from kgc_store.job.definition import Job, Running
from kgc_store.job.reviewing import Reviewing
from kgc_store.publish.output import Destination
from kgc_store.publish.publication import now
from kgc_store.store.connection import Connection

if TYPE_CHECKING:
    from kgc_store.publish.reviews import Review

SHOWN = 10
Predictions = Annotated[
    list[str] | None, typer.Argument(metavar="PREDICTION", help="IRIs, as `kgc query STORE best` lists them.")
]
Predicates = Annotated[
    list[str] | None, typer.Option("--predicate", metavar="TERM", help="Only for this predicate (repeatable).")
]
Above = Annotated[float | None, typer.Option(metavar="X", min=0, max=1, help="Those of at least this confidence.")]


def verdict_command(verdict: str, help: str) -> Callable[..., None]:
    def command(
        store: str,
        reviewing: Reviewing,
        output: Destination,
        running: Running,
        connection: Connection,
        predictions: Predictions = None,
        above: Above = None,
        below: Annotated[
            float | None, typer.Option(metavar="X", min=0, max=1, help="Those of less than this confidence.")
        ] = None,
        predicates: Predicates = None,
        triple: Annotated[
            tuple[str, str, str] | None,
            typer.Option(metavar="S P O", help="A triple by its terms or labels, published or not."),
        ] = None,
        dry_run: DryRun = False,
        as_json: AsJson = False,
    ) -> None:
        from kgc_store.publish.sheets import prediction_named
        from kgc_store.review.verdicts import Band, Which, give_verdict

        in_bulk = above is not None or below is not None or bool(predicates)
        if bool(predictions) + bool(triple) + in_bulk != 1:
            raise InputError("give exactly one of: IRIs of predictions, --triple S P O, or --above or --below")
        if predictions and len(predictions) == 3 and not any(map(prediction_named, predictions)):
            raise InputError("these are not IRIs of predictions; to name a triple, put --triple before its terms")
        job = Job(store, output=output, running=running, connection=connection)
        which: Which = Band(above=above, below=below, predicates=predicates or ()) if in_bulk else predictions or ()
        if triple:
            from kgc_store.review.asking import Advisor

            which = [Advisor(job).triple(*triple)]
        started = now()
        show_verdicts(job, give_verdict(job, verdict, which, reviewing, dry_run=dry_run), dry_run, as_json, started)

    command.__doc__ = help
    return command


def show_verdicts(job: Job, reviews: Sequence["Review"], dry_run: bool, as_json: bool, started: str | None) -> None:
    """`started` is when the command began to give verdicts, or None if it undid them."""
    undone = started is None
    counts = {verdict: sum(review.verdict == verdict for review in reviews) for verdict in ("accepted", "rejected")}
    if as_json:
        totals = {"undone": len(reviews)} if undone else counts
        print_json(totals | {"dry_run": dry_run, "reviews": [review.to_json() for review in reviews]})
        return
    if not reviews:
        say("No prediction matches, so nothing was recorded.")
        return
    from kgc_store.job.queries import labels_for

    names = labels_for(job, (term for review in reviews[:SHOWN] for term in review.triple))
    rows = [
        (review.verdict, *map(names.label, review.triple), confidence(review.confidence)) for review in reviews[:SHOWN]
    ]
    print_table(("verdict", "subject", "predicate", "object", "confidence"), rows, right={"confidence"})
    if len(reviews) > SHOWN:
        say(f"... and {len(reviews) - SHOWN:,} more.")
    say()
    totals_text = " and ".join(f"{count:,} {verdict}" for verdict, count in counts.items() if count)
    if dry_run:
        say(f"Dry run: would {'undo' if undone else 'record'} {totals_text}.")
    elif undone:
        say(f"Undone: {totals_text}.")
    else:
        into = next((f" Accepted facts are in <{review.into}>." for review in reviews if review.into), "")
        say(f"Recorded: {totals_text}.{into}")
        if not (old := sum(review.time < (started or "") for review in reviews)):
            say("`kgc undo --last` takes this back.")
        elif old < len(reviews):
            say(f"{old:,} had this verdict before, and `kgc undo --last` takes back the others.")
        else:
            say("No verdict is new.")


def confidence(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"
