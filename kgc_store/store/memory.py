"""An rdflib `Graph` or `Dataset` as a store."""

from collections.abc import Sequence
from typing import Any

import pyoxigraph as ox
import rdflib
from rdflib.plugins.sparql import prepareQuery, prepareUpdate

from kgc_store.errors import InputError
from kgc_store.progress import Progress
from kgc_store.store.base import Answer, Rows, Scope, Store, syntax_errors
from kgc_store.store.links import Collector, Links, is_iri, safe_term
from kgc_store.store.texts import iri


class RdflibStore(Store):
    """A plain `Graph` is the default graph. Named graphs go beside it, where `Dataset(graph.store)` shows them."""

    kind = location = "rdflib"

    def __init__(self, graph: rdflib.Graph) -> None:
        if not graph.store.graph_aware or type(graph) is rdflib.ConjunctiveGraph:
            raise InputError("this kind of rdflib graph cannot keep graphs apart; use an rdflib.Dataset")
        self._whole = isinstance(graph, rdflib.Dataset)
        self._default = graph.default_graph if isinstance(graph, rdflib.Dataset) else graph
        self._dataset = _View(self._default)

    def _graph(self, name: str | None) -> rdflib.Graph:
        return self._default if name is None else rdflib.Graph(self._default.store, rdflib.URIRef(iri(name).value))

    def graph_names(self) -> list[str]:
        names = (_text(graph.identifier) for graph in self._named())
        # The neighbours of a plain Graph are not what the caller handed over.
        return sorted(name for name in names if self._whole or name.startswith("urn:kgc:"))

    def _named(self) -> list[rdflib.Graph]:
        return [graph for graph in self._default.store.contexts() if graph.identifier != self._default.identifier]

    def _query(self, text: str) -> Answer:
        with syntax_errors(Exception):  # the kind that rdflib raises for an unknown prefix
            prepared = prepareQuery(text)
        result: Any = self._dataset.query(prepared)
        if result.type == "ASK":
            return bool(result.askAnswer)
        if result.type == "SELECT":
            rows = [tuple(_term(row.get(variable)) for variable in result.vars) for row in result.bindings]
            return Rows(list(map(str, result.vars)), rows)
        return [ox.Triple(*map(_term, triple)) for triple in result]

    def update(self, text: str, *, idempotent: bool = False) -> None:
        with syntax_errors(Exception):  # the kind that rdflib raises for an unknown prefix
            prepared = prepareUpdate(text)
        self._dataset.update(prepared)

    def add(self, graph: str | None, ntriples: bytes) -> None:
        target = self._graph(graph)
        with syntax_errors():
            quads = ox.parse(ntriples, ox.RdfFormat.N_TRIPLES, rename_blank_nodes=True)
            triples = [tuple(map(_node, quad.triple)) for quad in quads]
        target.addN((s, p, o, target) for s, p, o in triples)

    def count(self, graph: str | None) -> int:
        return len(self._graph(graph))

    def holds(self, graph: str) -> bool:
        return (None, None, None) in self._graph(graph)

    def read(self, scopes: Sequence[Scope], progress: Progress) -> list[Links]:
        """Straight from the graphs: rdflib's query engine is many times slower."""
        collector = Collector()
        for done, scope in enumerate(scopes, 1):
            graphs = [self._graph(scope.terms.get("graph"))]
            if scope.name == "all-named":
                graphs = [graph for graph in self._named() if str(graph.identifier) not in scope.terms["left_out"]]
            for graph in graphs:
                links = [triple for triple in graph if not isinstance(triple[2], rdflib.Literal)]
                collector.add([_text(node).encode() for triple in links for node in triple], (0, 1, 2), 3)
                collector.literals += len(graph) - len(links)
            progress("reading", done, len(scopes))
        return [collector.links(lambda cell: cell.decode() if cell.startswith(b"_:") else safe_term(cell.decode()))]


class _View(rdflib.Dataset):
    """The graphs of a store around a given default graph, never merged, whatever the caller's `default_union`."""

    def __init__(self, default: rdflib.Graph) -> None:
        super().__init__(default.store)
        self.default_graph = default

    def contexts(self, triple: Any = None) -> Any:
        # Dataset's own would add a second default graph to the caller's store.
        return self.store.contexts(triple)


def _text(node: rdflib.term.Node) -> str:
    return f"_:{node}" if isinstance(node, rdflib.BNode) else str(node)


def _term(node: rdflib.term.Node | None) -> Any:
    if node is None:
        return None
    if isinstance(node, rdflib.Literal):
        datatype = ox.NamedNode(node.datatype) if node.datatype and is_iri(node.datatype) else None
        return ox.Literal(str(node), language=node.language, datatype=datatype)
    term = safe_term(_text(node))
    return ox.BlankNode(term[2:]) if term.startswith("_:") else ox.NamedNode(term)


def _node(term: Any) -> rdflib.term.Node:
    if isinstance(term, ox.Literal):
        plain = term.language or term.datatype.value == str(rdflib.XSD.string)
        return rdflib.Literal(term.value, term.language, None if plain else term.datatype.value, normalize=False)
    if isinstance(term, ox.Triple):
        raise InputError("rdflib cannot hold quoted triples; use a folder or a pyoxigraph.Store")
    return rdflib.BNode(term.value) if isinstance(term, ox.BlankNode) else rdflib.URIRef(term.value)
