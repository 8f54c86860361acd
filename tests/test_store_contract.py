"""What every kind of store must do alike."""

import pyoxigraph as ox
import pytest
import rdflib
from servers import VIRTUOSO_CAP
from triples import DATA, EX, MORE, OUT, content, facts, ntriples, records, spelled

from kgc_store.errors import InputError, StoreError
from kgc_store.publish.staging import check_writable, drop_graph, is_intact, replace_graph, staging_graph
from kgc_store.store import load_files, open_store, prefixes, read_labels, read_links
from kgc_store.store.sources import ACCEPTED, MANY_GRAPHS
from kgc_store.store.texts import bind

LABEL = "http://www.w3.org/2000/01/rdf-schema#label"
ODD_TEXT = 'a "} ; DROP ALL ; #\\u0022 \\ \t tab\r\nline $x é 日本 😀 <urn:kgc:graph>'


def home(store):
    """The default graph, where there is one."""
    return DATA if store.kind == "Virtuoso" else None


def test_an_empty_store_has_no_links(any_store):
    links = read_links(any_store)
    assert (links.terms, links.triples.shape, links.literals, links.graphs) == ([], (0, 3), 0, [])


def test_links_come_once_from_all_graphs_and_literals_are_counted(any_store):
    odd = {(EX + "Zoë", EX + "名前", EX + "😀?a=b&c='d'#e"), (EX + "a_:b", EX + "p0", EX + "%20")}
    literals = f'<{EX}e1> <{LABEL}> "a\\tb\\n<c>" .\n<{EX}e1> <{EX}p0> "5"^^<{rdflib.XSD.integer}> .\n'
    any_store.add(home(any_store), ntriples(facts(30) | odd) + literals.encode())
    any_store.add(MORE, ntriples(facts(30, start=20)))
    links = read_links(any_store)
    assert spelled(links) == facts(50) | odd
    assert links.literals == 2
    assert set(links.terms) == {term for triple in facts(50) | odd for term in triple}
    assert set(links.graphs) - {DATA} == {MORE}


def test_named_graphs_limit_the_read_but_accepted_facts_always_count(any_store):
    for graph, start in ((DATA, 0), (MORE, 10), (ACCEPTED, 20)):
        any_store.add(graph, ntriples(facts(10, start=start)))
    assert spelled(read_links(any_store, [MORE])) == facts(20, start=10)
    with pytest.raises(InputError, match=f"missing or empty.*try {MORE}"):
        read_links(any_store, [MORE + "e"])


def test_the_default_graph_alone_is_told_from_a_union_with_empty_graphs(union_url):
    with open_store(union_url) as store:
        store.update(f"CREATE GRAPH <{DATA}1> ; CREATE GRAPH <{DATA}2>")
        store.add(MORE, ntriples(facts(5, start=5)))
        store.add(None, ntriples(facts(5)))
        assert spelled(read_links(store, ["default"])) == facts(5)


def test_virtuoso_has_no_default_graph_to_read(virtuoso_url):
    with pytest.raises(InputError, match="no default graph"):
        read_links(open_store(virtuoso_url), ["default"])


def test_many_graphs_are_read_together(any_store):
    for number in range(MANY_GRAPHS + 1):
        any_store.add(f"{DATA}{number}", ntriples(facts(2, start=number)))
    assert spelled(read_links(any_store)) == facts(MANY_GRAPHS + 2)
    replace_graph(any_store, OUT, ntriples(facts(5, start=100)))
    assert spelled(read_links(any_store)) == facts(MANY_GRAPHS + 2)


@pytest.mark.parametrize("output", [OUT, EX + "graphs/guesses"])
def test_own_output_is_no_fact_until_someone_asserts_it(any_store, output):
    any_store.add(home(any_store), ntriples(facts(10)))
    replace_graph(any_store, output, ntriples(records(5, 1) | facts(5, start=10)))
    assert spelled(read_links(any_store)) == facts(10)
    any_store.add(home(any_store), ntriples(facts(1, start=10)))
    any_store.add(MORE, ntriples(facts(1, start=11)))
    assert spelled(read_links(any_store)) == facts(12)
    with pytest.raises(InputError, match="never learned from"):
        read_links(any_store, [output])


def test_a_dropped_output_graph_can_hold_data_again(any_store):
    replace_graph(any_store, DATA, ntriples(facts(5)))
    any_store.drop(DATA)
    any_store.add(DATA, ntriples(facts(3)))
    assert spelled(read_links(any_store)) == facts(3)


def test_blank_nodes_keep_their_identity(any_store):
    any_store.add(DATA, f"<{EX}a> <{EX}p> _:x .\n_:x <{EX}q> _:y .\n_:y <{EX}r> <{EX}b> .\n".encode())
    any_store.add(MORE, f"_:x <{EX}s> <{EX}c> .\n".encode())
    p, q, r, s = sorted(spelled(read_links(any_store)), key=lambda triple: triple[1])
    assert (p[2], q[2]) == (q[0], r[0])
    assert len({node for node in (q[0], r[0], s[0]) if node.startswith("_:")}) == 3


def test_queries_of_every_form(any_store):
    any_store.update(f'INSERT DATA {{ GRAPH <{DATA}> {{ <{EX}a> <{EX}p> 0.123456789, "x"@en }} }}')
    rows = any_store.select(f"SELECT ?o ?none WHERE {{ GRAPH <{DATA}> {{ ?s ?p ?o }} }} ORDER BY STR(?o)")
    assert rows.variables == ["o", "none"]
    decimal = ox.Literal("0.123456789", datatype=ox.NamedNode(rdflib.XSD.decimal))
    assert rows.rows == [(decimal, None), (ox.Literal("x", language="en"), None)]
    assert (any_store.holds(DATA), any_store.holds(MORE)) == (True, False)
    assert any_store.ask(f"ASK {{ GRAPH <{DATA}> {{ ?s ?p 'y' }} }}") is False
    built = any_store.query(f"CONSTRUCT {{ ?s ?p ?s }} WHERE {{ GRAPH <{DATA}> {{ ?s ?p ?o }} }}")
    assert set(built) == {ox.Triple(*(ox.NamedNode(EX + name) for name in "apa"))}


def test_a_bad_query_is_bad_input_and_an_update_is_no_query(any_store):
    any_store.add(DATA, ntriples(facts(1)))
    for text in ("SELECT * WHERE { ?s", f"DROP SILENT GRAPH <{DATA}>", ""):
        with pytest.raises(InputError):
            any_store.query(text)
    assert any_store.count(DATA) == 1


def test_odd_text_stays_text(any_store):
    insert = "INSERT DATA { GRAPH <urn:kgc:graph> { <urn:kgc:s> <urn:kgc:p> <urn:kgc:text> } }"
    any_store.update(bind(insert, graph=DATA, s=EX + "a", p=LABEL, text=ox.Literal(ODD_TEXT)))
    any_store.add(DATA, f"<{EX}b> <{LABEL}> {ox.Literal(ODD_TEXT)} .\n".encode())
    assert read_labels(any_store, [EX + "a", EX + "b"]) == {EX + "a": ODD_TEXT, EX + "b": ODD_TEXT}


def test_odd_text_is_replaced_as_text(any_store):
    for text in ("plain", ODD_TEXT, "plain"):
        replace_graph(any_store, OUT, f"<urn:kgc:rule:1> <{LABEL}> {ox.Literal(text)} .\n".encode())
        assert content(any_store, OUT) == {("urn:kgc:rule:1", LABEL, text)}


def test_labels_and_prefixes_of_a_loaded_file(any_store, tmp_path):
    (file := tmp_path / "a.ttl").write_text(
        f"""@prefix : <{EX}> .
        :a <{LABEL}> "Deutschland"@de, "Germany"@en ; :name "FRG" .
        :b <{LABEL}> "Suomi"@fi . :c :nickname "C" ; :name "Sea" . :d :size "big" ."""
    )
    assert load_files(any_store, [file], graph=home(any_store)) == 7
    labels = read_labels(any_store, [EX + name for name in "abcd"] + ["_:b", "no iri"])
    assert labels == {EX + "a": "Germany", EX + "b": "Suomi", EX + "c": "Sea"}
    assert prefixes(any_store)[""] == EX
    assert read_links(any_store).literals == 7


def test_replacing_touches_one_graph_and_leaves_nothing_behind(any_store):
    any_store.add(DATA, ntriples(facts(10)))
    check_writable(any_store, OUT)
    assert not any_store.holds(OUT)
    for run, size in enumerate((20, 5, 0, 7)):
        replace_graph(any_store, OUT, ntriples(records(size, run)) * 2)
        assert content(any_store, OUT) == records(size, run)
        assert is_intact(any_store, OUT)
    drop_graph(any_store, OUT)
    assert not any_store.holds(OUT)
    assert not any_store.holds(staging_graph(OUT))
    assert content(any_store, DATA) == facts(10)


@pytest.mark.parametrize("foreign", [ntriples(facts(1)), f'_:b <{LABEL}> "note" .\n'.encode()])
def test_foreign_data_is_never_replaced(any_store, foreign):
    any_store.add(DATA, foreign)
    replace_graph(any_store, OUT, ntriples(records(3, 1) | facts(2, start=5)))
    any_store.add(OUT, foreign)
    for graph in (DATA, OUT):
        before = content(any_store, graph)
        for change in (check_writable, drop_graph, lambda store, graph: replace_graph(store, graph, b"")):
            with pytest.raises(StoreError, match="did not write"):
                change(any_store, graph)
        assert content(any_store, graph) == before


def test_virtuoso_is_read_past_its_cap(virtuoso_url):
    many = facts(VIRTUOSO_CAP + 500, predicates=1) | facts(300, start=20_000)
    with open_store(virtuoso_url) as store:
        store.add(DATA, ntriples(many))
        assert store.selector.row_cap(20_000) == VIRTUOSO_CAP
        assert spelled(read_links(store)) == many
        rows = store.select(f"PREFIX : <{EX}> SELECT ?s FROM <{DATA}> WHERE {{ ?s :p0 ?o }}")
        assert sorted(s.value for (s,) in rows) == sorted(s for s, p, _ in many if p == EX + "p0")
        with pytest.raises(StoreError):
            store.query(f"CONSTRUCT {{ ?s ?p ?o }} WHERE {{ GRAPH <{DATA}> {{ ?s ?p ?o }} }}")


def test_a_plain_rdflib_graph_stays_as_it_is():
    graph = rdflib.Graph().parse(data=ntriples(facts(5)), format="nt")
    graph.add((rdflib.URIRef(EX + "not an iri"), rdflib.URIRef(EX + "p0"), rdflib.URIRef(EX + "e1")))
    with open_store(graph) as store:
        replace_graph(store, OUT, ntriples(records(2, 1)))
        [(subject, _, _)] = spelled(read_links(store)) - facts(5)
    assert subject.startswith("_:")
    assert len(graph) == 6
    assert (None, rdflib.URIRef("urn:kgc:run"), None) in rdflib.Dataset(graph.store).graph(rdflib.URIRef(OUT))


def test_a_merging_rdflib_dataset_gives_the_same_facts():
    with open_store(rdflib.Dataset(default_union=True)) as store:
        store.add(None, ntriples(facts(5)))
        replace_graph(store, OUT, ntriples(facts(5, start=5)))
        assert spelled(read_links(store)) == facts(5)
