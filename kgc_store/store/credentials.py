"""Secrets: where they come from, how they are sent, and how they are kept out of messages."""

import base64
import os
import re
from pathlib import Path
from urllib.parse import quote, unquote, unquote_plus, urlsplit
from urllib.request import HTTPDigestAuthHandler, HTTPPasswordMgr, Request, parse_http_list, parse_keqv_list

from kgc_store.errors import InputError, StoreError
from kgc_store.store.connection import Connection


def _secret(file: Path | None, variable: str) -> str | None:
    if file is None:
        return os.environ.get(variable) or None
    try:
        return Path(file).read_text(encoding="utf-8-sig").rstrip("\r\n")
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise InputError(f"cannot read {file}: {cause}; name a file that holds just the secret") from None


class Credentials:
    """For one origin. A password is sent once the server has said how it wants it, unless `auth` says so."""

    def __init__(self, url: str, connection: Connection) -> None:
        parts = urlsplit(url)
        self._user = unquote(parts.username) if parts.username else connection.user
        self._password = unquote(parts.password or "") or _secret(connection.password_file, "KGC_PASSWORD") or ""
        by_password = parts.username or (connection.user and not connection.token_file)
        self._token = "" if by_password else (_secret(connection.token_file, "KGC_TOKEN") or "").strip()
        if self._token and not re.fullmatch(r"[!-~]+", self._token):
            raise InputError("the token holds a space, a line end or a letter beyond ASCII; give the token alone")
        self._only = connection.auth
        self._scheme = "basic" if connection.auth == "basic" else ""
        self._challenge: dict[str, str] = {}
        self._passwords = HTTPPasswordMgr()
        self._digest = HTTPDigestAuthHandler(self._passwords)
        self._basic = base64.b64encode(f"{self._user}:{self._password}".encode()).decode()

    def __bool__(self) -> bool:
        return bool(self._user or self._token)

    def header(self, request: Request) -> str | None:
        if self._token:
            return f"Bearer {self._token}"
        if not self._user or not self._scheme:
            return None
        if self._scheme == "basic":
            return f"Basic {self._basic}"
        try:
            self._passwords.add_password(self._challenge["realm"], request.full_url, self._user, self._password)
            return f"Digest {self._digest.get_authorization(request, self._challenge)}"
        except (KeyError, ValueError, OSError):
            raise StoreError("the server asks for a kind of digest other than MD5; enable MD5 or basic") from None

    def answer(self, challenges: list[str]) -> bool:
        """Take note of a server's WWW-Authenticate headers. True if another try could succeed."""
        if self._token or not self._user:
            return False
        for challenge in challenges:
            if self._only != "basic" and (digest := re.search(r"\bdigest\s+(.*)", challenge, re.I | re.S)):
                fields = [field for field in parse_http_list(digest[1]) if re.fullmatch(r"[\w-]+=.+", field)]
                self._scheme, self._challenge = "digest", parse_keqv_list(fields)
                if self._challenge.get("algorithm", "MD5").upper() == "MD5":
                    self._challenge["algorithm"] = "MD5"
                    return True
        if self._scheme or self._only:
            return self._scheme == "digest"
        self._scheme = "basic"
        return True

    def secrets(self) -> list[str]:
        return [self._basic, self._password, self._token]


def scrub(text: str, secrets: list[str], urls: list[str]) -> str:
    """A server's words as one short line, without the secrets that it may echo."""
    keys = [part.split("=", 1)[-1] for url in urls for part in urlsplit(url).query.split("&")]
    secrets = secrets + [spelled for key in keys if len(key) > 5 for spelled in (key, unquote(key), unquote_plus(key))]
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***").replace(quote(secret, safe=""), "***")
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())[:240]
