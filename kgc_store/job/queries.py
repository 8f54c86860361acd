"""Asking a job's stores."""

import re
from collections.abc import Iterable, Mapping

from kgc_store.job.definition import Job
from kgc_store.publish.library import find_query, library, prepare
from kgc_store.publish.names import Names
from kgc_store.store import Rows, prefixes, read_labels
from kgc_store.store.texts import bind, form, limit_of


def run_query(job: Job, query: str, values: Mapping[str, str] | None = None, limit: int | None = None) -> Rows | bool:
    """Run a named query where the job's output is, or a file or text on its source. Triples come as rows."""
    text = find_query(query, job.output.graphs)
    with job.open_source() as store:
        names = Names(prefixes(store))
    text = prepare(text, values or {}, names)
    with job.open_output() if query in library() else job.open_source() as store:
        answer = store.query(text if limit is None else _limited(text, limit))
    if isinstance(answer, list):
        return Rows(["subject", "predicate", "object"], list(map(tuple, answer)))
    return answer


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
