"""URLs, credentials, TLS and redirects."""

import base64
import shutil
import ssl
import subprocess
import traceback
from pathlib import Path

import pytest
import servers
from hypothesis import given, settings
from hypothesis import strategies as st
from proxy import Reply, proxy, sometimes
from triples import DATA, OUT, content, facts, ntriples, records

from kgc_store.errors import InputError, KgcError, StoreError
from kgc_store.publish.staging import check_writable, replace_graph
from kgc_store.store import Connection, StoreBusyError, open_store, read_links
from kgc_store.store.connection import redact
from kgc_store.store.layouts import layout_of, query_parameters

SECRET = "pä$s w0rd"
BASIC = "Basic " + base64.b64encode(f"ann:{SECRET}".encode()).decode()


@pytest.mark.parametrize(
    ("server", "query", "update", "graph_store"),
    [
        ("Oxigraph/0.5", "/query", "/update", "/store"),
        ("Oxigraph/0.5", "/sparql", "/update", "/store"),
        ("nginx", "/query", "/update", "/store"),
        ("Virtuoso/07.20", "/sparql/", "/sparql-auth", "/sparql-graph-crud-auth"),
        ("Virtuoso/07.20", "/sparql-basic", "/sparql-basic", None),
        ("", "/ds/sparql", "/ds/update", "/ds/data"),
        ("", "/fuseki/ds/query", "/fuseki/ds/update", "/fuseki/ds/data"),
        ("", "/repositories/a", "/repositories/a/statements", "/repositories/a/rdf-graphs/service"),
        ("", ":5820/db/query", ":5820/db/update", ":5820/db"),
        ("", "/bigdata/namespace/kb/sparql", "/bigdata/namespace/kb/sparql", None),
        ("", ":7001/?access-token=k", ":7001/?access-token=k", None),
    ],
)
def test_usual_layouts(server, query, update, graph_store):
    layout = layout_of("http://host" + query, server)
    assert (layout.update, layout.graph_store) == ("http://host" + update, graph_store and "http://host" + graph_store)


def test_a_reasoner_is_off_unless_the_url_asks_for_it():
    assert query_parameters("http://host/repositories/a") == {"infer": "false"}
    assert query_parameters("http://host/repositories/a?infer=true") == query_parameters("http://host/query") == {}


@settings(derandomize=True)
@given(st.text(alphabet="ab1@:/?#%& ", max_size=8))
def test_no_password_survives_redaction(odd):
    assert redact(f"http://ann:secret{odd}secret@host:80/query?key=secret") in ("http://host:80/query", "http://…")


def guarded(expected, challenge="Basic realm=x"):
    def fault(call):
        if call.headers.get("authorization") == expected:
            return call.forward()
        return Reply(
            401, f"not {call.headers.get('authorization')} at {call.path}".encode(), {"WWW-Authenticate": challenge}
        )

    return fault


@pytest.mark.parametrize("source", ["url", "environment", "file", "token", "token file"])
def test_credentials_from_each_source(oxigraph_url, source, tmp_path, monkeypatch):
    (file := tmp_path / "secret").write_text("t0ken\n" if "token" in source else SECRET + "\r\n", encoding="utf-8-sig")
    if source in ("environment", "token"):
        monkeypatch.setenv(*(("KGC_TOKEN", "t0ken") if source == "token" else ("KGC_PASSWORD", SECRET)))
    connection = {
        "environment": Connection(user="ann"),
        "file": Connection(user="ann", password_file=file),
        "token file": Connection(token_file=file),
    }.get(source)
    with proxy(oxigraph_url, guarded("Bearer t0ken" if "token" in source else BASIC)) as server:
        url = server.url.replace("//", "//ann:p%C3%A4$s%20w0rd@") if source == "url" else server.url
        with open_store(url, connection) as store:
            replace_graph(store, OUT, ntriples(records(3, 1)))
            assert content(store, OUT) == records(3, 1)
            assert store.location == server.url


@pytest.mark.parametrize(
    ("flags", "variables", "keys", "expected"),
    [
        ("--user ann", {"KGC_TOKEN": "t0ken"}, "", BASIC),
        ("--user ann", {"KGC_TOKEN_FILE": "token"}, "", BASIC),
        ("", {"KGC_USER": "ann"}, 'token-file = "token"', BASIC),
        ("", {"KGC_TOKEN": "t0ken"}, 'user = "ann"', "Bearer t0ken"),
        ("--token-file token", {"KGC_USER": "ann"}, "", "Bearer t0ken"),
        ("--token-file token --user ann", {}, "", "Bearer t0ken"),
    ],
)
def test_a_user_and_a_token_rank_like_other_settings(kgc, oxigraph_url, monkeypatch, flags, variables, keys, expected):
    Path("token").write_text("t0ken")
    Path("kgc.toml").write_text(keys)
    for name, value in (variables | {"KGC_PASSWORD": SECRET}).items():
        monkeypatch.setenv(name, value)
    with proxy(oxigraph_url, guarded(expected)) as server:
        assert kgc("query", server.url, "ASK {}", *flags.split()) == (0, "true\n", "")


def test_errors_hold_no_secret(oxigraph_url):
    with proxy(oxigraph_url, guarded("another")) as server:
        for login in ("ann:hunter22@", "ann:hun/ter22@"):
            url = server.url.replace("//", "//" + login) + "?key=opensesame"
            with pytest.raises(KgcError, match="KGC_PASSWORD") as caught:
                read_links(open_store(url))
            said = "".join(traceback.format_exception(caught.value)) + repr(Connection(update_url=url))
            assert not any(secret in said for secret in ("ter22", "opensesame", "YW5uOmh1bnRlcjIy"))


@pytest.mark.parametrize("parameter", ["key=open+sesame/1==", "key=open%2bsesame", "opensesame"])
def test_a_key_that_the_server_echoes_is_hidden_in_any_spelling(oxigraph_url, parameter):
    with proxy(oxigraph_url, guarded("another")) as server, pytest.raises(StoreError, match="401") as caught:
        read_links(open_store(f"{server.url}?{parameter}"))
    assert "sesame" not in str(caught.value)


@pytest.mark.parametrize(
    "name",
    ["ann:secret@host/query", " http://ann:secret@host/query", "host:7878?key=secret", "example.org/data/sparql"],
)
def test_a_mistyped_url_is_no_folder_and_shows_no_secret(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="start a URL with http") as caught:
        open_store(name, create=True)
    assert "secret" not in str(caught.value)
    assert not any(tmp_path.iterdir())


def test_a_password_is_not_sent_in_the_clear_if_digest_is_demanded(oxigraph_url):
    with proxy(oxigraph_url, guarded(BASIC)) as server, pytest.raises(StoreError, match="401"):
        read_links(open_store(server.url.replace("//", "//ann:x@"), Connection(auth="digest")))
    assert not any("authorization" in call.headers for call in server.calls)


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_redirect_takes_no_credentials_and_no_write_to_another_origin(oxigraph_url, status, monkeypatch):
    monkeypatch.setenv("KGC_TOKEN", "t0ken")
    with proxy(oxigraph_url) as other:
        away = other.url.removesuffix("/query")
        with proxy(oxigraph_url, lambda call: Reply(status, headers={"Location": away + call.path})) as first:
            store = open_store(first.url)
            assert store.count(DATA) == 0
            with pytest.raises(StoreError, match=r"redirects to .*--update-url"):
                check_writable(store, OUT)
    assert all("authorization" in call.headers for call in first.calls)
    assert not any("authorization" in call.headers or call.is_write for call in other.calls)


def test_a_write_follows_a_307_within_its_origin(oxigraph_url):
    moved = sometimes(lambda call: Reply(307, headers={"Location": "/update"}), lambda call: call.path == "/old", -1)
    with proxy(oxigraph_url, moved) as server:
        store = open_store(server.url, Connection(update_url=server.url.replace("/query", "/old")))
        replace_graph(store, OUT, ntriples(records(3, 1)))
        assert content(store, OUT) == records(3, 1)


@pytest.mark.parametrize(("target", "message"), [("/query", "in a circle"), ("file:///dev/null", "redirects to")])
def test_hopeless_redirects(oxigraph_url, target, message):
    away = Reply(302, headers={"Location": target})
    with proxy(oxigraph_url, lambda call: away) as server, pytest.raises(StoreError, match=message):
        read_links(open_store(server.url))


def test_the_query_url_takes_updates_where_the_usual_one_is_missing(oxigraph_url):
    only_one = sometimes(lambda call: Reply(404), lambda call: call.path != "/sparql", -1)
    with proxy(oxigraph_url.replace("/query", "/sparql"), only_one) as server, open_store(server.url) as store:
        replace_graph(store, OUT, ntriples(records(3, 1)))
        assert content(store, OUT) == records(3, 1)


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is absent")
def test_a_custom_ca(oxigraph_url, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "ca.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
    command = [*request.split(), "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with proxy(oxigraph_url, tls=tls) as server:
        assert open_store(server.url, Connection(ca_file=certificate)).count(None) == 0
        with pytest.raises(StoreError, match="--ca-file"):
            open_store(server.url).count(None)
        with pytest.raises(InputError, match="PEM"):
            open_store(server.url, Connection(ca_file=key))


@pytest.mark.parametrize("login", ["", "kgc:wrong@"])
def test_virtuoso_without_rights_is_read_but_not_written(virtuoso_url, login):
    open_store(virtuoso_url).add(DATA, ntriples(facts(3)))
    with open_store(redact(virtuoso_url).replace("//", "//" + login)) as store:
        assert len(read_links(store).triples) == 3
        with pytest.raises(StoreError, match=r"401.*KGC_PASSWORD"):
            check_writable(store, OUT)


def test_virtuoso_is_known_behind_a_reverse_proxy(virtuoso_url):
    def anonymous(call):
        reply = call.forward()
        reply.headers["server"] = "nginx"
        return reply

    with proxy(virtuoso_url, anonymous) as server, open_store(server.url) as store:
        replace_graph(store, OUT, ntriples(records(3, 1)))
        assert (store.kind, content(store, OUT)) == ("Virtuoso", records(3, 1))


def test_a_server_that_has_stopped():
    with servers.oxigraph() as url:
        pass
    with pytest.raises(StoreError, match=r"cannot reach .*server runs"):
        read_links(open_store(url, Connection(retries=0)))


@pytest.mark.parametrize("name", ["missing/store", "", "localhost:7878/query", "htp://host/query", "http://", "."])
def test_a_mistyped_store_creates_nothing(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError):
        open_store(name, create=name != "missing/store")
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_held_store_says_so_and_is_free_once_closed(tmp_path):
    with open_store(tmp_path, create=True) as store:
        store.add(None, ntriples(facts(3)))
        with pytest.raises(InputError) as kept:  # a traceback must not keep the lock
            store.select("SELECT nonsense")
    with servers.oxigraph("--location", str(tmp_path)) as url:
        assert open_store(url).count(None) == 3
        with pytest.raises(StoreBusyError, match="give its URL"):
            open_store(tmp_path)
    assert open_store(tmp_path).count(None) == 3
    assert kept.match("syntax error")
