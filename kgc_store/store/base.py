"""The interface that every store implements."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self

from pyoxigraph import BlankNode, Literal, NamedNode, Triple

from kgc_store.errors import InputError, StoreError
from kgc_store.progress import Progress
from kgc_store.store.links import Links
from kgc_store.store.texts import Fragment, form, pattern, query_text


class StoreBusyError(StoreError):
    """Another process holds the embedded store. It may be free later."""


@contextmanager
def syntax_errors(kind: type[Exception] = SyntaxError) -> Iterator[None]:
    try:
        yield
    except kind as error:
        said = " ".join(str(error).split()).removeprefix("error ")
        if "Prefix not found" in said:  # Oxigraph goes on to list every letter that a name may hold
            place = said.partition(": ")[0]
            raise InputError(f"syntax error {place}: unknown prefix; declare it with PREFIX") from None
        raise InputError(f"syntax error: {said[:300]}; correct the text") from None


@dataclass
class Rows:
    """The answer to a SELECT: tuples of pyoxigraph terms, None where a variable is unbound."""

    variables: list[str]
    rows: list[tuple[Any, ...]]

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def number(self) -> int:
        """The answer to a query for one count."""
        return _count(self.rows[0][0] if len(self.rows) == 1 else None)


def _count(term: object) -> int:
    if not isinstance(term, Literal) or not term.value.isdecimal():
        raise StoreError("the store gave no number for a count; it may have run out of time, so try again")
    return int(term.value)


def _name(term: NamedNode | BlankNode) -> str:
    return str(term) if isinstance(term, BlankNode) else term.value


Answer = Rows | bool | list[Triple]


@dataclass(frozen=True)
class Scope:
    """A part of a store's triples: a file of queries/store/scopes/, and the terms to bind into it."""

    name: str
    terms: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, graph: str | None) -> "Scope":
        """A named graph, or the default graph as the store shows it."""
        return cls("default") if graph is None else cls("named", {"graph": graph})

    def pattern(self, predicate: NamedNode | None = None) -> Fragment:
        return pattern(query_text(f"store/scopes/{self.name}", p=predicate, **self.terms))


class Store(ABC):
    """A default graph and named graphs. As a context manager it closes itself."""

    location: str
    """Where the store is, without any secret."""

    @property
    @abstractmethod
    def kind(self) -> str:
        """The product behind it, as far as is known."""

    def query(self, text: str) -> Answer:
        """Rows for SELECT, a bool for ASK, triples for CONSTRUCT and DESCRIBE. The answer is complete."""
        if form(text) not in ("SELECT", "ASK", "CONSTRUCT", "DESCRIBE"):
            raise InputError("this is not a SPARQL query; it must be a SELECT, ASK, CONSTRUCT or DESCRIBE")
        return self._query(text)

    @abstractmethod
    def _query(self, text: str) -> Answer: ...

    @abstractmethod
    def update(self, text: str, *, idempotent: bool = False) -> None:
        """Run a SPARQL update. One that may have reached the store is sent again only if it is `idempotent`."""

    @abstractmethod
    def add(self, graph: str | None, ntriples: bytes) -> None:
        """Add triples to a named graph, or to the default graph. A failure may leave some of them behind."""

    @abstractmethod
    def read(self, scopes: Sequence[Scope], progress: Progress) -> list[Links]:
        """All links of these scopes, in parts that may overlap."""

    def close(self) -> None:  # noqa: B027
        """Free what the store holds."""

    def replace_atomically(self, graph: str, ntriples: bytes) -> bool:
        """Replace a graph in one transaction. False, with nothing done, if the store cannot promise that."""
        return False

    def default_scopes(self, left_out: Sequence[str], others: Sequence[str]) -> list[Scope]:
        """Where to find the default graph's own triples, given the named graphs that are and are not sources."""
        return [Scope.of(None)]

    def graph_names(self) -> list[str]:
        """The named graphs, blank ones as `_:label`. Some may be empty."""
        return sorted(_name(graph) for (graph,) in self.select(query_text("store/graph-names")))

    def select(self, text: str) -> Rows:
        if not isinstance(answer := self.query(text), Rows):
            raise InputError("this query gives no rows; use a SELECT")
        return answer

    def ask(self, text: str) -> bool:
        if not isinstance(answer := self.query(text), bool):
            raise InputError("this query gives no yes or no; use an ASK")
        return answer

    def number(self, text: str) -> int:
        return self.select(text).number()

    def count(self, graph: str | None) -> int:
        """Triples in a named graph, or in the default graph."""
        return self.number(query_text("store/count-triples", triples=Scope.of(graph).pattern()))

    def counts(self, text: str) -> Counter[str]:
        """The answer to a query for one count a term."""
        return Counter({_name(term): _count(count) for term, count in self.select(text) if term is not None})

    def sizes(self, scope: Scope) -> Counter[str]:
        """The triples of each predicate."""
        return self.counts(query_text("store/count-by-predicate", triples=scope.pattern()))

    def holds(self, graph: str) -> bool:
        """Whether the named graph has any triple."""
        return self.ask(query_text("store/any-triple", graph=graph))

    def drop(self, graph: str) -> None:
        self.update(query_text("store/drop", graph=graph), idempotent=True)

    def copy(self, source: str, target: str) -> None:
        """Make `target` equal to `source`. Readers of some stores see it half done."""
        self.update(query_text("store/copy", source=source, target=target), idempotent=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
