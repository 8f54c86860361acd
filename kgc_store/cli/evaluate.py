from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kgc_store.cli.display import print_json, print_table, say, show_progress
from kgc_store.cli.options import AsJson
from kgc_store.errors import InputError
from kgc_store.graph.reading import Reading
from kgc_store.job.definition import Job
from kgc_store.settings import Learning
from kgc_store.store.connection import Connection

if TYPE_CHECKING:
    from kgc_store.publish.names import Names

_SCORERS = {"f": "f", "f_s": "f_S", "full": "full ranker"}
_METRICS = {
    "mean_rank": "mean rank",
    "mrr": "MRR",
    "hits_at_1": "Hits@1",
    "hits_at_3": "Hits@3",
    "hits_at_10": "Hits@10",
}
MOST_PREDICATES = 20


def _files(help: str) -> Any:
    return typer.Option(metavar="FILE", help=f"{help} (repeatable).", rich_help_panel="Files, in place of a store")


def evaluate(
    store: str | None,
    learning: Learning,
    reading: Reading,
    connection: Connection,
    train: Annotated[list[Path] | None, _files("Facts to learn from")] = None,
    valid: Annotated[list[Path] | None, _files("Facts that choose settings")] = None,
    test: Annotated[list[Path] | None, _files("Facts to rank")] = None,
    schema: Annotated[list[Path] | None, _files("Axioms and types")] = None,
    every_predicate: Annotated[
        bool, typer.Option("--all-predicates", help=f"List every predicate, not the {MOST_PREDICATES} most tested.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Measure how well held-out facts are ranked: on a seeded split of a store, or on given files.

    Nothing is written.
    """
    from kgc_store.job.evaluation import evaluate_files, evaluate_store
    from kgc_store.job.queries import labels_for
    from kgc_store.publish.names import Names

    with show_progress() as progress:
        if train and test:
            job = None
            result = evaluate_files(train, valid or [], test, schema or [], learning, reading, progress)
        elif store and not (train or valid or test or schema):
            job = Job(store, reading=reading, learning=learning, connection=connection)
            result = evaluate_store(job, progress)
        else:
            raise InputError("name a store, or give both --train and --test files")
    if as_json:
        print_json(result)
        return
    _show_ranks(result)
    by_predicate = list(result["by_predicate"].items())
    by_predicate.sort(key=lambda item: -item[1].get("test_facts", 0))
    shown = dict(by_predicate if every_predicate else by_predicate[:MOST_PREDICATES])
    say()
    _show_predicates(shown, labels_for(job, shown) if job else Names())
    if len(shown) < len(by_predicate):
        say(f"... and {len(by_predicate) - len(shown):,} more, which --all-predicates shows.")


def _show_ranks(result: dict[str, Any]) -> None:
    say(", ".join(f"{name.replace('_', ' ')} {_number(value)}" for name, value in _scalars(result)))
    say()
    rows = [
        (title, protocol, *(_number(result[scorer][protocol][metric]) for metric in _METRICS))
        for protocol in ("filtered", "raw")
        for scorer, title in _SCORERS.items()
        if scorer in result
    ]
    print_table(("ranked by", "protocol", *_METRICS.values()), rows, right=_METRICS.values())


def _show_predicates(by_predicate: dict[str, dict[str, Any]], names: "Names") -> None:
    columns = list(dict.fromkeys(name for row in by_predicate.values() for name, _ in _scalars(row)))
    rows = [
        (names.labels.get(iri) or names.brief(iri), *(_number(row.get(name)) for name in columns))
        for iri, row in by_predicate.items()
    ]
    titles = [name.replace("_", " ") for name in columns]
    print_table(("predicate", *titles), rows, right=titles, title="By predicate")


def _scalars(values: dict[str, Any]) -> Iterable[tuple[str, Any]]:
    return ((name, value) for name, value in values.items() if isinstance(value, str | int | float))


def _number(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}" if abs(value) <= 1 else f"{value:,.1f}"
    return f"{value:,}" if isinstance(value, int) else "" if value is None else str(value)
