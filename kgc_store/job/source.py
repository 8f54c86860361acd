"""Reading what a run depends on."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np

from kgc_store.graph import Knowledge, Reading, build_graph
from kgc_store.progress import Progress, silent
from kgc_store.publish.names import Names
from kgc_store.publish.publication import Triple
from kgc_store.publish.reviews import Verdicts
from kgc_store.settings import Selection
from kgc_store.store import Links, Store, prefixes, read_links
from kgc_store.store.links import merge
from kgc_store.vocabulary import RDF


@dataclass(frozen=True)
class Source:
    """A store at the time of the read."""

    links: Links
    knowledge: Knowledge
    names: Names
    verdicts: Verdicts

    def spelled_out(self, selection: Selection) -> Selection:
        """The selection with full IRIs for its predicates, each of which the store must use."""
        if not selection.predicates and not selection.skip_predicates:
            return selection
        used = np.flatnonzero(np.bincount(self.links.triples[:, 1])).tolist()
        terms = self.knowledge.terms
        predictable = {*terms.predicates, terms.type_predicate}
        known = predictable | {RDF + "type", *(self.links.terms[term] for term in used)}

        def resolve(names: Iterable[str], among: set[str]) -> tuple[str, ...]:
            return tuple(sorted({self.names.resolve(str(name), among, "predicate") for name in names} & predictable))

        return replace(
            selection,
            predicates=resolve(selection.predicates, predictable),
            skip_predicates=resolve(selection.skip_predicates, known),
        )


def spelled_out(reading: Reading, names: Names) -> Reading:
    return replace(
        reading,
        graphs=tuple(names.expand(str(graph)) for graph in reading.graphs),
        type_predicate=names.expand(str(reading.type_predicate)),
        subclass_predicate=names.expand(str(reading.subclass_predicate)),
    )


def read_source(store: Store, reading: Reading, progress: Progress = silent, output: Store | None = None) -> Source:
    """`output` is the store that holds the job's predictions and their reviews. By default that is this one."""
    verdicts = Verdicts.read(store if output is None else output, store)
    names = Names(prefixes(store))
    reading = spelled_out(reading, names)
    progress("reading", 0, 0)
    links = read_links(store, reading.graphs, progress)
    # Mostly the read has them all, and merging would sort every link again.
    if verdicts.facts and (unread := verdicts.facts - links.stated(verdicts.facts)):
        links = _including(links, unread)
    return Source(links, build_graph(links, reading), names, verdicts)


def _including(links: Links, facts: Collection[Triple]) -> Links:
    """Accepted facts count also where they are in another store, or in a graph that the job does not read."""
    terms = sorted({term for fact in facts for term in fact})
    ids = {term: at for at, term in enumerate(terms)}
    accepted = Links(terms, np.array([[ids[term] for term in fact] for fact in facts], np.int32), 0)
    return replace(merge([links, accepted]), graphs=links.graphs)


def read_knowledge(store: Store, reading: Reading | None = None, progress: Progress = silent) -> Knowledge:
    """The store's facts, types and closed schema, ready for `train`."""
    return read_source(store, reading or Reading(), progress).knowledge
