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


VIRTUOSO_GRAPH = "http://www.openlinksw.com/schemas/virtrdf#"
_REPOSITORY = r"(/repositories/[^/]+)"

# Kind, a pattern for the Server header and host, a pattern for the end of the query path, and what replaces that end
# for updates and for the graph store. The first match counts. The query URL is never guessed to be the graph store
# too: Blazegraph would put such an upload into the default graph.
_LAYOUTS = (
    ("Virtuoso", "^virtuoso", r"/sparql(-auth)?", "/sparql-auth", "/sparql-graph-crud-auth"),
    ("Virtuoso", "^virtuoso", r"", "", None),
    ("Oxigraph", "^oxigraph/", r"/(query|sparql)", "/update", "/store"),
    ("RDF4J or GraphDB", "", _REPOSITORY, r"\1/statements", r"\1/rdf-graphs/service"),
    ("Blazegraph", "", r"(/(namespace/[^/]+|blazegraph|bigdata)/sparql)", r"\1", None),
    ("Stardog", "stardog|:5820$", r"/query(/reasoning)?", "/update", ""),
    ("Neptune", r"neptune\.amazonaws", r"/sparql", "/sparql", "/sparql/gsp/"),
    ("SPARQL server", "", r"^/query", "/update", "/store"),
    ("Fuseki or similar", "", r"(?<=.)/(query|sparql)", "/update", "/data"),
    ("SPARQL server", "", r"", "", None),
)


def layout_of(url: str, server: str) -> Layout:
    """`server` is the Server header."""
    parts = urlsplit(url)
    path, sign = parts.path.rstrip("/"), f"{server} {parts.netloc}"
    kind, _, end, update, graph_store = next(
        row for row in _LAYOUTS if re.search(row[1], sign, re.I) and re.search(row[2] + "$", path)
    )

    def derive(new_end: str) -> str:
        return parts._replace(path=re.sub(end + "$", new_end, path, count=1)).geturl() if end else url

    return Layout(kind, derive(update), None if graph_store is None else derive(graph_store), kind != "Virtuoso")


def query_parameters(url: str) -> dict[str, str]:
    """What a reasoner infers is no evidence, and may follow from our own output. The URL can ask for it."""
    parts = urlsplit(url)
    return {"infer": "false"} if re.search(_REPOSITORY + "/?$", parts.path) and "infer=" not in parts.query else {}
