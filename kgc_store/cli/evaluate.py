from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from kgc_store.cli.display import print_json, print_table, say, show_progress
from kgc_store.cli.options import AsJson
from kgc_store.errors import InputError
from kgc_store.graph.reading import Reading
from kgc_store.job.definition import Job
from kgc_store.settings import Learning
from kgc_store.store.connection import Connection

_SCORERS = {"f": "f", "f_s": "f_S", "full": "full"}
_METRICS = {
    "mean_rank": "mean rank",
    "mrr": "MRR",
    "hits_at_1": "Hits@1",
    "hits_at_3": "Hits@3",
    "hits_at_10": "Hits@10",
}
_SEMANTIC = {f"sem_at_{depth}": f"Sem@{depth}" for depth in (1, 3, 10)}
_CARD = {"top": "top", "all": "all", "yield_at_80": "yield 80%", "yield_at_90": "yield 90%"}
_BY_PREDICATE = {"test_facts": "tests", "f_mrr": "MRR f", "f_s_mrr": "MRR f_S", "full_mrr": "MRR full"}
_BY_PREDICATE |= _CARD | {"baseline_top": "freq. top", "baseline_all": "freq. all"}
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
    by_predicate.sort(key=lambda item: -item[1]["test_facts"])
    shown = dict(by_predicate if every_predicate else by_predicate[:MOST_PREDICATES])
    names = labels_for(job, shown) if job else Names()
    titles = {iri: names.labels.get(iri) or names.brief(iri) for iri in shown}
    uses = Counter(titles.values())
    _show("predicate", {title if uses[title] == 1 else iri: shown[iri] for iri, title in titles.items()}, _BY_PREDICATE)
    if len(shown) < len(by_predicate):
        say(f"... and {len(by_predicate) - len(shown):,} more, which --all-predicates shows.")


def _show_ranks(result: dict[str, Any]) -> None:
    say("{model}, k = {dim}, {distance}: {epochs:,} epochs in {train_seconds:.1f} s.".format(**result))
    say(
        "{entities:,} entities, {train_facts:,} facts to learn from, and {test_facts:,} to test, "
        "of which {unseen_test_facts:,} have an unseen entity.".format(**result)
    )
    if leaked := result["leaked_test_facts"]:
        say(f"Test facts that are also training or validation facts: {leaked:,}. They flatter these figures.")
    scorers = {title: result[name] for name, title in _SCORERS.items() if name in result}
    for protocol in ("filtered", "raw"):
        # Sem@K, the share of the best K that the schema allows, is measured on the filtered ranking.
        rows = {title: scorer | scorer[protocol] for title, scorer in scorers.items()}
        _show(protocol, rows, _METRICS | (_SEMANTIC if protocol == "filtered" else {}))
    if card := result.get("report_card"):
        baseline = {name: card[f"baseline_{name}"] for name in _CARD}
        _show("test facts found unasked", {"full": card, "frequency baseline": baseline}, _CARD)
        say("top, all: precision of the best, a tenth as many as there are test facts, and as many.")
        say("yield: share of the test facts in the longest list that is so precise.")


def _show(title: str, rows: Mapping[str, Mapping[str, Any]], columns: Mapping[str, str]) -> None:
    """A table of those columns for which some row has a value."""
    columns = {key: head for key, head in columns.items() if any(row.get(key) is not None for row in rows.values())}
    cells = [(name, *(_number(key, row.get(key)) for key in columns)) for name, row in rows.items()]
    say()
    print_table((title, *columns.values()), cells, right=columns.values())


def _number(key: str, value: float | None) -> str:
    return "" if value is None else format(value, {"mean_rank": ",.1f", "test_facts": ",d"}.get(key, ".3f"))
