"""Every HTTP request goes through here, so credentials, TLS, redirects and retries are written once."""

import re
import ssl
import string
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http.client import HTTPException, HTTPResponse
from time import sleep
from typing import TypeVar
from urllib.error import URLError
from urllib.parse import quote, urljoin, urlsplit, urlunsplit
from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, ProxyHandler, Request

from kgc_store import __version__
from kgc_store.errors import InputError, StoreError
from kgc_store.store.connection import Connection, is_url, redact
from kgc_store.store.credentials import Credentials, scrub
from kgc_store.store.links import BLOCK

T = TypeVar("T")

FIRST_WAIT = 0.25
LONGEST_WAIT = 300.0
MOST_REDIRECTS = 5
WRITE_PATIENCE = 10
GATEWAY_TIMEOUT = 504


class RequestError(StoreError):
    """A request failed. `status` is 0 if no HTTP status says why; `passing` if it may work another time."""

    def __init__(self, message: str, status: int = 0, *, passing: bool = False, wait: float = 0.0) -> None:
        super().__init__(message)
        self.status, self.passing, self.wait = status, passing, wait

    @property
    def pending(self) -> bool:
        """Whether the server may still be at work on it. A write sent again could then run out of order."""
        return self.status == GATEWAY_TIMEOUT


class BrokenAnswerError(RequestError):
    """The server said 200, but what followed was cut off, partial or not a result."""

    def __init__(self, url: str, cause: str) -> None:
        super().__init__(f"{redact(url)} {cause}; check the server's time limit and log, and try again", passing=True)


def origin(url: str) -> tuple[str, str, int]:
    try:
        parts = urlsplit(url)
        # An "@" further on means a password that was not escaped, and a part of it would pass for the host.
        host = parts.netloc.rpartition("@")[2]
        if is_url(url) and parts.hostname and " " not in host and url.count("@") == parts.netloc.count("@"):
            return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        pass
    raise InputError(
        f"{redact(url)!r} is no valid URL; write http://host:port/path (%40 for @), and a password in KGC_PASSWORD"
    )


def _bare(url: str) -> str:
    """As it goes on the wire: ASCII, without user and password."""
    parts = urlsplit(url)
    path, query = (quote(part, safe=string.punctuation) for part in (parts.path, parts.query))
    return urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], path, query, ""))


class Transport:
    def __init__(self, urls: list[str], connection: Connection) -> None:
        """`urls` are those that the user named. No other origin ever gets credentials."""
        self._urls, self._connection = urls, connection
        self._credentials: dict[tuple[str, str, int], Credentials] = {}
        for url in urls:
            if origin(url) not in self._credentials or urlsplit(url).username:
                self._credentials[origin(url)] = Credentials(url, connection)
        self._agent = f"kgc-store/{__version__}"
        # Without urllib's error and redirect handlers, every status comes back to `_open`.
        self._opener = OpenerDirector()
        for handler in (ProxyHandler(), HTTPHandler(), HTTPSHandler(context=_tls(connection))):
            self._opener.add_handler(handler)
        self.server = ""
        """The latest Server header."""

    def send(
        self, request: Request, read: Callable[[HTTPResponse], T], *, write: bool = False, repeats: int | None = None
    ) -> T:
        """Send, and `read` the response. `repeats` lowers the retries, but not after a 429: nothing ran then."""
        attempt, retries = 0, self._connection.retries
        while True:
            try:
                return self._attempt(request, read, write)
            except RequestError as error:
                allowed = retries if repeats is None or error.status == 429 else min(repeats, retries)
                if attempt >= allowed or not error.passing or (write and error.pending):
                    raise
                if error.wait > LONGEST_WAIT:
                    raise StoreError(f"{redact(request.full_url)} asks to wait {error.wait:.0f} s; run later") from None
                sleep(max(error.wait, min(FIRST_WAIT * 2**attempt, 30)))
                attempt += 1

    def _attempt(self, request: Request, read: Callable[[HTTPResponse], T], write: bool) -> T:
        name, timeout = redact(request.full_url), self._connection.timeout * (WRITE_PATIENCE if write else 1)
        try:
            with self._open(request, write, timeout) as response:
                if response.status >= 300:
                    raise self._refusal(name, response, write)
                return read(response)
        except (OSError, HTTPException) as error:
            cause = error.reason if isinstance(error, URLError) else error
            if isinstance(cause, TimeoutError):
                message = f"{name} was silent for {timeout:g} s; check the server, or raise --timeout"
                raise RequestError(message, GATEWAY_TIMEOUT, passing=True) from None
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise StoreError(f"cannot trust {name}: {cause.verify_message}; give its CA with --ca-file") from None
            if isinstance(cause, HTTPException | ConnectionResetError | BrokenPipeError):
                raise BrokenAnswerError(name, "broke off its answer") from None
            said = self.scrub(getattr(cause, "strerror", None) or str(cause))
            message = f"cannot reach {name}: {said}; check the URL and that the server runs"
            raise RequestError(message, passing=isinstance(cause, ConnectionError)) from None

    def _open(self, template: Request, write: bool, timeout: float) -> HTTPResponse:
        url, challenges = template.full_url, 0
        home = origin(url)
        for _ in range(MOST_REDIRECTS + 3):
            headers = {**template.headers, "User-agent": self._agent}
            request = Request(_bare(url), template.data, headers, method=template.get_method())
            credentials = self._credentials.get(home) if origin(url) == home else None
            if credentials and (authorization := credentials.header(request)):
                request.add_header("Authorization", authorization)
            response: HTTPResponse = self._opener.open(request, timeout=timeout)
            self.server = response.headers.get("Server", self.server)
            if response.status in (301, 302, 303, 307, 308) and "Location" in response.headers:
                response.close()
                url = self._redirect(url, response, write)
            elif response.status in (401, 403) and credentials and challenges < 2:
                if not credentials.answer(response.headers.get_all("WWW-Authenticate", [])):
                    return response
                response.close()
                challenges += 1
            else:
                return response
        raise StoreError(f"{redact(template.full_url)} redirects in a circle; give the endpoint's final URL")

    def _redirect(self, url: str, response: HTTPResponse, write: bool) -> str:
        """A query is posted again. A write follows only the redirects that promise it was not run."""
        target = urljoin(url, response.headers["Location"])
        allowed = target.lower().startswith("https://" if origin(url)[0] == "https" else ("http://", "https://"))
        if not allowed or (write and (response.status not in (307, 308) or origin(target) != origin(url))):
            flag = "with --update-url or --graph-store-url" if write else "instead"
            message = f"{redact(url)} redirects to {self.scrub(redact(target))}; if that is the store, give it {flag}"
            raise RequestError(message, response.status)
        return target

    def _refusal(self, name: str, response: HTTPResponse, write: bool) -> RequestError:
        status = response.status
        body = "" if "html" in response.headers.get_content_type() else response.read(4096).decode(errors="replace")
        said = self.scrub(body.partition("SPARQL query:")[0]) or self.scrub(response.reason)
        if re.search(r"\b(SR186|SR619)\b", body):  # Virtuoso's 500 for a missing permission
            status = 403
        remedy = "see the server's log"
        if status in (401, 403, 407):
            remedy = "give a --user with these rights and KGC_PASSWORD, or KGC_TOKEN"
        elif status in (404, 405):
            remedy = "give the right URL with --update-url" if write else "give the URL of the SPARQL query endpoint"
        elif status == 429:
            remedy = "run later, or raise --retries"
        passing = status in (408, 429, 500, 502, 503, 504)
        wait = _retry_after(response.headers.get("Retry-After", ""))
        return RequestError(f"{name} answered {response.status} ({said}); {remedy}", status, passing=passing, wait=wait)

    def scrub(self, text: str) -> str:
        secrets = [secret for credentials in self._credentials.values() for secret in credentials.secrets()]
        return scrub(text, secrets, self._urls)


def chunks(response: HTTPResponse, limit: int) -> Iterator[bytes]:
    """The body as it arrives. `read(n)` alone hides one that ends before its Content-Length."""
    received = 0
    while chunk := response.read(BLOCK):
        if (received := received + len(chunk)) > limit:
            raise StoreError(f"an answer of {redact(response.url)} is over {limit:,} bytes; ask for less at a time")
        yield chunk
    if response.length:
        raise BrokenAnswerError(response.url, "broke off its answer")


def _retry_after(value: str) -> float:
    try:
        return float(value) if value.isdecimal() else (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    except (TypeError, ValueError):
        return 0.0


def _tls(connection: Connection) -> ssl.SSLContext | None:
    try:
        return ssl.create_default_context(cafile=connection.ca_file) if connection.ca_file else None
    except OSError as error:
        raise InputError(
            f"cannot use {connection.ca_file}: {error.strerror}; give a PEM file of certificates"
        ) from None
