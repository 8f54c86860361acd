"""`kgc serve` over HTTP: the endpoint, its limits, who is let in, and a sync beside it."""

import base64
import threading
from urllib.parse import urlencode
from xml.etree import ElementTree

import jobs
import pytest
from curating import FAUST, GOETHE, ODD, OTHELLO, SOURCE, E, content, iri_of, load_facts, publish, serving, triple
from SPARQLWrapper import JSON, SPARQLWrapper

from kgc_store import open_store, reject, saved_model
from kgc_store.errors import InputError
from kgc_store.publish.reviews import read_reviews
from kgc_store.web.answering import check_query

TOKEN = "0123456789abcdef-test"
GENRES = f"SELECT ?s ?o {{ GRAPH <{SOURCE}> {{ ?s <{E}genre> ?o }} }}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("served") / "store"
    with open_store(path, create=True) as store:
        load_facts(store)
        publish(store)
    return path


@pytest.fixture(scope="module")
def server(folder):
    with serving(folder, "--query-timeout", "1.5", "--max-rows", "50", "--state", folder.with_name("state")) as running:
        yield running


def listed(server, **wanted):
    return [row["prediction"] for row in server.json(f"/api/predictions?{urlencode(wanted)}")["rows"]]


def verdict(name, decided):
    return {"prediction": iri_of(name), "verdict": decided, "sampled": False}


def test_the_endpoint_speaks_the_protocol(server):
    client = SPARQLWrapper(server.url + "/sparql", returnFormat=JSON)
    client.setQuery(GENRES)
    for method in ("GET", "POST"):
        client.setMethod(method)
        assert client.queryAndConvert()["results"]["bindings"][0]["s"] == {"type": "uri", "value": E + "Hamlet"}
    assert server.sparql(GENRES, accept="text/html, text/csv;q=0.9, */*;q=0.1") == (
        200,
        f"s,o\r\n{E}Hamlet,{E}Tragedy\r\n",
    )
    xml = server.sparql('SELECT ?a ?b { BIND ("x\\t\\"é\\n"@fr AS ?b) }', accept="application/sparql-results+xml")[1]
    # Oxigraph's own reader trims a literal's white space.
    [binding] = ElementTree.fromstring(xml).iterfind(".//{*}binding")
    assert (binding.get("name"), binding[0].text, *binding[0].attrib.values()) == ("b", 'x\t"é\n', "fr")
    built = server.sparql(GENRES.replace("SELECT ?s ?o", "CONSTRUCT { ?s a ?o } WHERE"), accept="application/n-triples")
    assert built == (200, f"<{E}Hamlet> <http://www.w3.org/1999/02/22-rdf-syntax-ns#type> <{E}Tragedy> .\n")
    ask = {"query": "ASK { ?s ?p ?o }"}
    assert server.json(f"/sparql?{urlencode(ask)}")["boolean"] is False
    assert server.json(f"/sparql?{urlencode(ask | {'default-graph-uri': SOURCE})}")["boolean"] is True


def test_updates_and_service_are_refused(server, folder):
    before = jobs.quads(folder)
    assert server.request("/sparql", "DROP ALL", content_type="application/sparql-update")[0] == 403
    assert server.request("/sparql", "update=DROP+ALL", content_type="application/x-www-form-urlencoded")[0] == 403
    assert server.sparql("DROP ALL")[0] == server.sparql("ASK {} ; DROP ALL")[0] == 400
    status, text = server.sparql(f"SELECT * {{ SERVICE <{server.url}/sparql> {{ ?s ?p ?o }} }}")
    assert (status, "SERVICE is not allowed" in text) == (400, True)
    assert server.sparql("SELECT (<urn:example:function>(1) AS ?x) {}")[0] == 400
    assert jobs.quads(folder) == before


@pytest.mark.parametrize(
    "pattern",
    [
        "service silent <urn:x> {}",
        "SERVICESILENT<urn:x>{}",
        "?s ?p 1SERVICE:x {}",
        "\\u0053ERVICE <urn:x> {}",
        "SERVICE ?x {}",
    ],
)
def test_service_is_found_however_it_is_spelt(pattern):
    with pytest.raises(InputError, match="SERVICE is not allowed"):
        check_query(f"PREFIX : <urn:> SELECT * {{ {pattern} }}")


def test_the_word_service_is_fine_where_it_is_no_keyword(server):
    text = """PREFIX service: <urn:service:>  # SERVICE
        SELECT ?service { BIND (CONCAT("SERVICE ", STR(service:a)) AS ?service) }"""
    assert server.sparql(text, accept="text/csv") == (200, "service\r\nSERVICE urn:service:a\r\n")


def test_time_rows_and_request_size_are_bounded(server):
    endless = " ".join(f"GRAPH ?g{n} {{ ?s{n} ?p{n} ?o{n} }}" for n in range(7))
    assert server.sparql(f"SELECT (COUNT(*) AS ?n) {{ {endless} }}") == (
        422,
        "the query ran for over 1.5 s; narrow it, or raise --query-timeout",
    )
    assert server.sparql(f"SELECT * {{ {endless} }}") == (
        422,
        "the answer has over 50 rows; add a LIMIT, or raise --max-rows",
    )
    assert server.sparql("ASK {}" + " " * 1_000_000)[0] == 413
    assert server.sparql(GENRES)[0] == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "other.example"},
        {"origin": "http://other.example"},
        {"origin": "null"},
        {"sec_fetch_site": "cross-site"},
    ],
)
def test_foreign_hosts_and_origins_are_refused(server, headers):
    assert server.request("/api/predictions", **headers)[0] == server.sparql(GENRES, **headers)[0] == 403
    assert server.request("/api/verdict", verdict(ODD, "accepted"), **headers)[0] == 403
    assert iri_of(ODD) in listed(server)


def test_malformed_requests_get_a_message(server):
    assert server.request("/api/verdict", "{}", content_type="text/plain")[0] == 415
    for body in ({}, verdict(ODD, "maybe"), verdict("no such one", "accepted"), verdict(ODD, None)):
        assert server.request("/api/verdict", body)[0] == 400
    for path in ("/api/predictions?least=x", "/api/predictions?show=x", "/api/evidence", "/sparql"):
        assert server.request(path)[0] == 400
    assert "syntax error" in server.sparql("SELECT nothing")[1]
    assert "no saved model" in server.sparql("SELECT (kgc:similarity(?a, ?b) AS ?c) {}")[1]


def test_the_list_is_searched_and_filtered(server):
    assert listed(server) == list(map(iri_of, (OTHELLO, FAUST, GOETHE, ODD)))
    assert listed(server, search="tragedy MOOR") == [iri_of(OTHELLO)]
    assert listed(server, predicate=E + "genre", least=0.4, most=0.8) == [iri_of(FAUST), iri_of(ODD)]
    assert listed(server, offset=3) == [iri_of(ODD)]
    assert sorted(listed(server, show="sample", search="moor")) == sorted(listed(server))


def test_any_address_but_loopback_needs_a_token(kgc, folder, monkeypatch):
    assert "set KGC_ACCESS_TOKEN" in kgc("serve", folder, "--host", "0.0.0.0").error
    monkeypatch.setenv("KGC_ACCESS_TOKEN", "short")
    assert "too short" in kgc("serve", folder).error


def test_a_remote_store_is_reviewed_behind_a_token(server_url, monkeypatch):
    with open_store(server_url) as store:
        load_facts(store)
        publish(store)
        monkeypatch.setenv("KGC_ACCESS_TOKEN", TOKEN)
        with serving(server_url, "--allow-host", "review.example") as server:
            assert server.request("/")[0] == server.sparql(GENRES, authorization="Bearer wrong")[0] == 401
            bearer = {"authorization": f"Bearer {TOKEN}", "host": "review.example"}
            assert server.sparql(GENRES, accept="text/csv", **bearer) == (200, f"s,o\r\n{E}Hamlet,{E}Tragedy\r\n")
            [rule] = server.json(f"/api/evidence?prediction={iri_of(OTHELLO)}", **bearer)["rules"]
            assert len(rule["facts"][0]) == 3
            basic = "Basic " + base64.b64encode(f"Zoë:{TOKEN}".encode()).decode()
            server.json("/api/verdict", verdict(GOETHE, "accepted"), authorization=basic)
        assert read_reviews(store)[iri_of(GOETHE)].reviewer == "Zoë"
        assert content(store, "urn:kgc:accepted") == {triple(GOETHE)}


def test_a_sync_runs_beside_a_busy_server_which_then_shows_its_results(kgc, completed):
    peru = jobs.WORLD + "country/Peru"
    score = f"SELECT (kgc:score(<{peru}>, :borders, <{peru}>) AS ?f) {{}}"
    with serving(completed.store) as server:
        assert float(server.sparql(score, accept="text/csv")[1].split()[1]) == pytest.approx(
            saved_model(completed).score(peru, jobs.WORLD + "borders", peru), abs=1e-5
        )
        best = listed(server)
        done, statuses = threading.Event(), set()

        def keep_asking():
            while not done.is_set():
                statuses.add(server.sparql("ASK {}")[0])

        visitors = [threading.Thread(target=keep_asking) for _ in range(2)]
        for visitor in visitors:
            visitor.start()
        try:
            assert (
                kgc("sync", completed.store, "--limit", "5", "--min-confidence", "0.1", "--json").json["status"]
                == "published"
            )
        finally:
            done.set()
            for visitor in visitors:
                visitor.join()
        assert statuses == {200}
        reject(completed, best[0])
        assert server.json("/api/overview")["open"] == 4
        assert listed(server) == best[1:5]
        with open_store(completed.store):  # the list needs no turn
            assert listed(server, show="judged") == best[:1]
