"""Asking a job's stores."""

import re
from collections.abc import Iterable, Mapping

from kgc_store.job.definition import Job
from kgc_store.job.functions import calls_functions, embedded, query_with, sparql_functions
from kgc_store.job.models import saved_model
from kgc_store.publish.library import find_query, library, prepare
from kgc_store.publish.lookup import find_term
from kgc_store.publish.names import Names
from kgc_store.store import Rows, Store, prefixes, read_labels
from kgc_store.store.texts import bind, form, limit_of


def run_query(job: Job, query: str, values: Mapping[str, str] | None = None, limit: int | None = None) -> Rows | bool:
    """Run a named query where the job's output is, or a file or text on its source. Triples come as rows."""
    text = find_query(query, job.output.graphs)
    with job.open_source() as store:
        names = Names(prefixes(store))
        values = library_values(store, names, values or {}) if query in library() else values
        text = prepare(text, values or {}, names)
        if needs_model := calls_functions(text):
            embedded(store)
    text = text if limit is None else _limited(text, limit)
    functions = sparql_functions(saved_model(job)) if needs_model else None
    with job.open_output() if query in library() else job.open_source() as store:
        answer = query_with(store, text, functions) if functions else store.query(text)
    if isinstance(answer, list):
        return Rows(["subject", "predicate", "object"], list(map(tuple, answer)))
    return answer


def library_values(store: Store, names: Names, values: Mapping[str, str]) -> dict[str, str]:
    """A parameter of the library that takes a term also takes its label."""
    terms = {name: values[name] for name in ("entity", "subject", "predicate", "object") if name in values}
    return {**values, **{name: f"<{find_term(store, names, text, None, name)}>" for name, text in terms.items()}}


def _limited(text: str, limit: int) -> str:
    """The query with this LIMIT. That of a subquery stays, since it may change what the rows are."""
    if form(text) == "ASK":
        return text
    if limit_of(text) is None:
        return f"{text}\nLIMIT {limit}"
    return re.sub(r"(?is)(.*)\bLIMIT\s+\d+", rf"\g<1>LIMIT {limit}", bind(text))


def labels_for(job: Job, iris: Iterable[str]) -> Names:
    with job.open_source() as store:
        return Names(prefixes(store), read_labels(store, iris))
