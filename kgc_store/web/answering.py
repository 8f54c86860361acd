"""Answering a visitor's query: read-only, in bounded time, with a bounded result.

Oxigraph cannot be interrupted, so queries run in a process of their own, which an alarm ends.
"""

import multiprocessing
import re
import secrets
import signal
import string
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import pyoxigraph as ox

from kgc_store.errors import InputError, KgcError, StoreError
from kgc_store.job.definition import Job
from kgc_store.job.functions import Functions, calls_functions, embedded, sparql_functions
from kgc_store.job.models import model_file
from kgc_store.job.reviewing import Serving
from kgc_store.publish.library import prepare
from kgc_store.publish.names import Names
from kgc_store.store import Rows, Store
from kgc_store.store.base import syntax_errors
from kgc_store.store.embedded import EmbeddedStore
from kgc_store.store.texts import form, iri
from kgc_store.web.turns import Turns

MOST_BYTES = 100_000_000
_TABLES = (ox.QueryResultsFormat.JSON, ox.QueryResultsFormat.XML, ox.QueryResultsFormat.CSV, ox.QueryResultsFormat.TSV)
_GRAPHS = (ox.RdfFormat.TURTLE, ox.RdfFormat.N_TRIPLES, ox.RdfFormat.RDF_XML, ox.RdfFormat.JSON_LD)


class LimitError(KgcError):
    """A query took more time or gave more rows than the server allows."""


@dataclass(frozen=True)
class Question:
    text: str
    accept: Sequence[str] = ()
    """Media types, most wanted first."""
    of_output: bool = False
    values: Mapping[str, str] = field(default_factory=dict)
    prefixes: Mapping[str, str] = field(default_factory=dict)
    default_graphs: Sequence[str] = ()
    named_graphs: Sequence[str] = ()
    as_table: bool = False
    """Give triples as rows too."""


class Answering:
    """One query at a time. The process stays, with its model, until a query overruns."""

    def __init__(self, job: Job, serving: Serving, turns: Turns) -> None:
        self._job, self._serving, self._turns = job, serving, turns
        self._lock = threading.Lock()
        self._process: Any = None

    def answer(self, question: Question) -> tuple[bytes, str]:
        """The result and its media type."""
        if not self._lock.acquire(timeout=2 * self._serving.query_timeout):
            raise LimitError("other queries keep the server busy; try again")
        try:
            if self._process is None or not self._process.is_alive():
                self._start()
            self._exchange(question)
            with self._turns.take():
                answer: tuple[bytes, str] = self._exchange(None)
                return answer
        finally:
            self._lock.release()

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=(theirs, self._job, self._serving), daemon=True)
        self._process.start()
        theirs.close()

    def _exchange(self, message: Question | None) -> Any:
        try:
            self._pipe.send(message)
            reply = self._pipe.recv()
        except (EOFError, OSError):
            self._process.join()
            if self._process.exitcode == -signal.SIGALRM:
                seconds = self._serving.query_timeout
                raise LimitError(f"the query ran for over {seconds:g} s; narrow it, or raise --query-timeout") from None
            raise LimitError("the query was too large or too deeply nested to run; simplify it") from None
        if isinstance(reply, KgcError):
            raise reply
        return reply


def _work(pipe: Connection, job: Job, serving: Serving) -> None:
    """Prepare a question, say so, wait for a turn at the store, and answer."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which then ends this process
    with suppress(EOFError, BrokenPipeError):
        while question := pipe.recv():
            try:
                with _alarm(serving.query_timeout):
                    text = prepare(question.text, question.values, Names(question.prefixes))
                    check_query(text)
                    calls = calls_functions(text)
                functions = _functions(model_file(job)) if calls else {}
                pipe.send(None)
                pipe.recv()
                opened = job.open_output() if question.of_output else job.open_source()
                with opened as store, _alarm(serving.query_timeout):
                    reply: object = _run(store, text, question, functions, serving.max_rows)
            except KgcError as error:
                reply = error
            pipe.send(reply)
            del reply  # an error's traceback could hold the store open


@contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    """The process ends itself, so that no query outlives a server that was killed."""
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


@lru_cache(maxsize=1)
def _functions(path: Path) -> Functions:
    from kgc_store.model import Model

    model = Model.load(path)
    terms = model.knowledge.terms
    model.score(terms.entities[0], terms.predicates[0], terms.entities[0])  # compiling is not the query's time
    return sparql_functions(model)


def check_query(text: str) -> None:
    """Refuse all but a standard query without SERVICE.

    Only a parser can tell the keyword from the same letters in a string, a comment or a name. Misspelt, it is a syntax
    error, and anywhere else the misspelling does no harm. Some stores expand \\u escapes before they parse.
    """
    if form(text) not in ("SELECT", "ASK", "CONSTRUCT", "DESCRIBE"):
        raise InputError("this endpoint is read-only; send a SELECT, ASK, CONSTRUCT or DESCRIBE query")
    expanded = re.sub(r"\\u([\da-fA-F]{4})|\\U0000([\da-fA-F]{4})", lambda code: chr(int(code[1] or code[2], 16)), text)
    unguessable = "".join(secrets.choice(string.ascii_lowercase) for _ in range(6))
    stubs: Functions = {ox.NamedNode(f"urn:kgc:{name}"): lambda *_: None for name in ("score", "similarity")}
    for spelling in dict.fromkeys([expanded, text] if "service" in expanded.lower() else [text]):
        misspelt, mentions = re.subn(r"(?i)(s)ervice", rf"\g<1>{unguessable}", spelling)
        try:
            with syntax_errors((SyntaxError, RuntimeError, UnicodeError)):  # type: ignore[arg-type]
                ox.Store().query(misspelt, custom_functions=stubs)
        except InputError as error:
            if mentions:
                raise InputError(f"SERVICE is not allowed here. If the query has none, it has a {error}") from None
            raise


def _run(store: Store, text: str, question: Question, functions: Functions, most: int) -> tuple[bytes, str]:
    dataset: dict[str, Any] = {}
    if question.default_graphs or question.named_graphs:
        if not isinstance(store, EmbeddedStore):
            raise InputError("graph parameters are not passed on to a remote store; use FROM in the query")
        dataset = {
            "default_graph": [*map(iri, question.default_graphs)],
            "named_graphs": [*map(iri, question.named_graphs)],
        }
    try:
        if functions or isinstance(store, EmbeddedStore):
            result: Any = embedded(store).oxigraph.query(text, custom_functions=functions, **dataset)
        else:
            result = store.query(text)
        return _serialised(result, question, most)
    except (OSError, RuntimeError, SyntaxError) as error:
        raise StoreError(f"the query failed: {error}") from None


def _serialised(result: Any, question: Question, most: int) -> tuple[bytes, str]:
    """Rows pass through TSV, whose terms are spelt as in N-Triples, into the format that is wanted."""
    if isinstance(result, bool | ox.QueryBoolean):
        table = str(bool(result)).lower()
    elif isinstance(result, Rows | ox.QuerySolutions):
        table = _table([str(variable).removeprefix("?") for variable in result.variables], result, most)
    elif question.as_table:
        table = _table(["subject", "predicate", "object"], result, most)
    else:
        lines = _bounded((f"{triple} .\n" for triple in result), most)
        syntax = _negotiated(_GRAPHS, question.accept)
        return ox.serialize(ox.parse(lines, ox.RdfFormat.N_TRIPLES), format=syntax) or b"", syntax.media_type
    layout = _negotiated(_TABLES, question.accept)
    return ox.parse_query_results(table, ox.QueryResultsFormat.TSV).serialize(format=layout) or b"", layout.media_type


def _table(variables: list[str], rows: Iterable[Iterable[object]], most: int) -> str:
    def cell(term: object) -> str:
        return "" if term is None else f"<<( {term} )>>" if isinstance(term, ox.Triple) else str(term)

    header = "\t".join(f"?{name}" for name in variables)
    return header + "\n" + _bounded(("\t".join(map(cell, row)) + "\n" for row in rows), most)


def _bounded(lines: Iterable[str], most: int) -> str:
    """An answer that is cut short would pass for a whole one, so there is an error instead."""
    kept, size = [], 0
    for line in lines:
        kept.append(line)
        if len(kept) > most:
            raise LimitError(f"the answer has over {most:,} rows; add a LIMIT, or raise --max-rows")
        if (size := size + len(line)) > MOST_BYTES:
            raise LimitError(f"the answer is over {MOST_BYTES // 10**6} MB; add a LIMIT")
    return "".join(kept)


def _negotiated(formats: Sequence[Any], accept: Sequence[str]) -> Any:
    by_type = {each.media_type.partition(";")[0]: each for each in formats}
    return next((by_type[wanted] for wanted in accept if wanted in by_type), formats[0])
