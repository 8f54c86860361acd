"""What makes IRIs readable: labels and prefixes."""

import re
from collections.abc import Iterable, Mapping

import pyoxigraph as ox

from kgc_store.store.base import Store
from kgc_store.store.links import is_iri
from kgc_store.store.texts import query_text
from kgc_store.vocabulary import KGC, OWL, RDF, RDFS, SCHEMA_ORG, SHACL

PREFIX_GRAPH = "urn:kgc:prefixes"
USUAL_PREFIXES = {
    "dbo": "http://dbpedia.org/ontology/",
    "dbr": "http://dbpedia.org/resource/",
    "dc": "http://purl.org/dc/elements/1.1/",
    "dcterms": "http://purl.org/dc/terms/",
    "foaf": "http://xmlns.com/foaf/0.1/",
    "kgc": KGC,
    "owl": OWL,
    "prov": "http://www.w3.org/ns/prov#",
    "rdf": RDF,
    "rdfs": RDFS,
    "schema": SCHEMA_ORG[0],
    "sh": SHACL,
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "wd": "http://www.wikidata.org/entity/",
    "wdt": "http://www.wikidata.org/prop/direct/",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}
_FIXED = ("kgc", "owl", "prov", "rdf", "rdfs", "xsd")
_BEST_LABELS = (RDFS + "label", USUAL_PREFIXES["skos"] + "prefLabel")
_BATCH = 1000  # Virtuoso refuses VALUES of 5,000


def read_labels(store: Store, iris: Iterable[str]) -> dict[str, str]:
    """One label for each IRI that has any: English or untagged first, then rdfs:label before names and titles."""
    wanted = sorted(set(filter(is_iri, map(str, iris))))
    rows = [
        row
        for start in range(0, len(wanted), _BATCH)
        for row in store.select(query_text("store/labels", things=wanted[start : start + _BATCH]))
    ]
    rows.sort(key=lambda row: _preference(row[1].value, row[2]), reverse=True)
    return {thing.value: label.value for thing, _, label in rows}


def _preference(predicate: str, label: ox.Literal) -> tuple[bool, int, bool, str]:
    foreign = (label.language or "en").partition("-")[0] != "en"
    rank = _BEST_LABELS.index(predicate) if predicate in _BEST_LABELS else len(_BEST_LABELS)
    return foreign, rank, not re.search(r"[/#:](name|title)$", predicate), label.value


def prefixes(store: Store) -> dict[str, str]:
    """The usual prefixes, and those of the files that were loaded."""
    return USUAL_PREFIXES | _remembered(store)


def _remembered(store: Store) -> dict[str, str]:
    return {prefix.value: namespace.value for prefix, namespace in store.select(query_text("store/prefixes"))}


def remember_prefixes(store: Store, found: Mapping[str, str]) -> None:
    """Keep prefixes in a graph of our own. The first meaning of each stays."""
    known = _remembered(store)
    triples = []
    for prefix, namespace in found.items():
        if prefix not in known and prefix not in _FIXED and USUAL_PREFIXES.get(prefix) != namespace:
            record = ox.NamedNode(f"urn:kgc:prefix:{prefix.encode().hex()}")
            triples.append(ox.Triple(record, ox.NamedNode("urn:kgc:prefix"), ox.Literal(prefix)))
            triples.append(ox.Triple(record, ox.NamedNode("urn:kgc:namespace"), ox.Literal(namespace)))
    if triples:
        store.add(PREFIX_GRAPH, "".join(f"{triple} .\n" for triple in triples).encode())
