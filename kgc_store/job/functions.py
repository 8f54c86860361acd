"""The SPARQL functions that ask a model."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pyoxigraph import Literal, NamedNode

from kgc_store.errors import InputError
from kgc_store.publish.records import XSD
from kgc_store.store import Store
from kgc_store.store.base import Answer, syntax_errors
from kgc_store.store.embedded import EmbeddedStore, answer_of
from kgc_store.store.texts import bind
from kgc_store.vocabulary import KGC

if TYPE_CHECKING:
    from kgc_store.model import Model

Functions = dict[NamedNode, Callable[..., Any]]


def sparql_functions(model: "Model") -> Functions:
    """`kgc:score` and `kgc:similarity`, for pyoxigraph's `custom_functions`. An unknown term gives no value."""
    entities, predicates = model.knowledge.terms.entity_ids, model.knowledge.terms.predicate_ids

    def function(ask: Callable[..., float], *known: dict[str, int]) -> Callable[..., Literal | None]:
        def call(*terms: Any) -> Literal | None:
            iris = [term.value for term in terms if isinstance(term, NamedNode)]
            if len(terms) == len(iris) == len(known) and all(map(dict.__contains__, known, iris)):
                return Literal(f"{ask(*iris):.6f}", datatype=NamedNode(XSD + "decimal"))
            return None

        return call

    return {
        NamedNode(KGC + "score"): function(model.score, entities, predicates, entities),
        NamedNode(KGC + "similarity"): function(model.similarity, entities, entities),
    }


def calls_functions(text: str) -> bool:
    """Whether a query calls one of ours, under whichever prefix."""
    prefixes = ["<urn:kgc", *map(re.escape, re.findall(r"(?i)PREFIX\s*([\w.-]*):\s*<urn:kgc:>", text))]
    return bool(re.search(rf"(?<![\w.])(?:{'|'.join(prefixes)}):(?:score|similarity)>?\s*\(", bind(text)))


def query_with(store: Store, text: str, functions: Functions) -> Answer:
    with syntax_errors():
        return answer_of(embedded(store).oxigraph.query(text, custom_functions=functions))


def embedded(store: Store) -> EmbeddedStore:
    if not isinstance(store, EmbeddedStore):
        raise InputError("kgc:score() and kgc:similarity() run only in an embedded store; use `kgc explain` instead")
    return store
