"""Small data for the tests of stores."""

EX = "http://example.org/"
DATA, MORE, OUT = EX + "graphs/data", EX + "graphs/more", "urn:kgc:predictions"


def ntriples(triples):
    return "".join(f"<{s}> <{p}> <{o}> .\n" for s, p, o in triples).encode()


def facts(count, predicates=3, start=0):
    return {(f"{EX}e{n}", f"{EX}p{n % predicates}", f"{EX}e{n * 7 % 1000}") for n in range(start, start + count)}


def records(count, run):
    return {(f"urn:kgc:prediction:{n}", "urn:kgc:run", f"urn:kgc:run:{run}") for n in range(count)}


def spelled(links):
    triples = [tuple(links.terms[term] for term in triple) for triple in links.triples.tolist()]
    assert len(set(triples)) == len(triples)
    return set(triples)


def content(store, graph):
    """A graph's triples, without its seal."""
    rows = store.select(f"SELECT ?s ?p ?o WHERE {{ GRAPH <{graph}> {{ ?s ?p ?o }} }}")
    return {tuple(term.value for term in row) for row in rows if not row[0].value.startswith("urn:kgc:seal:")}
