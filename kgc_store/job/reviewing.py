"""The settings of reviewing and serving, in a module that is cheap to import."""

from dataclasses import dataclass
from pathlib import Path

from kgc_store.settings import Settings, between, setting
from kgc_store.vocabulary import KGC


@dataclass(frozen=True, kw_only=True)
class Reviewing(Settings):
    """Who gives verdicts, and where accepted facts go."""

    reviewer: str | None = setting(None, "Name to record with each verdict. Default: the account's.")
    into: str = setting(KGC + "accepted", "Graph that takes accepted facts.")


@dataclass(frozen=True, kw_only=True)
class Serving(Settings):
    """Where the server listens, and what it lets a query cost."""

    host: str = setting("127.0.0.1", "Address to listen on. Any but loopback needs a token.")
    port: int = setting(8642, "Port to listen on; 0 takes a free one.", between(0, 65_535))
    access_token_file: Path | None = setting(
        None, "File that holds the token which visitors need. Default: KGC_ACCESS_TOKEN."
    )
    allowed_hosts: tuple[str, ...] = setting(
        (), "A name under which visitors reach the server (repeatable).", flag="--allow-host"
    )
    query_timeout: float = setting(8.0, "Seconds that a query may run.", between(0.1, 3600))
    max_rows: int = setting(100_000, "Rows or triples that a query may return.", between(1))
