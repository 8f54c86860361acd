"""An RDF file as the place for results, for stores that are read-only."""

import os
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any

import pyoxigraph as ox

from kgc_store.errors import InputError
from kgc_store.files import replacing
from kgc_store.store.embedded import EmbeddedStore
from kgc_store.store.files import Spool, syntax_of
from kgc_store.store.labels import USUAL_PREFIXES
from kgc_store.store.sources import STAGING, own_graphs
from kgc_store.store.streams import COMPRESSIONS
from kgc_store.store.texts import iri, query_text


class FileStore(EmbeddedStore):
    """The file's graphs in memory. A syntax without graphs holds one, which its seal names."""

    kind = "RDF file"

    def __init__(self, path: Path) -> None:
        super().__init__(ox.Store(), str(path.resolve()))
        self._path, self._syntax = path.resolve(), syntax_of(path) or ox.RdfFormat.TRIG
        if not os.access(self._path.parent, os.W_OK):
            raise InputError(f"cannot write in the folder {path.parent}; create it, or name another file")
        if path.exists():
            self._restore()

    def _restore(self) -> None:
        with closing(Spool()) as spool:
            spool.add(self._path)
            for block in spool.blocks():
                self.oxigraph.extend(ox.parse(block, ox.RdfFormat.N_QUADS, lenient=True))
        seals = self.select(query_text("store/file-seals")).rows
        if len(seals) == 1 and not self._syntax.supports_datasets:
            self.oxigraph.update(query_text("store/move-default", graph=seals[0][0]))
        elif self.count(None) or set(names := self.graph_names()) - own_graphs(self, names):
            raise InputError(f"{self._path} holds data that kgc did not write; name another file")

    def update(self, text: str, *, idempotent: bool = False) -> None:
        super().update(text)
        self._save()

    def drop(self, graph: str) -> None:
        self.oxigraph.remove_graph(iri(graph))
        if not graph.startswith(STAGING):
            self._save()

    def add(self, graph: str | None, ntriples: bytes) -> None:
        super().add(graph, ntriples)
        if not (graph or "").startswith(STAGING):
            self._save()

    def replace_atomically(self, graph: str, ntriples: bytes) -> bool:
        self.oxigraph.remove_graph(iri(graph))
        self.add(graph, ntriples)
        return True

    def _save(self) -> None:
        graphs = [name for name in self.graph_names() if not name.startswith(STAGING) and self.holds(name)]
        if len(graphs) > 1 and not self._syntax.supports_datasets:
            raise InputError(f"{self._syntax.name} holds one graph, and this run writes more; use a .trig or .nq file")
        if not graphs:
            self._path.unlink(missing_ok=True)
            return
        quads: Any = (
            q for name in graphs for q in self.oxigraph.quads_for_pattern(None, None, None, ox.NamedNode(name))
        )
        if not self._syntax.supports_datasets:
            quads = (quad.triple for quad in quads)
        prefixes = {name: USUAL_PREFIXES[name] for name in ("kgc", "prov", "rdf", "rdfs", "xsd")}
        compression = COMPRESSIONS.get(self._path.suffix[1:].lower())
        with replacing(self._path) as file, compression[1](file, "wb") if compression else nullcontext(file) as output:
            ox.serialize(quads, output, self._syntax, prefixes=prefixes)
