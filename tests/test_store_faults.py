"""Reading and writing through a proxy that misbehaves: the result is right, or the error is clear."""

import random
import re
import threading

import pytest
from proxy import Call, Reply, capped, proxy, sometimes
from triples import DATA, EX, MORE, OUT, content, facts, ntriples, records, spelled

from kgc_store.errors import StoreError
from kgc_store.publish.staging import check_writable, replace_graph, staging_graph
from kgc_store.store import Connection, open_store, read_links, results, transport

FACTS = facts(700)


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """Back-off is recorded, not slept."""
    seconds = []
    monkeypatch.setattr(transport, "sleep", seconds.append)
    return seconds


@pytest.fixture
def direct(oxigraph_url):
    with open_store(oxigraph_url) as store:
        store.add(DATA, ntriples(FACTS) + f'<{EX}e1> <{EX}p0> "text" .\n'.encode())
        yield store


def read_through(store, fault, **connection):
    with proxy(store.location, fault) as faulty:
        return read_links(open_store(faulty.url, Connection(**connection)))


def changed(edit):
    def fault(call):
        reply = call.forward()
        edit(reply)
        return reply

    return fault


def cut(promised):
    def edit(reply):
        half = len(reply.body) // 2
        reply.body, reply.missing = reply.body[:half], promised * (len(reply.body) - half)

    return changed(edit)


def appended(text):
    def edit(reply):
        reply.body = b"".join(reply.body.splitlines(keepends=True)[:-1]) + text

    return changed(edit)


def stall(call):
    threading.Event().wait(0.3)


FAULTS = {
    "cut short of its length": cut(promised=True),
    "cut cleanly": cut(promised=False),
    "Oxigraph's cancellation": appended(b"The SPARQL operation has been cancelled"),
    "Fuseki's cancellation": appended(b"##  Query cancelled due to timeout during execution   ##\n"),
    "a stack trace": appended(b"java.util.concurrent.TimeoutException\n\tat a.b(C.java:1)\n"),
    "partial": changed(lambda reply: setattr(reply, "status", 206)),
    "anytime": changed(lambda reply: reply.headers.update({"X-SQL-State": "S1TAT"})),
    "429": lambda call: Reply(429),
    "500": lambda call: Reply(500, b"oops"),
    "hang-up": lambda call: None,
    "stall": stall,
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_passing_fault_changes_nothing(direct, name):
    for when in (lambda call: True, lambda call: call.wants_links, lambda call: "COUNT" in call.sparql):
        links = read_through(direct, sometimes(FAULTS[name], when), timeout=0.25 if name == "stall" else 60)
        assert (spelled(links), links.literals) == (FACTS, 1)


@pytest.mark.parametrize("name", FAULTS)
def test_a_lasting_fault_is_one_line_that_names_the_store(direct, name):
    with pytest.raises(StoreError, match=r"^http://127\.0\.0\.1:\d+/query [^\n]+; [^\n]+$"):
        read_through(direct, FAULTS[name], timeout=0.1, retries=1)


def test_an_uncapped_store_is_read_in_one_request(direct):
    with proxy(direct.location) as plain:
        read_links(open_store(plain.url))
    assert sum(call.wants_links for call in plain.calls) == 1
    assert all(call.headers["user-agent"].startswith("kgc-store/") for call in plain.calls)


@pytest.mark.parametrize("cap", [100, 37])
def test_a_silent_cap_is_paged_past(direct, cap):
    more = facts(120, predicates=120, start=1000)
    direct.add(None, ntriples(more))
    links = read_through(direct, capped(cap))
    assert (spelled(links), links.literals) == (FACTS | more, 1)


def test_a_cap_on_a_merging_server_with_many_graphs(union_url):
    with open_store(union_url) as store:
        store.add(None, ntriples(facts(40, start=500)))
        for number in range(20):
            store.add(f"{DATA}{number}", ntriples(facts(6, start=3 * number)))
        replace_graph(store, OUT, ntriples(facts(20, start=530)))
        assert spelled(read_through(store, capped(10))) == facts(63) | facts(40, start=500)


@pytest.mark.parametrize("name", FAULTS)
def test_a_merged_default_graph_is_found_without_the_graph_store_too(union_url, name):
    with open_store(union_url) as store:
        store.add(None, ntriples(facts(12)))
        store.add(DATA, ntriples(facts(5, start=8)))
        replace_graph(store, OUT, ntriples(facts(20, start=11)))
        fault = sometimes(FAULTS[name], lambda call: call.method == "GET", -1)
        assert spelled(read_through(store, fault)) == facts(13)


def test_any_select_is_paged_in_its_order(direct):
    text = f"PREFIX : <{EX}> # note\nSELECT ?o ?s FROM <{DATA}> WHERE {{ ?s :p1 ?o }} ORDER BY DESC(?s) LIMIT 220"
    with proxy(direct.location, capped(100)) as faulty, open_store(faulty.url) as store:
        assert store.select(text) == direct.select(text)
        with pytest.raises(StoreError, match="cut the answer at 100 triples"):
            store.query(f"CONSTRUCT {{ ?s ?p ?o }} WHERE {{ GRAPH <{DATA}> {{ ?s ?p ?o }} }}")


def test_pages_in_no_fixed_order_are_read_again_in_order(direct):
    def shuffled(call):
        if b"ORDER" not in call.body:  # as if each page started from another order
            call.body = re.sub(rb"OFFSET(\+|%20)[12]00", rb"OFFSET\g<1>50", call.body)
            call.headers["content-length"] = str(len(call.body))
        return call.forward()

    direct.drop(DATA)
    direct.add(DATA, ntriples(facts(150, predicates=1)))
    text = f"SELECT ?s WHERE {{ GRAPH <{DATA}> {{ ?s ?p ?o }} }}"
    with proxy(direct.location, capped(100, shuffled)) as faulty, open_store(faulty.url) as store:
        assert spelled(read_links(store)) == facts(150, predicates=1)
        assert set(store.select(text)) == set(direct.select(text))


def test_long_answers_that_time_out_are_asked_for_in_pages(direct):
    def impatient(call):
        reply = call.forward()
        return Reply(503) if reply.body.count(b"\n") > 120 else reply

    assert spelled(read_through(direct, impatient)) == FACTS


def test_json_serves_where_there_is_no_tsv(direct):
    def json_only(call):
        call.headers["accept"] = results.JSON
        return call.forward()

    assert spelled(read_through(direct, json_only)) == FACTS


@pytest.mark.parametrize("cap", [100, 10_000])
def test_a_store_that_changes_is_read_again_or_refused(direct, cap):
    added = set()

    def write(call):
        added.update(facts(1, start=5000 + len(added)))
        direct.add(DATA, ntriples(added))
        return call.forward()

    direct.add(MORE, ntriples(facts(5)))
    links = read_through(direct, capped(cap, sometimes(write, lambda call: call.wants_links)))
    assert spelled(links) == FACTS | added
    with pytest.raises(StoreError, match="changed during the read"):
        read_through(direct, capped(cap, sometimes(write, lambda call: call.wants_links, times=-1)))


def test_blank_nodes_are_used_only_where_their_labels_last(direct):
    def renumber(reply):
        labels = {}
        reply.body = re.sub(rb"_:\w+", lambda m: b"_:b%d" % labels.setdefault(m[0], len(labels)), reply.body)

    def nodes(links):
        return sum(term.startswith("_:") for term in links.terms)

    for graph in (DATA, MORE):
        direct.add(
            graph, "".join(f"<{EX}e{n}> <{EX}q> _:n{n} .\n_:n{n} <{EX}r> <{EX}x> .\n" for n in range(3)).encode()
        )
    assert nodes(read_through(direct, capped(100))) == 6
    assert nodes(read_through(direct, changed(renumber))) == 6
    paged = read_through(direct, capped(100, changed(renumber)))
    assert (nodes(paged), paged.unusable, len(paged.triples)) == (3, 6, len(FACTS) + 6)


@pytest.mark.parametrize("labels", [20, 300])
def test_literals_are_left_out_whether_rare_or_common(direct, labels):
    direct.add(DATA, "".join(f'<{EX}e{n}> <{EX}p{n % 5}> "<{n}>" .\n' for n in range(labels)).encode())
    direct.update(f"INSERT DATA {{ GRAPH <{DATA}> {{ <{EX}e1> <{EX}p1> 5, true }} }}")
    for fault in (Call.forward, capped(100)):
        links = read_through(direct, fault)
        assert (spelled(links), links.literals) == (FACTS, labels + 3)


def test_quoted_triples_are_no_links(direct):
    direct.add(DATA, f"<{EX}r> <{EX}reifies> <<( <{EX}a> <{EX}p> <{EX}b> )>> .\n".encode())
    for fault in (Call.forward, capped(100)):
        links = read_through(direct, fault)
        assert (spelled(links), links.literals) == (FACTS, 2)


@pytest.mark.parametrize("body", [b"<html>Sign in</html>", b""])
def test_a_web_page_is_no_result(direct, body):
    with pytest.raises(StoreError, match="sent a web page"):
        read_through(direct, lambda call: Reply(200, body, {"Content-Type": "text/html"}))


def test_an_endless_answer_is_refused(direct, monkeypatch):
    monkeypatch.setattr(results, "LARGEST_ANSWER", 1000)
    with pytest.raises(StoreError, match="over 1,000 bytes"):
        direct.select("SELECT * WHERE { GRAPH ?g { ?s ?p ?o } }")


def test_retries_back_off_and_obey_retry_after(direct, waits):
    read_through(direct, sometimes(FAULTS["500"], times=3))
    read_through(direct, sometimes(lambda call: Reply(429, headers={"Retry-After": "7"})))
    assert waits == [0.25, 0.5, 1, 7]
    with pytest.raises(StoreError, match="asks to wait"):
        read_through(direct, lambda call: Reply(503, headers={"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}))


def write_through(store, fault, **connection):
    with proxy(store.location, fault) as faulty:
        replace_graph(open_store(faulty.url, Connection(**connection)), OUT, ntriples(records(300, "new")))
    return faulty.calls


def is_upload(call):
    return call.path.startswith("/store")


def after_running(call):
    call.forward()
    return Reply(502)


@pytest.mark.parametrize("seed", range(4))
def test_writes_survive_errors_before_and_after_they_run(direct, seed):
    rng = random.Random(seed)
    faults = [FAULTS["429"], FAULTS["500"], FAULTS["hang-up"], after_running, *[Call.forward] * 12]
    replace_graph(direct, OUT, ntriples(records(200, "old")))
    write_through(direct, lambda call: rng.choice(faults)(call), retries=10)
    assert content(direct, OUT) == records(300, "new")
    assert not direct.holds(staging_graph(OUT))


@pytest.mark.parametrize("upload", [Reply(404), Reply(500), Reply(204), Reply(302, headers={"Location": "/"})])
def test_insert_data_takes_over_in_batches_that_shrink(direct, upload):
    def small(call):
        return upload if is_upload(call) else Reply(400) if call.sparql.count("\n") > 70 else call.forward()

    write_through(direct, small)
    assert content(direct, OUT) == records(300, "new")


def test_a_server_without_copy_and_drop(direct):
    replace_graph(direct, OUT, ntriples(records(400, "old")))
    write_through(direct, sometimes(lambda call: Reply(400), lambda call: re.match("COPY|DROP", call.sparql), -1))
    assert content(direct, OUT) == records(300, "new")
    assert not direct.holds(staging_graph(OUT))


def test_an_upload_that_loses_triples_never_replaces_the_graph(direct):
    def lossy(call):
        call.body = call.body.partition(b"\n")[2]
        call.headers["content-length"] = str(len(call.body))
        return call.forward()

    replace_graph(direct, OUT, ntriples(records(200, "old")))
    with pytest.raises(StoreError, match="previous results are kept"):
        write_through(direct, sometimes(lossy, is_upload))
    assert content(direct, OUT) == records(200, "old")
    assert not direct.holds(staging_graph(OUT))


@pytest.mark.parametrize(
    "reply",
    [Reply(204), Reply(302, headers={"Location": "/query"}), Reply(403), Reply(200, b'<input type="password">')],
)
def test_a_write_that_did_not_happen_is_no_success(direct, reply):
    with proxy(direct.location, sometimes(lambda call: reply, lambda call: call.is_write, -1)) as faulty:
        with pytest.raises(StoreError):
            check_writable(open_store(faulty.url), OUT)
        assert {call.method for call in faulty.calls} == {"POST"}


@pytest.mark.parametrize("fault", [after_running, lambda call: Reply(504)])
def test_an_update_that_may_have_run_is_not_sent_again(direct, fault):
    with proxy(direct.location, sometimes(fault, lambda call: call.is_write, -1)) as faulty, pytest.raises(StoreError):
        open_store(faulty.url).update(f"MOVE <{DATA}> TO <{MORE}>")
    assert sum(call.is_write for call in faulty.calls) == 1


def test_a_copy_that_may_still_run_keeps_its_source(direct):
    with pytest.raises(StoreError, match="504"):
        write_through(direct, sometimes(lambda call: Reply(504), lambda call: call.sparql.startswith("COPY")))
    assert content(direct, staging_graph(OUT)) == records(300, "new")
