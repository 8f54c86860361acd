"""Every query of the library gives the right rows, on each server."""

from contextlib import closing
from pathlib import Path

import pytest
from curating import FAUST, GOETHE, ODD, OTHELLO, E, iri_of, load_facts, publish, triple

from kgc_store import Job, Reviewing, accept, open_store, reject, run_query
from kgc_store.graph import Axiom
from kgc_store.publish.findings import DoubtedAxiom, DoubtedFact, Findings, findings_graph
from kgc_store.publish.library import library, purpose, user_parameters
from kgc_store.publish.names import local_name
from kgc_store.publish.publication import now
from kgc_store.publish.staging import replace_graph


def plain(term):
    if term is None:
        return None
    if not hasattr(term, "datatype"):
        return local_name(term.value)
    return round(float(term.value), 6) if term.datatype.value.endswith(("decimal", "integer")) else term.value


@pytest.fixture(params=["folder", "oxigraph", "union", "virtuoso"])
def store(request, tmp_path):
    location = tmp_path / "store" if request.param == "folder" else request.getfixturevalue(f"{request.param}_url")
    with closing(open_store(location, create=True)) as store:
        load_facts(store)
        yield publish(store)


def test_each_query_gives_its_rows(store):
    asked = set()

    def rows(name, width=None, **values):
        asked.add(name)
        return [tuple(map(plain, row))[:width] for row in run_query(Job(store), name, values)]

    othello, faust = ("Othello", "genre", "Tragedy", 0.95), ("Faust", "genre", "Tragedy", 0.8)
    goethe, odd = ("Gœthe", "read", "Shakespeare", 0.6), ("Odd", "genre", "Comedy", 0.4)
    assert rows("best", 4) == [othello, faust, goethe, odd]
    assert rows("best", limit="1") == [(*othello, 0.5, local_name(iri_of(OTHELLO)))]
    assert rows("entity", 4, entity=E + "Tragedy") == [othello, faust]
    assert rows("entity", 4, entity="the moor of venice") == [othello]
    assert rows("entity", 4, entity="Gœthe, J. W.") == [goethe]
    assert rows("predicate", 3, predicate=E + "read") == [("Gœthe", "Shakespeare", 0.6)]
    assert rows("counts") == [("genre", 3, 1, 1, 0, 1), ("read", 1, 0, 0, 1, 0)]
    rule = "?x genre ?y if ?x by ?a and ?b by ?a and ?b genre ?y"
    assert rows("evidence", prediction=iri_of(OTHELLO)) == [(*othello, "Conforms", rule, 41, 0.82)]
    assert rows("evidence", prediction=iri_of(ODD)) == [(*odd, "OutsideDomain", None, None, None)]
    assert rows("evidence", 4) == [othello, faust, goethe, odd]
    hamlet = ("Hamlet", "genre", "Tragedy", 1, "fact")
    assert rows("completed", predicate=E + "genre") == [hamlet, (*othello, "prediction")]
    assert rows("completed", subject=E + "Faust", threshold="0.8") == [
        ("Faust", "by", "Gœthe", 1, "fact"),
        (*faust, "prediction"),
    ]
    assert rows("weights") == [("genre", 0.5, 2.75)]
    assert [row[1:] for row in rows("runs")] == [("published", 4, 4, 3, 1, 0, None)]
    assert rows("new", 4) == [othello, goethe, odd]
    assert rows("gone") == [("Withdrawn", "Hamlet", "genre", "Comedy", 0.55)]

    accept(store, iri_of(FAUST), Reviewing(reviewer="editor"))
    reject(store, iri_of(GOETHE), Reviewing(reviewer="editor"))
    assert [row[1:] for row in rows("reviews", 7)] == [("editor", "Rejected", *goethe), ("editor", "Accepted", *faust)]
    assert rows("completed", object=E + "Tragedy", threshold="0.99") == [(*faust[:3], 1, "fact"), hamlet]

    doubts = [DoubtedFact(triple("Hamlet genre Tragedy"), -2.5), DoubtedFact(triple("Faust by Gœthe"), -1.0)]
    axiom = DoubtedAxiom(Axiom(E + "by", E + "range", (E + "Poet",)), 2, 1, 0, None, ())
    replace_graph(store, "urn:kgc:audit", findings_graph(Findings(now(), 4, doubts, [axiom]), "urn:kgc:audit"))
    assert rows("doubts") == [("Hamlet", "genre", "Tragedy", -2.5), ("Faust", "by", "Gœthe", -1)]
    assert asked == set(library())


def test_each_file_runs_as_it_is_when_pasted_into_a_console(store):
    empty = {name for name, text in library().items() if not store.select(text).rows}
    assert empty == {"reviews", "doubts"}


def test_the_list_shows_each_purpose_and_each_parameter_is_described(kgc):
    listed = kgc("query", "--list").out
    for name, text in library().items():
        assert name in listed
        assert purpose(text) in listed
        comments = " ".join(line for line in text.splitlines() if line.startswith("#"))
        assert [each for each in user_parameters(text) if each != "limit" and f"${each}" not in comments] == []


def test_each_query_is_documented():
    text = (Path(__file__).parents[1] / "docs" / "queries.md").read_text(encoding="utf-8")
    assert [name for name in library() if f"| `{name}` |" not in text] == []
