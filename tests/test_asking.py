"""Questions to the model, and the facts behind its rules."""

import jobs
import pytest
from curating import FAUST, OTHELLO, RULE, SOURCE, E, iri_of, load_facts, publish, triple
from jobs import WORLD
from rdflib import OWL, RDF, RDFS, URIRef

from kgc_store import Advisor, Job, accept, open_store, reject, run_query, saved_model, sync_store
from kgc_store.errors import InputError
from kgc_store.publish import lookup
from kgc_store.publish.described import CitedRule, read_predictions, read_rules
from kgc_store.publish.grounds import grounds
from kgc_store.publish.names import Names
from kgc_store.publish.output import PREDICTIONS

PERU, BORDERS, SPEAKS = WORLD + "country/Peru", WORLD + "borders", WORLD + "speaks"
COLOMBIA, SPANISH = WORLD + "country/Colombia", WORLD + "language/Spanish"


def answers(kgc, job, *words):
    found = kgc("predict", job.store, *words, "--json").json["predictions"]
    return [(each["subject"], each["predicate"], each["object"]) for each in found]


def test_predict_fills_either_end_or_all_slots(kgc, completed):
    assert answers(kgc, completed, "Peru", "borders")[0] == (PERU, BORDERS, COLOMBIA)
    assert (PERU, SPEAKS, SPANISH) in answers(kgc, completed, "?", ":speaks", f"<{SPANISH}>", "--limit", "20")
    about = answers(kgc, completed, "country:Peru", "--limit", "4")
    assert {(PERU, BORDERS, COLOMBIA), (PERU, SPEAKS, SPANISH)} <= set(about)
    languages = answers(kgc, completed, "peru", "--class", "Language")
    assert languages[0] == (PERU, SPEAKS, SPANISH)
    assert all("/language/" in o for _, _, o in languages)
    assert "Colombia" in kgc("predict", completed.store, "Peru", "borders", "_").out


def test_a_judged_triple_is_not_offered(completed):
    best = Advisor(completed).predict(URIRef(PERU), URIRef(BORDERS), limit=3)
    reject(completed, best[:1])
    assert [each.triple for each in Advisor(completed).predict(PERU, BORDERS, limit=2)] == [
        each.triple for each in best[1:]
    ]


def test_the_mirror_of_a_rejected_triple_is_not_offered(kgc, countries):
    jobs.update(
        countries,
        f"""INSERT DATA {{ :borders a <{OWL.SymmetricProperty}> . :spokenIn <{OWL.inverseOf}> :speaks .
            <{SPANISH}> :spokenIn <{WORLD}country/Chile> }}""",
    )
    job = jobs.quick_job(countries, limit=1)
    sync_store(job)
    pairs = [frozenset((s, o)) for s, p, o in answers(kgc, job, PERU, "--limit", "500") if p == BORDERS]
    assert len(pairs) == len(set(pairs)) > 0
    for predicate, mirror in ((BORDERS, BORDERS), (SPEAKS, WORLD + "spokenIn")):
        best, *others = answers(kgc, job, PERU, predicate, "--limit", "3")
        reject(job, [(best[2], mirror, PERU)])
        assert answers(kgc, job, PERU, predicate, "--limit", "2") == others


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["predict", "Preu"], "did you mean country:Peru"),
        (["predict", "country:Preu", "borders"], "did you mean country:Peru"),
        (["predict", "https://example.com/Peru"], "did you mean country:Peru"),
        (["predict", "Peru", "oficial language"], "did you mean :officialLanguage"),
        (["predict", "Peru", "--class", "Langage"], "did you mean :Language"),
        (["predict", '"} #'], "no entity is called"),
        (["predict", "Twin"], "is ambiguous; write country:Chile (Chile) or country:Peru (Peru)"),
        (["predict", "Peru", "borders", "Chile"], "kgc explain"),
        (["predict", "_", "borders"], "name a subject or an object;"),
        (["explain", "Peru"], "a subject, a predicate and an object"),
        (["explain", "Peru", "borders", "Chile", "--state", "elsewhere"], "no saved model"),
    ],
)
def test_an_unclear_term_gets_suggestions(kgc, completed, words, message):
    twins = " ".join(f'<{WORLD}country/{name}> <{RDFS.label}> "Twin"@fr .' for name in ("Peru", "Chile"))
    jobs.update(completed.store, f"INSERT DATA {{ {twins} }}")
    assert message in kgc(words[0], completed.store, *words[1:]).error


@pytest.mark.parametrize(("text", "name"), [("Hamlet", "Hamlet"), ("the moor of venice", "Othello")])
def test_a_local_name_or_a_usual_spelling_needs_no_scan_of_the_store(any_store, monkeypatch, text, name):
    load_facts(any_store)
    known = {E + each for each in ("Hamlet", "Othello", "Faust")}
    monkeypatch.setattr(lookup, "_labels_like", lambda _: pytest.fail("the store was scanned"))
    assert lookup.find_term(any_store, Names(), text, known, "entity") == E + name


def test_explain_gives_the_score_its_penalties_and_their_axioms(kgc, completed):
    found = kgc("explain", completed.store, "Peru", "speaks", "Colombia", "--json").json
    model = saved_model(completed)
    assert (found["status"], found["confidence"], found["domain"]["penalty"]) == ("ruled out", None, 0)
    assert found["range"]["penalty"] == pytest.approx(model.schema_weights[URIRef(SPEAKS)][1])
    assert found["f"] - found["range"]["penalty"] == pytest.approx(model.score(PERU, SPEAKS, COLOMBIA))
    assert found["range"]["axioms"] == [
        {"property": SPEAKS, "predicate": str(RDFS.range), "classes": [WORLD + "Language"]}
    ]
    assert (
        "outside the range: :speaks rdfs:range :Language" in kgc("explain", completed.store, PERU, SPEAKS, COLOMBIA).out
    )
    assert "The store states this." in kgc("explain", completed.store, "Peru", "borders", "Chile").out
    assert "Peru · rdf:type · Language" in kgc("explain", completed.store, "Peru", "a", "Language").out


def test_every_published_rule_rests_on_facts_that_exist(kgc, completed):
    facts = set(jobs.select(completed.store, f"SELECT ?s ?p ?o {{ GRAPH <{jobs.FACTS}> {{ ?s ?p ?o }} }}"))
    with open_store(completed.store) as store:
        records = read_predictions(store, PREDICTIONS)
        cited = [
            (record, rule)
            for record in records.values()
            for rule in read_rules(store, PREDICTIONS, record.rules).values()
        ]
        assert {len(rule.steps) for _, rule in cited} == {1, 2, 3}
        for record, rule in cited:
            paths = grounds(store, rule, record.triple)
            assert paths, rule
            assert {fact for path in paths for fact in path} <= facts
    prediction = next(key for key, record in records.items() if record.triple == (PERU, BORDERS, COLOMBIA))
    shown = kgc("explain", completed.store, prediction).out
    assert "Colombia · borders · Peru" in shown
    assert f"Confidence {records[prediction].confidence:.3f}" in shown


def test_grounds_are_facts_and_never_guesses(any_store):
    load_facts(any_store)
    publish(any_store)
    [rule] = read_rules(
        any_store, PREDICTIONS, read_predictions(any_store, PREDICTIONS)[iri_of(OTHELLO)].rules
    ).values()
    assert (rule.steps, rule.support) == (RULE.steps, 41)
    path = tuple(map(triple, ("Othello by Shakespeare", "Hamlet by Shakespeare", "Hamlet genre Tragedy")))
    assert grounds(any_store, rule, triple(OTHELLO)) == [path]
    assert grounds(any_store, rule, triple("Hamlet genre Tragedy")) == []  # only the asserted guess leads there

    constant = CitedRule("", ((E + "genre", False),), 1, 1, "object", E + "Tragedy")
    assert grounds(any_store, constant, triple("Gœthe wrote Faust")) == []
    accept(any_store, iri_of(FAUST))
    assert grounds(any_store, constant, triple("Gœthe wrote Faust")) == [(triple(FAUST),)]

    typing = ((E + "Faust", str(RDF.type), E + "Play"), (E + "Play", str(RDFS.subClassOf), E + "Work"))
    any_store.add(SOURCE, "".join(f"<{s}> <{p}> <{o}> .\n" for s, p, o in typing).encode())
    assert grounds(any_store, CitedRule("", ((str(RDF.type), False),), 1, 1, "subject", E + "Work"), triple(FAUST)) == [
        typing
    ]


def test_the_sparql_functions_agree_with_the_model(completed):
    model = saved_model(completed)
    rows = run_query(
        completed,
        """SELECT ?o (kgc:score(country:Peru, :borders, ?o) AS ?f) (<urn:kgc:similarity>(country:Peru, ?o) AS ?cosine)
        { VALUES ?o { country:Colombia country:Chad :unknown "text" } }""",
    ).rows
    for o, f, cosine in rows[:2]:
        assert float(f.value) == pytest.approx(model.score(PERU, BORDERS, o.value), abs=1e-5)
        assert float(cosine.value) == pytest.approx(model.similarity(PERU, o.value), abs=1e-5)
    assert [row[1:] for row in rows[2:]] == [(None, None)] * 2
    assert run_query(completed, "PREFIX k: <urn:kgc:> ASK { FILTER (k:similarity(country:Peru, country:Peru) > 0.99) }")


def test_the_functions_say_that_they_need_an_embedded_store(completed, oxigraph_url):
    with pytest.raises(InputError, match="only in an embedded store"):
        run_query(Job(oxigraph_url, running=completed.running), "SELECT (kgc:similarity(?a, ?b) AS ?c) {}")
