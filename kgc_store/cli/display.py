"""What commands show: results on standard output, progress and notes on standard error."""

import json
import re
import shlex
import shutil
import sys
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from kgc_store.progress import Progress
from kgc_store.store.connection import redact

SECONDS_BETWEEN_LOG_LINES = 15
MOST_WRAPPED_ROWS = 1000
"""rich takes seconds to lay out longer tables."""
_LONGEST_WORD = 32
# Control characters and direction overrides, with which a label could rewrite the terminal.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    """The text on one line, with control characters spelt out."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def say(text: str = "") -> None:
    """One line of the result."""
    print(printable(text))


def note(text: str) -> None:
    """One line that is not part of the result."""
    print(printable(text), file=sys.stderr, flush=True)


def command_line(*words: str) -> str:
    """A `kgc` command that the user can paste, also where `kgc` is not on the PATH."""
    program = "kgc" if shutil.which("kgc") or Path(sys.argv[0]).name != "kgc" else sys.argv[0]
    return shlex.join([program, *map(redact, words)])


def print_json(result: Any) -> None:
    print(json.dumps(result, indent=2 if sys.stdout.isatty() else None, default=str))


def print_table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], *, right: Collection[str] = (), title: str | None = None
) -> None:
    """Print rows as a table; the columns in `right` are aligned as numbers. Cells are text, never markup."""
    cells = [["" if cell is None else printable(cell) for cell in row] for row in (columns, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    wraps = sys.stdout.isatty() and len(cells) <= MOST_WRAPPED_ROWS
    # A number or a name that is split over two lines can be neither read nor copied.
    least = [
        min(_LONGEST_WORD, max(map(len, " ".join(("-", *each)).split()))) for each in zip(*cells, strict=True) if wraps
    ]
    if not wraps or sum(least) + 2 * len(least) - 2 > shutil.get_terminal_size().columns:
        # Each row stays on one line, for grep.
        specs = [f"{{:{'>' if name in right else '<'}{width}}}" for name, width in zip(columns, widths, strict=True)]
        lines = ("  ".join(specs).format(*row).rstrip() for row in cells)
        print(*([printable(title)] if title else []), *lines, sep="\n")
        return
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for name, width in zip(columns, _fitted(least, widths), strict=True):
        justify: Literal["left", "right"] = "right" if name in right else "left"
        table.add_column(Text(printable(name)), justify=justify, overflow="fold", width=width)
    for row in cells[1:]:
        table.add_row(*map(Text, row))
    console = Console()
    if title:
        console.print(Text(printable(title), style="bold"))
    console.print(table)


def _fitted(least: list[int], wanted: list[int]) -> list[int]:
    """Column widths that share the terminal's spare room by need."""
    spare = shutil.get_terminal_size().columns - sum(least) - 2 * (len(least) - 1)
    share = min(1, spare / max(1, sum(wanted) - sum(least)))
    return [low + int(share * (high - low)) for low, high in zip(least, wanted, strict=True)]


@contextmanager
def show_progress() -> Iterator[Progress]:
    """A progress callback: a bar on a terminal, and plain log lines elsewhere."""
    if not sys.stderr.isatty():
        yield _log_lines()
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as display:

        def report(stage: str, done: int, total: int) -> None:
            if [task.description for task in display.tasks] != [printable(stage)]:
                for task in display.task_ids:
                    display.remove_task(task)
                display.add_task(printable(stage), total=None)
            display.update(display.task_ids[0], completed=done, total=total or None)

        yield report


def _log_lines() -> Progress:
    started = time.monotonic()
    logged: dict[str, float] = {}

    def report(stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        if stage not in logged or now - logged[stage] >= SECONDS_BETWEEN_LOG_LINES:
            logged[stage] = now
            steps = "" if not done else f" {done:,}/{total:,}" if total else f" {done:,}"
            note(f"[{now - started:6.1f} s] {stage}{steps}")

    return report
