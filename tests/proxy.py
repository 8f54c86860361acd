"""A proxy on loopback that injects faults between the product and a real server."""

import http.client
import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

_HOP_BY_HOP = {"connection", "transfer-encoding", "content-length", "date"}


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    missing: int = 0
    """Bytes that Content-Length promises beyond the body."""


@dataclass
class Call:
    upstream: str
    method: str
    path: str
    headers: dict
    body: bytes

    @property
    def sparql(self):
        form = parse_qs(self.body.decode()) if "urlencoded" in self.headers.get("content-type", "") else {}
        return (form.get("query") or form.get("update") or [""])[0].strip()

    @property
    def is_write(self):
        return not self.body.startswith(b"query=")

    @property
    def wants_links(self):
        return "tab-separated" in self.headers.get("accept", "")

    def forward(self):
        connection = http.client.HTTPConnection(self.upstream)
        try:
            connection.request(self.method, self.path, self.body, self.headers)
            response = connection.getresponse()
            headers = {name.lower(): value for name, value in response.getheaders() if name.lower() not in _HOP_BY_HOP}
            return Reply(response.status, response.read(), headers)
        finally:
            connection.close()


@dataclass
class Proxy:
    url: str
    calls: list


@contextmanager
def proxy(url, fault=Call.forward, tls=None):
    """`fault` turns each `Call` into a `Reply`, or into None to hang up."""
    parts, calls = urlsplit(url), []
    login, at, upstream = parts.netloc.rpartition("@")

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            headers = {name.lower(): value for name, value in self.headers.items()}
            body = self.rfile.read(int(headers.get("content-length", 0)))
            calls.append(call := Call(upstream, self.command, self.path, headers, body))
            if reply := fault(call):
                with suppress(OSError):
                    self.send_response_only(reply.status)
                    for name, value in {**reply.headers, "content-length": len(reply.body) + reply.missing}.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(reply.body)

        do_GET = do_PUT = do_POST

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield Proxy(f"http{'s' if tls else ''}://{login}{at}127.0.0.1:{server.server_port}{parts.path}", calls)
        finally:
            server.shutdown()


def capped(rows, forward=Call.forward):
    """A server that says nothing of its cap."""

    def fault(call):
        reply = forward(call)
        kind = reply.headers.get("content-type", "")
        if "json" in kind and "results" in (document := json.loads(reply.body)):
            del document["results"]["bindings"][rows:]
            reply.body = json.dumps(document).encode()
        elif "tab-separated" in kind or "n-triples" in kind:
            reply.body = b"".join(reply.body.splitlines(keepends=True)[: rows + ("tab" in kind)])
        return reply

    return fault


def sometimes(fault, when=lambda call: True, times=1):
    """Inject `fault` into the first calls that `when` picks."""
    left = [times]

    def choose(call):
        if left[0] and when(call):
            left[0] -= 1
            return fault(call)
        return call.forward()

    return choose
