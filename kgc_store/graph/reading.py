"""Settings of how a store is read."""

from dataclasses import dataclass

from kgc_store.settings import Settings, setting
from kgc_store.vocabulary import RDF, RDFS


@dataclass(frozen=True, kw_only=True)
class Reading(Settings):
    """Which graphs are read, and which predicates carry their classes."""

    graphs: tuple[str, ...] = setting((), "Read only this graph (repeatable). Default: all.", flag="--graph")
    type_predicate: str = setting(RDF + "type", "Predicate that gives an entity's class, such as wdt:P31.")
    subclass_predicate: str = setting(RDFS + "subClassOf", "Predicate that gives a superclass, such as wdt:P279.")
