from typing import Annotated, Any

import typer

from kgc_store.cli.display import command_line, note, print_json, print_table, say
from kgc_store.cli.options import AsJson
from kgc_store.cli.outcomes import when
from kgc_store.job.definition import Job, Running
from kgc_store.job.outcome import run_json
from kgc_store.job.state import History
from kgc_store.publish.output import Destination
from kgc_store.publish.publication import Run
from kgc_store.store.connection import Connection

_COUNTS = ("new", "withdrawn", "confirmed")


def status(
    store: str,
    output: Destination,
    running: Running,
    connection: Connection,
    last: Annotated[int, typer.Option(metavar="N", min=1, help="Runs to show.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Show the last runs, what each changed, and the store's track record by confidence."""
    from kgc_store.job.past import checked_history

    job = Job(store, output=output, running=running, connection=connection)
    (history, doubt), state = checked_history(job), job.state
    if doubt:
        note(doubt)
    runs, current = history.runs[::-1][:last], history.current
    track_record = current.track_record if current else []
    if as_json:
        shown = {"published_run": current and current.id, "state": state and state.folder}
        print_json(shown | {"runs": list(map(run_json, runs)), "track_record": track_record})
        return
    if not runs:
        say(f"This job has not run yet. Next: {command_line('sync', store)}")
        return
    numbers = ("facts", "written", *_COUNTS, "quality")
    print_table(("started (UTC)", "status", *numbers), map(_row, runs), right=numbers)
    _show_reasons(history, runs)
    if track_record:
        say()
        columns = ("confidence", "proposed", "confirmed", "rejected", "confirmed share")
        print_table(columns, map(_band, track_record), right=columns[1:], title="Track record")
    if state:
        say()
        say(f"State: {state.folder}")


def _row(run: Run) -> list[str]:
    counts = [f"{run.changes[name]:,}" if run.changes else "" for name in _COUNTS]
    quality = f"{run.learned['quality']:.3f}" if "quality" in run.learned else ""
    written = f"{run.written:,}" if run.changes else ""
    return [when(run).removesuffix(" UTC"), run.status, f"{run.facts:,}", written, *counts, quality]


def _band(band: dict[str, Any]) -> list[str]:
    counts = [f"{band[name]:,}" for name in ("proposed", "confirmed", "rejected")]
    return [f"{band['from']:.1f} to {band['to']:.1f}", *counts, f"{band['confirmed'] / max(band['proposed'], 1):.1%}"]


def _show_reasons(history: History, runs: list[Run]) -> None:
    if runs[0].reason and history.current:
        say()
        say(f"The last run was withheld, as {runs[0].reason}. The predictions of {when(history.current)} stand.")
