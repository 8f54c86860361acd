"""The audit finds what was planted, and changes no fact."""

from pathlib import Path

import jobs
from jobs import WORLD

from kgc_store import audit_store, load_files
from kgc_store.publish.names import local_name

PLANTED = {
    (WORLD + "country/" + country, WORLD + predicate, WORLD + value)
    for country, predicate, value in [
        ("Peru", "borders", "country/Chad"),
        ("Austria", "onContinent", "continent/Oceania"),
        ("Kenya", "borders", "country/Poland"),
        ("Germany", "inRegion", "region/Western_Africa"),
    ]
}


def test_planted_mistakes_come_first_and_only_the_audit_graph_is_written(kgc, countries):
    jobs.assert_facts(countries, PLANTED)
    before = jobs.quads(countries, own=False)
    found = kgc("audit", countries, "--limit", "60", "--write", "--json").json
    listed = [(fact["subject"], fact["predicate"], fact["object"]) for fact in found["facts"]]
    assert (len(listed), found["audited"] > 1500) == (60, True)
    assert set(listed) >= PLANTED
    assert {axiom["axiom"]["property"] for axiom in found["axioms"]} == set()
    assert jobs.quads(countries, own=False) == before
    written = kgc("query", countries, "doubts", "--json").json["results"]["bindings"]
    assert [tuple(row[end]["value"] for end in ("subject", "predicate", "object")) for row in written] == listed
    assert "urn:kgc:audit" in kgc("clean", countries).out


def test_an_axiom_is_doubted_where_stated_classes_contradict_it(kgc):
    works = " ".join(f":w{n} a :Song ; :by :b{n} ; :sungBy :p{n} . :b{n} a :Band . :p{n} a :Person ." for n in range(5))
    Path("data.ttl").write_text(
        f"""@prefix : <http://example.org/> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
        @prefix owl: <http://www.w3.org/2002/07/owl#> .
        :Song rdfs:subClassOf :Work . :Singer rdfs:subClassOf :Person . :Place owl:disjointWith :Work .
        :by rdfs:subPropertyOf :creator . :creator rdfs:range :Person ; rdfs:domain :Work .
        :sungBy rdfs:range :Singer ; rdfs:domain [ owl:unionOf ( :Song :Aria ) ] .
        {works} :w0 :by :p0, :untyped . :England a :Place ; :by :p1 .""",
        encoding="utf-8",
    )
    load_files("store", ["data.ttl"])
    findings = audit_store("store")
    assert "too few" in findings.no_facts
    found = [(*map(local_name, each.axiom[:2]), *each[1:4], local_name(each.usual_class)) for each in findings.axioms]
    assert found == [("creator", "range", 7, 5, 0, "Band"), ("creator", "domain", 6, 1, 1, "Place")]
    assert "5 of 7 typed entities are something else, most often :Band" in kgc("audit", "store").out
