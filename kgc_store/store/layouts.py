"""Where each kind of server keeps its update and graph-store URLs, given its query URL."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Layout:
    kind: str
    update: str
    graph_store: str | None
    default_graph: bool = True
    """False if what looks like a default graph is only ever the union of the named ones."""


# Kind, a pattern for the Server header, a pattern for the end of the query path, and what replaces that end for
# updates and for the graph store. The first match counts.
_LAYOUTS = (
    ("Virtuoso", "virtuoso", r"/sparql(-auth)?", "/sparql-auth", "/sparql-graph-crud-auth"),
    ("Virtuoso", "virtuoso", r"", "", None),
    ("Oxigraph", "oxigraph", r"/(query|sparql)", "/update", "/store"),
    ("RDF4J or GraphDB", "", r"(/repositories/[^/]+)", r"\1/statements", r"\1/rdf-graphs/service"),
    ("Blazegraph", "", r"(/(namespace/[^/]+|blazegraph|bigdata)/sparql)", r"\1", None),
    ("Stardog", "stardog|:5820$", r"/query(/reasoning)?", "/update", ""),
    ("Neptune", r"neptune\.amazonaws", r"/sparql", "/sparql", "/sparql/gsp/"),
    ("Oxigraph", "", r"^/query", "/update", "/store"),
    ("Fuseki", "", r"(?<=.)/(query|sparql)", "/update", "/data"),
    ("QLever or another SPARQL server", "", r"", "", ""),
)


def layout_of(url: str, server: str) -> Layout:
    """`server` is the Server header. A wrong guess at the graph store is harmless: INSERT DATA takes over."""
    parts = urlsplit(url)
    path, sign = parts.path.rstrip("/"), f"{server} {parts.netloc}"
    kind, _, end, *ends = next(
        row for row in _LAYOUTS if re.search(row[1], sign, re.I) and re.search(row[2] + "$", path)
    )
    update, graph_store = (
        None if new is None else parts._replace(path=re.sub(end + "$", new, path, count=1) or "/").geturl()
        for new in ends
    )
    return Layout(kind, update or url, graph_store, default_graph=kind != "Virtuoso")
