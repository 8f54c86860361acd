"""How the end of a sync or a rollback reads."""

from collections.abc import Sequence
from contextlib import suppress

import typer

from kgc_store.cli.display import command_line, note, print_json, print_table, say
from kgc_store.cli.exits import GATE_CLOSED
from kgc_store.errors import StoreError
from kgc_store.job.definition import Job
from kgc_store.job.outcome import Outcome
from kgc_store.publish.names import Names
from kgc_store.publish.output import PREDICTIONS
from kgc_store.publish.publication import ROLLED_BACK, UNCHANGED, WITHHELD, Publication, Record, Run
from kgc_store.store.connection import redact

SHOWN = 15


def show_outcome(job: Job, outcome: Outcome, as_json: bool) -> None:
    for text in outcome.notes:
        note(text)
    run, published = outcome.run, outcome.published
    if as_json:
        print_json(outcome.to_json())
    elif outcome.publication:
        _show_publication(job, outcome.publication, outcome.dry_run)
    elif run.status == UNCHANGED and published:
        say(f"Unchanged: {run.facts:,} facts, and the {published.written:,} predictions of {when(published)} stand.")
    if run.status == WITHHELD:
        note(f"kgc: withheld, as {run.reason}; the previous predictions stay, and --force publishes anyway")
        raise typer.Exit(GATE_CLOSED)


def when(run: Run) -> str:
    return run.started[:16].replace("T", " ") + " UTC"


def _show_publication(job: Job, publication: Publication, dry_run: bool) -> None:
    run = publication.run
    if run.status == ROLLED_BACK:
        say(f"Back to run {run.restores}, less what has since been asserted or rejected.")
    else:
        left_out = ", ".join(f"{count:,} {reason}" for reason, count in run.left_out.items())
        say(f"Read {run.facts:,} facts." + (f" Not facts: {left_out}." if left_out else ""))
        _show_learning(run)
    output = job.output
    place = redact(str(output.output_file or output.output_store or ""))
    verb = "Dry run: would write" if dry_run else "Wrote"
    say(f"{verb} {run.written:,} predictions to <{output.output_graph}>{f' in {place}' if place else ''}.")
    if run.deductions is not None:
        say(f"{verb} {run.deductions:,} deductions to <{output.graphs.deductions}>.")
    compared = bool(run.previous or run.restores)
    if compared:
        say("Since the last run: " + ", ".join(f"{count:,} {fate}" for fate, count in run.changes.items()) + ".")
    if not run.written:
        _explain_nothing(job, run)
    _explain_few(job, run)
    if not run.written:
        return
    new = publication.new if compared else []
    say()
    _show_records(job, (new or publication.records)[:SHOWN], "The best new ones" if new else "The best ones")
    if not dry_run:
        words = ["query", str(job.store), "best"]
        words += ["--output-graph", output.output_graph] if output.output_graph != PREDICTIONS else []
        words += ["--output-file" if output.output_file else "--output-store", place] if place else []
        say()
        say(f"Next: {command_line(*words)}")


def _show_learning(run: Run) -> None:
    learned = run.learned
    verb = {"incremental": "Updated", "none": "Reused"}.get(learned.get("training", ""), "Trained")
    quality = f" Backtest quality: {learned['quality']:.3f}." if "quality" in learned else ""
    say(f"{verb} the model: {learned.get('model')}, k = {learned.get('dim')}.{quality}")
    if "no_confidence" in learned:
        say(f"No confidence is claimed: {learned['no_confidence'].rstrip('.')}.")
    elif "missing_share" in learned:
        source = learned.get("missing_share_source")
        share = "under 0.1%" if learned["missing_share"] < 0.001 else f"{learned['missing_share']:.1%}"
        say(f"Confidence rests on {share} of the true facts being missing ({source}).")
        if "correction_slope" in learned:
            say("It is corrected by the verdicts; `kgc review` shows how.")


def _explain_nothing(job: Job, run: Run) -> None:
    if job.selection.limit == 0 or run.status == ROLLED_BACK:
        return
    if not job.learning.rerank or job.selection.min_confidence == 0:
        say("No candidate is left that the store neither holds, entails nor rules out.")
    elif "no_confidence" in run.learned:
        say("To see the best guesses by score alone, add --no-rerank.")
    else:
        say("No candidate is sure enough. To see weaker ones, set a lower --min-confidence.")


def _explain_few(job: Job, run: Run) -> None:
    other_cause = run.status == ROLLED_BACK or run.written == job.selection.limit or job.selection.min_confidence == 0
    if other_cause or run.learned.get("missing_share_source") != "estimated":
        return
    from kgc_store.predict.missing_share import ASSUMED_MISSING

    if run.learned["missing_share"] < ASSUMED_MISSING:
        say("The backtest finds the store nearly complete, so few candidates are likely to be true.")
        say("If you know that it lacks more, give that share of the true facts, as in --missing-share 0.1.")


def _show_records(job: Job, records: Sequence[Record], title: str) -> None:
    from kgc_store.job.queries import labels_for

    names = Names()
    with suppress(StoreError):  # the run has succeeded, with or without labels
        names = labels_for(job, (term for record in records for term in record.triple))
    measure = "score" if records[0].confidence is None else "confidence"
    rows = [(*map(names.label, record.triple), f"{getattr(record, measure):.3f}") for record in records]
    print_table(("subject", "predicate", "object", measure), rows, right={measure}, title=title)
