"""The `kgc` command. A command parses, calls the library and shows the result.

Command modules import the engine inside their function, so that `kgc --help` stays instant.
"""

import gc
import io
import logging
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from kgc_store import __version__
from kgc_store.cli.display import note, print_json
from kgc_store.cli.exits import BAD_INPUT, BUSY, FAILED
from kgc_store.cli.options import with_settings
from kgc_store.errors import BusyError, InputError, KgcError
from kgc_store.job.signals import Stopped, stop_on_signals

# Each name is a module of this package with a function of the same name.
COMMANDS = [
    "load",
    "sync",
    "query",
    "predict",
    "explain",
    "accept",
    "reject",
    "undo",
    "review",
    "serve",
    "export",
    "audit",
    "report",
    "evaluate",
    "doctor",
    "init",
    "status",
    "rollback",
    "clean",
]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"kgc-store {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Find the triples that a triple store is missing, and write them back with a confidence."""


def build_app(names: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        add_completion=False, rich_markup_mode="rich", context_settings={"help_option_names": ["-h", "--help"]}
    )
    app.callback()(_root)
    for name in names:
        app.command(name)(with_settings(getattr(import_module(f"{__name__}.{name}"), name)))
    return app


def run(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit code. Every failure becomes one line on standard error."""
    arguments = list(arguments) or ["help"]
    if arguments[0] == "help":
        arguments = [*arguments[1:2], "--help"]
    app = build_app(arguments[:1] if arguments[0] in COMMANDS else COMMANDS)
    try:
        with stop_on_signals():
            return typer.main.get_command(app).main(arguments, "kgc", standalone_mode=False) or 0
    except (Exception, Stopped) as error:
        if os.environ.get("KGC_DEBUG"):
            raise
        message, code = _describe(error, arguments[0])
        message = " ".join(message.split())
        note(f"kgc: {message}")
        if "--json" in arguments:
            print_json({"status": "error", "error": message})
        return code


def _describe(error: BaseException, command: str) -> tuple[str, int]:
    match error:
        case Stopped():
            return str(error), error.exit_code
        case InputError():
            return str(error), BAD_INPUT
        case BusyError():
            return str(error), BUSY
        case KgcError():
            return str(error), FAILED
        case typer.TyperException():
            topic = f"kgc {command}" if command in COMMANDS else "kgc"
            message = re.sub(r"Value error, |, unable to parse .*", "", error.format_message())
            message = message.replace("Input should be", "it must be")
            return f"{message.rstrip('.')} (see `{topic} --help`)", BAD_INPUT
        case typer.Abort():
            return "cancelled", FAILED
        case OSError(strerror=str(cause), filename=file):
            return f"{file}: {cause}" if file else cause, FAILED
        case MemoryError():
            return "out of memory; read fewer graphs with --graph, or lower --dim", FAILED
    return f"unexpected {type(error).__name__}: {error}; set KGC_DEBUG=1 to see where", FAILED


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label must not fail a run in cron's bare locale
        sys.stdout.reconfigure(errors="backslashreplace")
    # Dask logs a traceback when it loses its scheduler, which the run's own message says in a line.
    logging.getLogger("distributed.client").disabled = not os.environ.get("KGC_DEBUG")
    # Looking for cycles among the libraries' objects, on import and again at exit, takes a part of every short command.
    gc.set_threshold(50_000)
    code = run(sys.argv[1:])
    gc.freeze()
    sys.exit(code)
