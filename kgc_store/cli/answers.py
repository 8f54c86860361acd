"""A query's answer as a table, CSV, or SPARQL's JSON."""

import csv
import sys
from collections.abc import Callable, Iterable
from typing import Any

from pyoxigraph import BlankNode, Literal, NamedNode

from kgc_store.cli.display import note, print_json, print_table, say
from kgc_store.publish.names import Names
from kgc_store.publish.records import XSD
from kgc_store.publish.sheets import spreadsheet_text
from kgc_store.store import Rows


def show_answer(answer: Rows | bool, form: str, names_for: Callable[[Iterable[str]], Names]) -> None:
    if form == "json":
        print_json(sparql_json(answer))
    elif isinstance(answer, bool):
        say(str(answer).lower())
    elif form == "csv":
        csv.writer(sys.stdout, lineterminator="\n").writerows([answer.variables, *(map(_csv, row) for row in answer)])
    else:
        names = names_for(term.value for row in answer for term in row if isinstance(term, NamedNode))
        numeric = {name for row in answer for name, term in zip(answer.variables, row, strict=True) if _is_number(term)}
        print_table(answer.variables, ([_cell(term, names) for term in row] for row in answer), right=numeric)
        if not answer.rows:
            note("No rows.")


def sparql_json(answer: Rows | bool) -> dict[str, Any]:
    """The SPARQL 1.1 Query Results JSON Format."""
    if isinstance(answer, bool):
        return {"head": {}, "boolean": answer}
    bindings = [
        {name: _json(term) for name, term in zip(answer.variables, row, strict=True) if term is not None}
        for row in answer
    ]
    return {"head": {"vars": answer.variables}, "results": {"bindings": bindings}}


def _json(term: Any) -> dict[str, Any]:
    if isinstance(term, NamedNode | BlankNode):
        return {"type": "uri" if isinstance(term, NamedNode) else "bnode", "value": term.value}
    if not isinstance(term, Literal):
        return {"type": "triple", "value": dict(zip(("subject", "predicate", "object"), map(_json, term), strict=True))}
    if term.language:
        return {"type": "literal", "value": term.value, "xml:lang": term.language}
    datatype = {} if term.datatype.value == XSD + "string" else {"datatype": term.datatype.value}
    return {"type": "literal", "value": term.value, **datatype}


def _is_number(term: Any) -> bool:
    if not isinstance(term, Literal) or term.datatype.value not in _NUMERIC:
        return False
    try:
        float(term.value)
    except ValueError:
        return False
    return True


_FRACTIONS = {XSD + name for name in ("decimal", "double", "float")}
_NUMERIC = _FRACTIONS | {XSD + name for name in ("integer", "int", "long", "short", "nonNegativeInteger")}


def _text(term: Any) -> str:
    return "" if term is None else term.value if isinstance(term, NamedNode | Literal) else str(term)


def _csv(term: Any) -> str:
    return _text(term) if _is_number(term) else spreadsheet_text(_text(term))


def _cell(term: Any, names: Names) -> str:
    if isinstance(term, NamedNode):
        return names.label(term.value)
    if _is_number(term) and term.datatype.value in _FRACTIONS:
        number = float(term.value)
        return f"{number:.3f}" if abs(number) >= 0.001 or number == 0 else f"{number:.1e}"
    return _text(term)
