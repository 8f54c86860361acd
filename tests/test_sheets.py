"""Exports, and verdicts that come back from a spreadsheet."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
import rdflib
from curating import CONFIDENCES, FAUST, GOETHE, ODD, ODD_LABEL, OTHELLO, E, iri_of, load_facts, publish, triple
from hypothesis import given, settings
from hypothesis import strategies as st

from kgc_store import open_store, saved_model
from kgc_store.publish.reviews import read_reviews
from kgc_store.publish.sheets import spreadsheet_text


@pytest.fixture
def sheet(kgc):
    """The rows of an export, header first, with Othello accepted and Goethe rejected."""
    with open_store("store", create=True) as store:
        load_facts(store)
        publish(store)
    assert kgc("export", "store", "--to", "sheet.csv").code == 0
    rows = list(csv.reader(io.StringIO(Path("sheet.csv").read_text(encoding="utf-8-sig"))))
    rows[1][0], rows[3][0] = "accept", "reject"
    return rows


def saved(rows, encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode(encoding, "replace")


def imported(kgc, content):
    Path("back.csv").write_bytes(content)
    return kgc("review", "store", "--from", "back.csv")


def verdicts():
    with open_store("store") as store:
        return {review.triple: review.verdict for review in read_reviews(store).values()}


def test_the_sheet_has_labels_numbers_and_rules_and_no_formula(sheet):
    rows = [dict(zip(sheet[0], row, strict=True)) for row in sheet[1:]]
    assert [row["prediction"] for row in rows] == list(map(iri_of, CONFIDENCES))
    assert (rows[0]["subject_label"], rows[0]["confidence"], rows[2]["score"]) == ("The Moor of Venice", "0.95", "-3.0")
    assert rows[0]["rule"].startswith("?x genre ?y if")
    assert rows[3]["subject_label"] == "'" + ODD_LABEL.replace(";", ";'")


@settings(derandomize=True, database=None)
@given(st.text('=+-@;,\t\r\n" a', max_size=8))
def test_no_cell_starts_a_formula_whichever_separator_the_spreadsheet_assumes(text):
    content = saved([["x", spreadsheet_text(text), "y"]]).decode()
    for separator in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(content, newline=""), delimiter=separator) for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))]


SAVINGS = {
    "as exported": saved,
    "semicolons and a byte-order mark": lambda rows: saved(rows, "utf-8-sig", delimiter=";"),
    "tabs": lambda rows: saved(rows, delimiter="\t", lineterminator="\n"),
    "old Mac line ends": lambda rows: saved(rows, lineterminator="\r"),
    "a Windows code page": lambda rows: saved(rows, "cp1252"),
    "a code page without the letter": lambda rows: saved(rows, "cp1251"),
    "other letter case": lambda rows: saved(
        [map(str.upper, rows[0]), *([row[0].title(), *row[1:]] for row in rows[1:])]
    ),
    "empty rows": lambda rows: saved([[], rows[0], [""] * 12, *rows[1:], [], [""] * 12]),
    "a title": lambda rows: b"sep=;\r\nVerdicts of May\r\n" + saved(rows, delimiter=";"),
    "spaces": lambda rows: saved([[f" {cell} " for cell in row] for row in rows]),
    "two columns, turned round": lambda rows: saved([[row[-2], row[0]] for row in rows]),
    "two sheets joined": lambda rows: saved(rows + rows),
}


@pytest.mark.parametrize("way", SAVINGS)
def test_a_sheet_is_read_however_it_was_saved(kgc, sheet, way):
    assert imported(kgc, SAVINGS[way](sheet)).code == 0
    assert verdicts() == {triple(OTHELLO): "accepted", triple(GOETHE): "rejected"}


def changed(rows, line, column, text):
    rows[line - 1][rows[0].index(column)] = text
    return saved(rows)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda rows: changed(rows, 5, "verdict", "maybe"), "line 5: 'maybe' is no verdict"),
        (lambda rows: changed(rows, 4, "prediction", ""), "line 4: '' is no prediction"),
        (lambda rows: changed(rows, 4, "prediction", "urn:kgc:prediction:" + "0" * 16), "line 4"),
        (lambda rows: changed(rows, 2, "object", E + "Comedy"), "line 2: the triple is not that of its prediction"),
        (lambda rows: saved([*rows, ["no", *rows[1][1:]]]), "line 6 contradicts line 2"),
        (lambda rows: saved(rows[1:]), "no header"),
        (lambda rows: saved(rows, "utf-16"), "UTF-8"),
        (lambda rows: saved(rows[:2]) + b',"open\n' + saved(rows[3:4], quoting=csv.QUOTE_NONE, escapechar="|"), "CSV"),
        (lambda rows: b"", "no header"),
    ],
)
def test_one_unclear_row_keeps_all_out(kgc, sheet, damage, message):
    assert message in imported(kgc, damage(sheet)).error
    assert verdicts() == {}


def test_a_sheet_outlives_the_run_it_came_from(kgc, sheet):
    with open_store("store") as store:
        publish(store, confidences={FAUST: 0.7})
    assert imported(kgc, saved(sheet)).code == 0
    assert verdicts() == {triple(OTHELLO): "accepted", triple(GOETHE): "rejected"}


def test_an_export_spares_a_file_with_verdicts_even_if_it_cannot_be_imported(kgc, sheet):
    whole = saved(sheet)
    misspelt = saved([sheet[0], ["acept", *sheet[1][1:]]])
    for data in (whole, misspelt, whole.replace(b"\n", b'\n"', 1), whole.decode("utf-8-sig").encode("utf-16")):
        Path("sheet.csv").write_bytes(data)
        for form in ("csv", "jsonl"):
            assert "holds verdicts" in kgc("export", "store", "--to", "sheet.csv", "--format", form).error
        assert Path("sheet.csv").read_bytes() == data
    assert [kgc("export", "store", "--to", "blank.csv").code for _ in range(2)] == [0, 0]


def test_a_sample_measures_the_precision_and_other_verdicts_do_not(kgc, sheet):
    assert "takes no filter" in kgc("export", "store", "--sample", "3", "--above", "0.5").error
    kgc("accept", "store", iri_of(ODD))
    header, *rows = csv.reader(io.StringIO(kgc("export", "store", "--sample", "9", "--seed", "1").out))
    assert {row[-2] for row in rows} == set(map(iri_of, (OTHELLO, FAUST, GOETHE)))
    judged = [[word, *row[1:]] for word, row in zip(("yes", "yes", "no"), rows, strict=True)]
    assert "Measured precision: 67% (95% interval 21% to 94%)" in imported(kgc, saved([header, *judged])).out


def test_json_lines_and_rdf_hold_the_chosen_predictions(kgc, sheet):
    lines = kgc("export", "store", "--format", "jsonl", "--predicate", "genre", "--limit", "2").out.splitlines()
    assert [(row["subject"], row["confidence"]) for row in map(json.loads, lines)] == [
        (E + "Othello", 0.95),
        (E + "Faust", 0.8),
    ]
    for name in ("out.ttl", "out.NT", "out.rdf", "out.jsonld"):
        assert kgc("export", "store", "--to", name, "--above", "0.6").code == 0
        graph = rdflib.Graph().parse(name, format=rdflib.util.guess_format(name))
        assert set(map(str, graph.subjects(rdflib.RDF.subject))) == set(map(iri_of, (OTHELLO, FAUST, GOETHE)))
    assert "use csv, jsonl" in kgc("export", "store", "--to", "out.xlsx").error


def test_embeddings_come_with_their_iris(kgc, completed):
    model = saved_model(completed)
    for name in ("v.npz", "v.csv", "v.jsonl"):
        assert kgc("export", completed.store, "--embeddings", "--to", name).code == 0
    with np.load("v.npz") as arrays:
        vectors = [dict(zip(arrays["iris"].tolist(), arrays["vectors"], strict=True))]
    lines = {name: Path(f"v.{name}").read_text(encoding="utf-8").splitlines() for name in ("csv", "jsonl")}
    vectors.append({iri: list(map(float, numbers)) for iri, *numbers in csv.reader(lines["csv"][1:])})
    vectors.append({row["iri"]: row["vector"] for row in map(json.loads, lines["jsonl"])})
    for found in vectors:
        assert list(found) == model.knowledge.terms.entities
        assert all(np.allclose(vector, model.vector(iri), atol=1e-6) for iri, vector in found.items())
