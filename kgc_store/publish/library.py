"""The queries that users run: one of the library by its name, a file, or a text."""

import difflib
import os
import re
import sys
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path

from pyoxigraph import Literal

from kgc_store.errors import InputError
from kgc_store.publish.names import Names
from kgc_store.publish.output import Graphs
from kgc_store.store.texts import QUERIES, bind, parameters

GRAPH_PARAMETERS = ("predictions", "runs", "deductions", "asserted")
"""In the library, `<urn:kgc:predictions>` and so on stand for the job's own graphs."""


def library() -> dict[str, str]:
    """The text of each named query."""
    return {path.stem: path.read_text(encoding="utf-8") for path in sorted(QUERIES.glob("*.rq"))}


def purpose(text: str) -> str:
    return text.partition("\n")[0].removeprefix("#").strip()


def user_parameters(text: str) -> list[str]:
    return sorted(parameters(text) - {*GRAPH_PARAMETERS})


def find_query(query: str, graphs: Graphs) -> str:
    """The SPARQL text that `query` names or is."""
    named = library()
    if query in named:
        used = parameters(named[query])
        own = {name: graph for name, graph in zip(GRAPH_PARAMETERS, graphs, strict=True) if name in used}
        return bind(named[query], **own)
    if os.path.isdir(query):  # noqa: PTH112 (Path's own tests fail on a long text)
        raise InputError(f"{query} is a folder, not a query; give the store first, and then the query")
    if query == "-" or os.path.exists(query):  # noqa: PTH110
        try:
            return (sys.stdin.buffer.read() if query == "-" else Path(query).read_bytes()).decode("utf-8-sig")
        except UnicodeError:
            raise InputError(f"{query} is not UTF-8 text; save it as UTF-8") from None
    if re.search(r"[\s{<]", query.strip()) and not query.lower().endswith((".rq", ".sparql")):
        return query
    close = difflib.get_close_matches(Path(query).stem, named, n=1)
    remedy = f"did you mean {close[0]}?" if close else "`kgc query --list` shows the names"
    raise InputError(f"{query!r} is neither a named query, a file nor a SPARQL text; {remedy}")


def prepare(text: str, values: Mapping[str, str], names: Names) -> str:
    """The text with its parameters set to `values`, and with the store's prefixes where it declares none."""
    if values:
        text = bind(text, **{name: _term(value, names) for name, value in values.items()})
    used = set(re.findall(r"(?<![\w:/.#-])([A-Za-z][\w.-]*|):", text))
    declared = set(re.findall(r"PREFIX\s*([\w.-]*):", text, re.I))
    missing = sorted((used - declared) & names.prefixes.keys())
    # On the first line, so that a syntax error still names the right one.
    return "".join(f"PREFIX {prefix}: {_spelled(names.prefixes[prefix])} " for prefix in missing) + text


def _spelled(namespace: str) -> str:
    return bind("$namespace", namespace=namespace)


def _term(value: str, names: Names) -> object:
    """A number, an IRI or prefixed name, or else text. Quotes make anything text."""
    if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)", value):
        return Decimal(value)
    if len(value) > 1 and value[0] == value[-1] == '"':
        return Literal(value[1:-1])
    return names.expand(value) if re.fullmatch(r"\S*:\S*", value) else Literal(value)
