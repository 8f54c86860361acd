"""How to reach a store, and how to speak of it without its secrets."""

import re
from dataclasses import dataclass
from pathlib import Path

from kgc_store.settings import Settings, between, one_of, setting


def is_url(location: object) -> bool:
    return isinstance(location, str) and location.lower().startswith(("http://", "https://"))


def redact(location: str) -> str:
    """A location fit for logs and records. A URL loses its user, password and parameters, which may hold a key."""
    scheme, slashes, rest = location.partition("://")
    login, _, address = rest.rpartition("@")
    if not slashes:
        return location
    # After a "?", there is no telling whether the "@" ends a password or stands in a key.
    return f"{scheme}://{'…' if '?' in login else re.split('[?#]', address)[0]}"


@dataclass(frozen=True, kw_only=True, repr=False)
class Connection(Settings):
    """How to reach an endpoint. A password or token comes from a file, or from KGC_PASSWORD or KGC_TOKEN."""

    update_url: str | None = setting(None, "SPARQL Update URL. Default: derived from the store's URL.")
    graph_store_url: str | None = setting(
        None, "Graph Store Protocol URL, or 'none' to write by INSERT DATA. Default: derived from the store's URL."
    )
    user: str | None = setting(None, "User name. The password comes from KGC_PASSWORD or --password-file.")
    password_file: Path | None = setting(None, "File that holds the password.")
    token_file: Path | None = setting(None, "File that holds a bearer token. Default: KGC_TOKEN.")
    auth: str | None = setting(
        None, "Send the password as 'basic' or 'digest' only. Default: as the server asks.", one_of(("basic", "digest"))
    )
    ca_file: Path | None = setting(None, "PEM file of the certificate authorities to trust.")
    timeout: float = setting(
        120.0, "Seconds that a server may stay silent; a write gets ten times as long.", between(0.01, 86_400)
    )
    retries: int = setting(4, "Times to repeat a request that failed for a passing reason.", between(0, 20))
