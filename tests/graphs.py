"""Small graphs for tests, written in Turtle or drawn at random."""

from dataclasses import replace

import numpy as np
import rdflib
from rdflib import OWL, RDF, RDFS, BNode, Literal
from rdflib.collection import Collection

from kgc_store.arrays import distinct_rows
from kgc_store.graph import Reading, build_graph
from kgc_store.store.links import Links

EX = rdflib.Namespace("http://example.org/")
PREFIXES = f"""
    @prefix : <{EX}> . @prefix rdf: <{RDF}> . @prefix rdfs: <{RDFS}> . @prefix owl: <{OWL}> .
    @prefix sh: <http://www.w3.org/ns/shacl#> . @prefix skos: <http://www.w3.org/2004/02/skos/core#> .
    @prefix schema: <https://schema.org/> .
"""


def with_facts(graph, facts):
    return replace(graph, facts=distinct_rows(facts))


def links_of(triples):
    """The `Links` of Turtle text, or of rdflib triples in the given order."""
    triples = list(rdflib.Graph().parse(data=PREFIXES + triples) if isinstance(triples, str) else triples)
    ids = {}
    rows = [
        [ids.setdefault(term.n3() if isinstance(term, BNode) else str(term), len(ids)) for term in triple]
        for triple in triples
        if not isinstance(triple[2], Literal)
    ]
    return Links(list(ids), np.array(rows, np.int32).reshape(-1, 3), len(triples) - len(rows), [])


def knowledge_of(triples, **reading):
    return build_graph(links_of(triples), Reading(**reading))


def triple_ids(knowledge, *triples):
    """Ids of triples written as "s p o" in local names."""
    terms = knowledge.terms
    tables = terms.entity_ids, terms.predicate_ids, terms.entity_ids
    return np.array([[ids[f"{EX}{name}"] for ids, name in zip(tables, t.split(), strict=True)] for t in triples])


def type_ids(knowledge, *pairs):
    terms = knowledge.terms
    return np.array([[terms.entity_ids[f"{EX}{e}"], terms.class_ids[f"{EX}{c}"]] for e, c in map(str.split, pairs)])


def triple_names(knowledge, triples):
    """The set of "s p o", in local names."""
    entities, properties = knowledge.terms.entities, knowledge.terms.properties
    return {f"{entities[s]} {properties[p]} {entities[o]}".replace(EX, "") for s, p, o in triples}


def type_names(knowledge, pairs):
    return {f"{knowledge.terms.entities[e]} {knowledge.terms.classes[c]}".replace(EX, "") for e, c in pairs}


def random_ontology(seed, *, constraints=False):
    """Facts, types and every kind of axiom that feeds the closure, cycles included. `constraints` adds the vetoes."""
    rng = np.random.default_rng(seed)
    entities, properties, classes = ([EX[f"{kind}{i}"] for i in range(n)] for kind, n in (("e", 9), ("p", 7), ("C", 9)))
    graph = rdflib.Graph()

    def pick(terms):
        return terms[rng.integers(len(terms))]

    def add(least, most, *choices):
        for _ in range(rng.integers(least, most + 1)):
            graph.add(tuple(map(pick, choices)))

    add(6, 14, entities, properties[:5], entities)
    add(2, 5, entities, [RDF.type], classes)
    add(0, 1, entities, [OWL.sameAs], entities)
    add(0, 4 if constraints else 7, classes, [RDFS.subClassOf], classes)
    add(0, 1, classes, [OWL.equivalentClass], classes)
    add(0, 4, properties, [RDFS.subPropertyOf], properties)
    add(0, 2, properties, [OWL.equivalentProperty, OWL.inverseOf, OWL.inverseOf], properties)
    add(0, 3, properties, [RDF.type], [OWL.SymmetricProperty, OWL.TransitiveProperty, OWL.TransitiveProperty])
    union = BNode()
    graph.add((union, OWL.unionOf, Collection(graph, BNode(), [pick(classes), pick(classes)]).uri))
    add(2, 6, properties, [RDFS.domain, RDFS.range], [*classes, union, OWL.Thing])
    if constraints:
        kinds = [OWL.FunctionalProperty, OWL.InverseFunctionalProperty, OWL.IrreflexiveProperty, OWL.AsymmetricProperty]
        add(1, 3, properties, [RDF.type], kinds)
        add(0, 2, classes, [OWL.disjointWith], classes)
        # OWL 2 allows these constraints only on properties that no transitive one implies.
        graph.remove((None, RDF.type, OWL.TransitiveProperty))
    return graph
