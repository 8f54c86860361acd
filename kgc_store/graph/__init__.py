"""RDF terms as integer arrays, their RDFS and OWL closure, and holding facts out.

Names are imported on first use, so that the command line can read `graph.reading` without loading numpy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kgc_store.graph.reading import Reading

if TYPE_CHECKING:
    from kgc_store.graph.build import build_graph, build_splits
    from kgc_store.graph.entailment import Entailment
    from kgc_store.graph.holdout import hold_out
    from kgc_store.graph.indexed import Graph, Schema, once_per_graph
    from kgc_store.graph.knowledge import Axiom, Knowledge, Terms, describe_constraint
    from kgc_store.graph.types import Typing, close_types
    from kgc_store.graph.vetoes import consistent, consistent_classes, consistent_types, vetoed, vetoed_types

__all__ = [
    "Axiom",
    "Entailment",
    "Graph",
    "Knowledge",
    "Reading",
    "Schema",
    "Terms",
    "Typing",
    "build_graph",
    "build_splits",
    "close_types",
    "consistent",
    "consistent_classes",
    "consistent_types",
    "describe_constraint",
    "hold_out",
    "once_per_graph",
    "vetoed",
    "vetoed_types",
]


def __getattr__(name: str) -> Any:
    if name in __all__:
        for module in ("indexed", "knowledge", "types", "entailment", "holdout", "vetoes", "build"):
            if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
