from pathlib import Path
from typing import Annotated

import typer

from kgc_store.cli.display import command_line, print_json, say, show_progress
from kgc_store.cli.options import AsJson
from kgc_store.store.connection import Connection, redact


def load(
    store: str,
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE", help="RDF files or folders of them; - is standard input.")
    ],
    connection: Connection,
    graph: Annotated[
        str | None, typer.Option(metavar="IRI", help="Named graph for the triples. Default: the default graph.")
    ] = None,
    syntax: Annotated[
        str | None,
        typer.Option("--format", metavar="NAME", help="ttl, nt, nq, trig, n3, rdf or jsonld. Default: by the name."),
    ] = None,
    base: Annotated[
        str | None, typer.Option(metavar="IRI", help="Base of relative IRIs. Default: the file's own location.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Add RDF files to a store, creating it if it is a new folder.

    Reads Turtle, N-Triples, N-Quads, TriG, N3, RDF/XML and JSON-LD, also as .gz, .bz2 or .xz. A fault in any file
    leaves the store as it was.
    """
    from kgc_store.store import load_files

    with show_progress() as progress:
        triples = load_files(store, files, connection, graph=graph, syntax=syntax, base=base, progress=progress)
    if as_json:
        print_json({"store": redact(store), "triples": triples})
    else:
        say(f"Loaded {triples:,} triples into {redact(store)}.")
        if triples:
            say(f"Next: {command_line('sync', store)}")
