"""Query texts and the binding of terms."""

import pyoxigraph as ox
import pytest
import rdflib
from hypothesis import given, settings
from hypothesis import strategies as st

from kgc_store.errors import InputError
from kgc_store.store import open_store, query_text
from kgc_store.store.links import whole_lines
from kgc_store.store.texts import QUERIES, bind, form, limit_of, parameters

PIECES = ['"', "'", "\\", "u0022", "U00000022", "}", "#", "\n", "\r", "$x", "<urn:kgc:x>", " LIMIT 1", "é", "😀"]


@pytest.mark.parametrize("path", sorted((QUERIES / "store").rglob("*.r[qu]")), ids=lambda path: path.stem)
def test_every_file_is_valid_sparql_as_it_stands(path):
    store, text = ox.Store(), path.read_text()
    assert text.startswith("# ")
    store.update("CREATE GRAPH <urn:kgc:source>")
    (store.query if path.suffix == ".rq" else store.update)(text)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_a_bound_literal_comes_back_as_it_was(text):
    query = bind("SELECT ($x AS ?x1) WHERE {}", x=rdflib.Literal(text, lang="en"))
    for location in (ox.Store(), rdflib.Graph()):
        assert open_store(location).select(query).rows == [(ox.Literal(text, language="en"),)]


def test_only_parameters_are_replaced():
    text = 'SELECT * { $a ?a "$a #", <urn:x#$a>, $b VALUES ?v { <urn:kgc:list> } } # $a\nLIMIT 5'
    assert parameters(text) == {"a", "b", "list", "limit"}
    bound = bind(text, a="urn:1", b=None, list=["urn:2", 1e-7, True], limit=3)
    assert bound == 'SELECT * { <urn:1> ?a "$a #", <urn:x#$a>, $b VALUES ?v { <urn:2> 0.0000001 true } } \nLIMIT 3'
    assert limit_of(bound) == 3
    assert limit_of("SELECT * { { SELECT * {} LIMIT 3 } }") is None


@pytest.mark.parametrize("terms", [{"graph": "urn:a> } ; DROP ALL #"}, {"graph": float("nan")}, {"grpah": "urn:a"}])
def test_bad_terms_are_refused(terms):
    with pytest.raises(InputError):
        query_text("store/drop", **terms)


def test_the_form_is_not_guessed_from_names():
    assert form("# SELECT\nPREFIX select: <urn:select> WITH <urn:selected> DELETE {} WHERE {}") == "WITH"
    assert form("prefix : <urn:a#> select*{}") == "SELECT"


@settings(derandomize=True)
@given(st.lists(st.text("a\n").map(str.encode)))
def test_chunks_are_cut_at_line_ends(chunks):
    blocks = list(whole_lines(chunks))
    assert b"".join(blocks) == b"".join(chunks)
    assert all(block.endswith(b"\n") for block in blocks[:-1])
