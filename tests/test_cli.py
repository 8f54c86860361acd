"""The command line: errors, help, queries and evaluation."""

import csv
import io
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest
from jobs import COUNTRIES, FACTS, QUICK, WORLD, predicted, quads, update

from kgc_store import __version__, load_files
from kgc_store.cli import COMMANDS
from kgc_store.errors import InputError
from kgc_store.publish.names import Names

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_and_is_documented(kgc, name):
    assert f"Usage: kgc {name}" in kgc("help", name).out
    assert f"`kgc {name}" in (DOCS / "commands.md").read_text(encoding="utf-8")


def test_version(kgc):
    assert kgc("--version") == (0, f"kgc-store {__version__}\n", "")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["snyc"], "Did you mean 'sync'"),
        (["sync"], "no store is named"),
        (["sync", "nowhere"], "no store at nowhere"),
        (["sync", "nowhere", "--state", "a/b"], "no store at nowhere"),
        (["sync", "countries", "--dimm", "3"], "--dim"),
        (["sync", "countries", "--dim", "x"], "--dim"),
        (["sync", "countries", "--model", "TransE"], "did you mean transe"),
        (["sync", "countries", "--min-confidence", "nan"], "between 0 and 1"),
        (["sync", "countries", "--predicate", ":bordres"], "did you mean :borders"),
        (["sync", "countries", "--skip-predicate", "urn:x:y"], "no predicate"),
        (["sync", "countries", "--graph", "urn:x:y"], "missing or empty"),
        (["sync", "countries", "--output-graph", "predictions"], "a full IRI"),
        (["sync", "countries", "--output-graph", "urn:kgc:accepted"], "urn:kgc:predictions"),
        (["sync", "countries", "--output-graph", FACTS], "did not write"),
        (["sync", "countries", "--output-file", "out.csv"], "RDF file"),
        (["sync", "countries", "--output-file", "out.ttl", "--deductions"], ".trig"),
        (["sync", "countries", "--no-rerank", "--assert-above", "0.9"], "needs a confidence"),
        (["sync", "countries", "--state", "countries/state"], "inside the store"),
        (["sync", "countries", "--weights-file", "none.ttl"], "cannot read none.ttl"),
        (["sync", "--config", "none.toml"], "cannot read none.toml"),
        (["rollback", "countries"], "no earlier run"),
        (["init", "nowhere"], "no store at nowhere"),
        (["evaluate"], "--train"),
        (["evaluate", "--train", "none.ttl", "--test", "none.ttl"], "none.ttl"),
        (["query", "countries"], "a store and a query"),
        (["query", "countries", "bets"], "did you mean best"),
        (["query", "countries", "SELECT * { ?s ?p }"], "syntax error"),
        (["query", "countries", "DROP ALL"], "not a SPARQL query"),
        (["query", "countries", "ASK { ?s no:where ?o }"], "unknown prefix"),
        (["query", "best", "countries"], "give the store first"),
        (["query", "countries", "best", "--format", "xml"], "'--format': 'xml' is not one of"),
        (["accept", "countries", "Peru", "borders", "Chile"], "put --triple before"),
        (["accept", "countries", "--above", "0.9", "--below", "0.5"], "swap the limits"),
        (["export", "countries", "--seed", "1"], "--sample"),
        (["init", "countries", "--file", ".", "--force"], "is a folder"),
        (["query", "countries", "best", "--set", "x"], "NAME=VALUE"),
        (["query", "countries", "best", "--set", "x=1"], "no parameter 'x'"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(kgc, countries, tmp_path, words, message):
    before = quads(countries)
    assert message in kgc(*words).error
    assert quads(countries) == before
    assert list(tmp_path.iterdir()) == [countries]
    assert not any(Path(os.environ["XDG_STATE_HOME"]).iterdir())


def test_a_graph_without_facts_says_so(kgc, tmp_path):
    (tmp_path / "labels.ttl").write_text('<urn:a> <urn:name> "a" .')
    load_files(tmp_path / "store", [tmp_path / "labels.ttl"])
    result = kgc("sync", "store", "--json")
    assert "nothing to learn" in result.error
    assert result.json == {"status": "error", "error": result.error.removeprefix("kgc: ")}
    assert not any(Path(os.environ["XDG_STATE_HOME"]).iterdir())


def test_a_terminal_gets_a_bar_and_a_pipe_gets_lines(kgc, tmp_path):
    assert re.search(r"(?m)^\[ +[\d.]+ s\] loading", kgc("load", "piped", COUNTRIES).err)
    ours, theirs = pty.openpty()
    words = [sys.executable, "-m", "kgc_store", "load", "shown", COUNTRIES]
    subprocess.run(words, stderr=theirs, stdout=subprocess.DEVNULL, check=True, env=os.environ | {"TERM": "xterm"})
    shown = os.read(ours, 1 << 16).decode(errors="replace")
    os.close(ours), os.close(theirs)
    assert "\x1b[" in shown
    assert " s] " not in shown


def test_sync_ends_with_readable_predictions_and_a_command_that_works(kgc, countries):
    out = kgc("sync", "countries", *QUICK, "--limit", "5", "--predicate", "borders").out
    assert len(re.findall(r"(?m)^\w.* {2}borders {2}", out)) == 5
    assert WORLD not in out
    rows = kgc(*out.splitlines()[-1].split()[2:], "--json").json["results"]["bindings"]
    assert [tuple(row[name]["value"] for name in ("subject", "predicate", "object")) for row in rows] == list(
        predicted(countries)
    )


def test_a_query_by_text_file_or_input_with_the_stores_prefixes(kgc, countries, monkeypatch):
    text = "SELECT ?continent { GRAPH ?g { ?continent a :Continent } } ORDER BY ?continent LIMIT 2"
    Path("my query.rq").write_text(text, encoding="utf-8-sig")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    for query in (text, "my query.rq", "-"):
        assert kgc("query", countries, query).out == "continent\nAfrica\nAmericas\n"
    assert (
        kgc("query", countries, text, "--limit", "1", "--format", "csv").out == f"continent\n{WORLD}continent/Africa\n"
    )
    assert kgc("query", countries, "ASK { GRAPH ?g { ?s a :Continent } }", "--json").json["boolean"] is True
    assert kgc("query", countries, "CONSTRUCT { :a :b 1 } {}").out.split()[3:] == [":a", ":b", "1"]
    monkeypatch.setenv("KGC_STORE", str(countries))
    named = kgc("query", "SELECT ?x { GRAPH ?g { ?x $by $name } }", "--set", "by=rdfs:label", "--set", "name=Country")
    assert named.out == "x\nCountry\n"


def test_odd_text_stays_text(kgc, countries):
    update(countries, r'INSERT DATA { :odd <http://www.w3.org/2000/01/rdf-schema#label> "=[red]\u001b[2J{0}\n" }')
    text = "SELECT ?s ?label ?n { ?s rdfs:label ?label BIND (-1.5 AS ?n) }"
    assert kgc("query", countries, text).out.splitlines()[1].split() == [r"=[red]\x1b[2J{0}\n"] * 2 + ["-1.500"]
    rows = list(csv.reader(io.StringIO(kgc("query", countries, text, "--format", "csv").out)))
    assert rows[1] == [WORLD + "odd", "'=[red]\x1b[2J{0}\n", "-1.5"]


@pytest.mark.parametrize("name", ["ex:genre", "<http://example.org/genre>", "http://example.org/genre", " genre "])
def test_spellings_of_a_predicate(name):
    known = {"http://example.org/genre", "http://example.org/author"}
    assert Names({"ex": "http://example.org/"}).resolve(name, known, "predicate") == "http://example.org/genre"


@pytest.mark.parametrize("name", ["genre", "other:genre"])
def test_a_doubtful_predicate_is_not_guessed(name):
    with pytest.raises(InputError, match="did you mean urn:a:genre or urn:b:genre"):
        Names().resolve(name, {"urn:a:genre", "urn:b:genre"}, "predicate")


def test_evaluate_on_files_and_on_a_store(kgc, countries):
    missing = COUNTRIES.with_name("countries-missing.ttl")
    result = kgc("evaluate", "--train", COUNTRIES, "--test", missing, *QUICK, "--json").json
    assert set(result["f_s"]["filtered"]) >= {"mean_rank", "mrr", "hits_at_1", "hits_at_3", "hits_at_10"}
    assert result["f_s"]["filtered"]["mean_rank"] < result["f"]["raw"]["mean_rank"]
    before = quads(countries)
    out = kgc("evaluate", countries, *QUICK).out
    assert re.search(r"(?m)^f_S +[\d.]+ +0\.\d{3}", out)
    assert re.search(r"(?m)^official language +\d", out)
    assert quads(countries) == before
