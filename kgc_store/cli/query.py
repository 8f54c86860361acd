from typing import Annotated, Literal

import typer

from kgc_store.cli.display import print_table
from kgc_store.cli.options import AsJson
from kgc_store.errors import InputError
from kgc_store.job.definition import Job, Running
from kgc_store.publish.output import Destination
from kgc_store.store.connection import Connection


def _list_queries(wanted: bool) -> None:
    if wanted:
        from kgc_store.publish.library import library, purpose, user_parameters

        rows = [(name, purpose(text), ", ".join(user_parameters(text))) for name, text in library().items()]
        print_table(("name", "purpose", "parameters"), rows)
        raise typer.Exit


def query(
    store: str,
    query: Annotated[
        str, typer.Argument(metavar="QUERY", help="A name from --list, a file, a SPARQL text, or - for standard input.")
    ],
    output: Destination,
    running: Running,
    connection: Connection,
    values: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Set a parameter to an IRI, number or text (repeatable)."),
    ] = None,
    limit: Annotated[int | None, typer.Option(metavar="N", min=0, help="Rows, in place of the query's LIMIT.")] = None,
    form: Annotated[
        Literal["table", "csv", "json"], typer.Option("--format", help="A table shows labels; the others, full IRIs.")
    ] = "table",
    as_json: AsJson = False,
    _list: Annotated[
        bool, typer.Option("--list", callback=_list_queries, is_eager=True, help="Show the named queries.")
    ] = False,
) -> None:
    """Run a SPARQL query, and print its result. The store's prefixes need no declaration."""
    from kgc_store.cli.answers import show_answer
    from kgc_store.job.queries import labels_for, run_query

    if bad := [each for each in values or () if "=" not in each]:
        raise InputError(f"--set {bad[0]} has no value; write it as NAME=VALUE")
    job = Job(store, output=output, running=running, connection=connection)
    answer = run_query(job, query, dict(each.split("=", 1) for each in values or ()), limit)
    show_answer(answer, "json" if as_json else form, lambda iris: labels_for(job, iris))
