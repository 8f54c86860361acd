"""Generated worlds whose whole truth is known."""

import numpy as np
from rdflib import OWL, RDF, RDFS

from kgc_store.graph import build_graph
from kgc_store.store.links import Links

NS = "http://example.org/generated/"


def iris(triples):
    return {tuple(str(term) if ":" in term else NS + term for term in triple) for triple in triples}


def knowledge_of(triples):
    terms = sorted({term for triple in triples for term in triple})
    ids = {term: n for n, term in enumerate(terms)}
    rows = np.array([[ids[term] for term in triple] for triple in triples], np.int32).reshape(-1, 3)
    return build_graph(Links(terms, rows))


def society(people, seed):
    """Facts and schema. Citizenship follows from the birthplace, languages from that, and marriage is mutual."""
    rng = np.random.default_rng(seed)
    towns, countries, firms = people // 12, 12, people // 20
    facts = {(f"town{t}", "locatedIn", f"country{t % countries}") for t in range(towns)}
    facts |= {(f"country{c}", "officialLanguage", f"language{c % 8}") for c in range(countries)}
    facts |= {(f"firm{f}", "basedIn", f"town{f}") for f in range(firms)}
    for person in range(people):
        town, firm = rng.integers(towns), rng.integers(firms)
        me, country = f"person{person}", town % countries
        facts |= {(me, "bornIn", f"town{town}"), (me, "citizenOf", f"country{country}")}
        facts |= {(me, "speaks", f"language{country % 8}"), (me, "worksFor", f"firm{firm}")}
        facts.add((me, "livesIn", f"town{firm if rng.random() < 0.6 else rng.integers(towns)}"))
        if rng.random() < 0.3:
            facts.add((me, "speaks", f"language{rng.integers(8)}"))
    for a, b in rng.permutation(people)[: people // 4 * 2].reshape(-1, 2):
        facts |= {(f"person{a}", "spouse", f"person{b}"), (f"person{b}", "spouse", f"person{a}")}
    names = {name for s, _, o in facts for name in (s, o)}
    schema = {(name, RDF.type, name.rstrip("0123456789").title()) for name in names}
    schema |= {("bornIn", RDFS.domain, "Person"), ("bornIn", RDFS.range, "Town"), ("speaks", RDFS.range, "Language")}
    schema |= {("bornIn", RDF.type, OWL.FunctionalProperty), ("Person", RDFS.subClassOf, "Agent")}
    return iris(facts), iris(schema)


def thinned(facts, share, seed):
    """The facts that a store has, if it lacks this share of them."""
    kept = np.random.default_rng([seed, 1]).random(len(facts)) >= share
    return {fact for fact, keep in zip(sorted(facts), kept, strict=True) if keep}


def noise(entities, size, seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers((entities, 4, entities), size=(size, 3))
    return iris((f"thing{s}", f"link{p}", f"thing{o}") for s, p, o in rows if s != o)
