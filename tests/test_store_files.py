"""RDF files as people save them."""

import bz2
import codecs
import gzip
import io
import json
import lzma
import sys

import pyoxigraph as ox
import pytest
from proxy import Reply, proxy
from triples import DATA, EX, MORE, content, spelled

from kgc_store.errors import InputError
from kgc_store.store import load_files, open_store, read_file_links, read_links, streams

LINK = (EX + "Zoë", EX + "knows", EX + "日本")
TURTLE = f'@prefix : <{EX}> .\n:Zoë :knows :日本 ;\n  :note "one\\ntwo" .\n'
NTRIPLES = f'<{LINK[0]}> <{LINK[1]}> <{LINK[2]}> .\n<{LINK[0]}> <{EX}note> "one\\ntwo" .\n'
XML = f"""<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE rdf:RDF [ <!ENTITY ex '{EX}'> ]>
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="{EX}">
  <rdf:Description rdf:about="&ex;Zoë"><knows rdf:resource="&ex;&#x65e5;&#x672c;"/>
    <note>one
two</note>
  </rdf:Description>
</rdf:RDF>
"""
JSON_LD = json.dumps({"@id": LINK[0], LINK[1]: {"@id": LINK[2]}, EX + "note": "one\ntwo"}, indent=1)
SAMPLES = [
    *((suffix, TURTLE) for suffix in ("ttl", "trig", "n3", "owl")),
    *((suffix, NTRIPLES) for suffix in ("nt", "nq")),
    *((suffix, XML) for suffix in ("rdf", "owl")),
    ("jsonld", JSON_LD),
]
SAVED = {
    "": bytes,
    ".gz": gzip.compress,
    ".BZ2": bz2.compress,
    ".xz": lambda data: lzma.compress(codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n"), preset=0),
}


def loaded(*paths, **options):
    store = ox.Store()
    load_files(store, paths, **options)
    return {(q.subject.value, q.predicate.value, q.object.value) for q in store if "kgc" not in str(q.graph_name)}


def written(folder, name, data):
    (path := folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return path


@pytest.mark.parametrize(("suffix", "text"), SAMPLES, ids=[suffix for suffix, _ in SAMPLES])
def test_every_syntax_however_it_is_saved(tmp_path, monkeypatch, suffix, text):
    expected = {LINK, (LINK[0], EX + "note", "one\ntwo")}
    for ending, save in SAVED.items():
        path = written(tmp_path, f"données v1.2.{suffix.upper() if ending else suffix}{ending}", save(text.encode()))
        assert loaded(path) == expected
        links = read_file_links([path])
        assert (spelled(links), links.literals) == ({LINK}, 1)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
        assert loaded("-") == expected
        assert loaded(written(tmp_path, f"empty.{suffix}{ending}", save(b""))) == set()


@pytest.mark.parametrize("encoding", ["ISO-8859-1", "UTF-16"])
def test_xml_is_read_in_the_encoding_it_declares(tmp_path, encoding):
    assert LINK in loaded(written(tmp_path, "a.rdf", XML.replace("UTF-8", encoding).encode(encoding)))


def test_line_ends_inside_literals_are_kept(tmp_path):
    path = written(tmp_path, "a.ttl", f'<{EX}a> <{EX}p> """one\r\ntwo\n_:x three""" .\r\n')
    assert loaded(path) == {(EX + "a", EX + "p", "one\r\ntwo\n_:x three")}


def test_relative_iris_resolve_against_the_file_or_a_base(tmp_path):
    path = written(tmp_path, "a b.ttl", "<ann> <#knows> <../bob> .")
    assert loaded(path) == {((tmp_path / "ann").as_uri(), path.as_uri() + "#knows", (tmp_path.parent / "bob").as_uri())}
    assert loaded(path, base=EX + "a/") == {(EX + "a/ann", EX + "a/#knows", EX + "bob")}


def test_loading_again_adds_nothing_and_files_share_no_blank_node(tmp_path):
    one, two = (written(tmp_path, f"{name}.ttl", f"_:b <{EX}{name}> [ <{EX}p> ( 1 ) ] .") for name in ("one", "two"))
    for _ in range(2):
        load_files(tmp_path / "store", [one, two])
    links = read_links(open_store(tmp_path / "store"))
    assert (len(links.triples), links.blank().sum()) == (6, 6)


def test_named_graphs_are_kept_and_a_folder_gives_its_files(tmp_path):
    written(tmp_path, "a.trig", f"@prefix : <{EX}> . :a :p :b . <{MORE}> {{ :c :p :d }}")
    written(tmp_path, "LICENSE.md", "no RDF")
    with open_store(ox.Store()) as store:
        assert load_files(store, [tmp_path], graph=DATA) == 2
        assert content(store, DATA) == {(EX + "a", EX + "p", EX + "b")}
        assert content(store, MORE) == {(EX + "c", EX + "p", EX + "d")}
    assert len(read_file_links([tmp_path]).triples) == 2


def test_a_prefixed_name_is_not_taken_for_the_iri_of_a_graph(tmp_path):
    with pytest.raises(InputError, match="in full"):
        loaded(written(tmp_path, "a.ttl", f"@prefix ex: <{EX}> . ex:a ex:p ex:b ."), graph="ex:data")


def test_what_an_n3_formula_quotes_is_not_asserted(tmp_path):
    path = written(tmp_path, "a.n3", f"@prefix : <{EX}> . :ann :believes {{ :earth :is :flat }} .")
    assert [predicate for _, predicate, _ in loaded(path)] == [EX + "believes"]


BOMB = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.ttl", TURTLE + "\n:a :b .\n", r"a\.ttl, line 5"),
        ("a.nt", NTRIPLES + "<a b> <c> <d> .\n", r"a\.nt, line 3"),
        ("a.nt", NTRIPLES.replace("日本", "x").encode("latin-1"), r"line 1.*UTF-8"),
        ("a.ttl", TURTLE.encode("utf-16"), "UTF-16; save it as UTF-8"),
        ("a.rdf", XML[:-11], r"a\.rdf, line 8"),
        ("a.rdf", XML.replace("&ex;&#x65e5;", "http://a b"), r"a\.rdf, line 4"),
        ("a.rdf", XML.replace("]>", f'<!ENTITY e0 "ha">{BOMB} ]>'), "expands past"),
        ("a.rdf", XML.replace("]>", '<!ENTITY x SYSTEM "other.xml"> ]>'), "is external"),
        ("a.rdf", XML.replace(f"[ <!ENTITY ex '{EX}'> ]", 'SYSTEM "ex.dtd"'), "line 2: its DTD is external"),
        ("a.jsonld", JSON_LD.replace('"@id"', "@id", 1), r"a\.jsonld, line 2"),
        ("a.jsonld", JSON_LD.replace("knows", "knows well"), "malformed IRI .*knows well"),
        ("a.jsonld", json.dumps([{"@id": EX + key, "@type": EX + "T"} for key in ("a", "b c")]), "malformed IRI .*b c"),
        ("a.json", '{"name": "no linked data"}', "no triples"),
        ("a.nt.gz", gzip.compress(NTRIPLES.encode() * 200)[:-20], "cut off"),
        ("a.csv", "a,b", "--format"),
        ("a.ttl", None, "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_bad_file_is_named_and_changes_nothing(tmp_path, name, data, message):
    good = written(tmp_path, "good.ttl", TURTLE)
    bad = tmp_path / name if data is None else written(tmp_path, name, data)
    store = ox.Store()
    for location in (store, tmp_path / "store"):
        with pytest.raises(InputError, match=message):
            load_files(location, [good, bad])
    assert len(store) == 0
    assert not (tmp_path / "store").exists()


def test_a_remote_context_is_not_fetched(tmp_path):
    with proxy("http://unused/context", lambda call: Reply(200, b'{"@context": {}}')) as server:
        path = written(tmp_path, "a.jsonld", json.dumps({"@context": server.url, "@id": EX + "a"}))
        with pytest.raises(InputError, match="remote @context"):
            loaded(path)
    assert server.calls == []


def test_a_compression_bomb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "FREE_EXPANSION", 1000)
    with pytest.raises(InputError, match="expands more than"):
        loaded(written(tmp_path, "a.nt.bz2", bz2.compress(NTRIPLES.encode() * 5000)))


def test_virtuoso_needs_a_graph_named(virtuoso_url, tmp_path):
    with pytest.raises(InputError, match="--graph"):
        load_files(virtuoso_url, [written(tmp_path, "a.ttl", TURTLE)])
