"""Where predictions go, and the names of the graphs that go with them."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from kgc_store.errors import InputError
from kgc_store.settings import Settings, between, setting
from kgc_store.vocabulary import KGC

PREDICTIONS = KGC + "predictions"

_ABSOLUTE_IRI = re.compile(r"[A-Za-z][\w+.-]*:[^\x00-\x20<>\"{}|\\^`]+")


def digest(text: str, digits: int = 16) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:digits]


def _output_graph(iri: str) -> str | None:
    if not _ABSOLUTE_IRI.fullmatch(iri) or iri.startswith("kgc:"):
        return f"a full IRI, such as {PREDICTIONS}:people"
    # The other names in this namespace hold reviews, accepted facts and staged data.
    if iri.startswith(KGC) and not iri.startswith(PREDICTIONS):
        return f"outside {KGC}, or start with {PREDICTIONS}"
    return None


class Graphs(NamedTuple):
    """Every graph that one job writes."""

    predictions: str
    history: str
    deductions: str
    asserted: str

    @classmethod
    def beside(cls, predictions: str) -> "Graphs":
        suffix = "" if predictions == PREDICTIONS else ":" + digest(predictions, 12)
        return cls(predictions, *(KGC + name + suffix for name in ("runs", "deductions", "asserted")))

    def written_with(self, settings: Mapping[str, Any]) -> list[str]:
        """Those that a run with these settings fills."""
        wanted = (True, True, settings.get("deductions"), "assert-above" in settings)
        return [graph for graph, is_wanted in zip(self, wanted, strict=True) if is_wanted]


@dataclass(frozen=True, kw_only=True)
class Destination(Settings):
    """Where a job's predictions are. Each destination of a store is a job of its own."""

    output_graph: str = setting(PREDICTIONS, "Graph that holds the predictions.", _output_graph)
    output_store: str | None = setting(None, "Keep predictions in this other store, a folder or URL.")
    output_file: Path | None = setting(None, "Keep predictions in this RDF file, such as out.trig, not in a store.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.output_store and self.output_file:
            raise InputError("--output-store and --output-file are both set; keep one")

    @property
    def graphs(self) -> Graphs:
        return Graphs.beside(self.output_graph)


@dataclass(frozen=True, kw_only=True)
class Output(Destination):
    """The destination, and what a run writes there beside its predictions."""

    deductions: bool = setting(False, "Also write what the axioms entail, to a graph of its own.")
    assert_above: float | None = setting(
        None, "Also write predictions of at least this confidence as plain triples, to their own graph.", between(0, 1)
    )
