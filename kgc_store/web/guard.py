"""Who may talk to the server. A page on another site can make a visitor's browser send requests to it."""

import base64
import ipaddress
import os
import secrets
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kgc_store.errors import InputError
from kgc_store.job.reviewing import Serving

SHORTEST_TOKEN = 16
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def access_token(serving: Serving) -> str | None:
    file = serving.access_token_file
    try:
        token = (file.read_text(encoding="utf-8-sig") if file else os.environ.get("KGC_ACCESS_TOKEN", "")).strip()
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"cannot read {file}: {getattr(error, 'strerror', error)}; check --access-token-file"
        ) from None
    if (token or file) and len(token) < SHORTEST_TOKEN:
        raise InputError(f"the access token is too short; make it at least {SHORTEST_TOKEN} random characters")
    if not token and not _is_loopback(serving.host):
        raise InputError(f"others could reach {serving.host}, so set KGC_ACCESS_TOKEN or --access-token-file")
    return token or None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, serving: Serving, token: str | None) -> None:
        self._app, self._token = app, token
        self._hosts = {"localhost", "127.0.0.1", "::1", serving.host.lower(), *map(str.lower, serving.allowed_hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host, name = headers.get("host", "").lower(), None
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname
        # Under a name of its own that points here, a foreign page would count as this one.
        if "@" in host or name not in {*self._hosts, scope["server"][0]}:
            return PlainTextResponse("This host name is not the server's; allow it with --allow-host.", 403)
        own_origin = headers.get("origin", f"http://{host}").lower() in (f"http://{host}", f"https://{host}")
        own_site = headers.get("sec-fetch-site", "none") in ("none", "same-origin") or scope["path"] == "/"
        if not (own_origin and own_site):
            return PlainTextResponse("Requests from other sites are refused.", 403)
        if self._token:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() == "basic":
                with suppress(ValueError):
                    scope["reviewer"], _, given = base64.b64decode(given).decode().partition(":")
            if not secrets.compare_digest(given.encode(), self._token.encode()):
                challenge = {"WWW-Authenticate": 'Basic realm="Your name, and the token as password", charset="UTF-8"'}
                return PlainTextResponse("Give the token as a bearer token, or as the password.", 401, challenge)
        return None
