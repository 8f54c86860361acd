"""From what a user names to the store that serves it."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import pyoxigraph as ox

from kgc_store.errors import InputError
from kgc_store.store.base import Store
from kgc_store.store.connection import Connection, is_url, redact
from kgc_store.store.embedded import EmbeddedStore
from kgc_store.store.files import syntax_of
from kgc_store.store.output_file import FileStore

if TYPE_CHECKING:
    import rdflib

Location: TypeAlias = "str | Path | ox.Store | rdflib.Graph | Store"

# What a URL has and a folder hardly ever: a scheme, a port, a login, a parameter, or a host before an endpoint's name.
_LIKE_A_URL = re.compile(
    r"^\s*\w{2,}:/|^[^/]*:\d+(/|$)|:[^/]*@|\?[\w-]+=|^(localhost|[\w-]+(\.[\w-]+)+)/(.*/)?(sparql|query)/?$"
)


def open_store(location: Location, connection: Connection | None = None, *, create: bool = False) -> Store:
    """Open a folder, an http(s) query URL, a `pyoxigraph.Store`, or an rdflib `Graph` or `Dataset`.

    Use it in a `with` block: a folder is locked until it is closed. Nothing is created without `create`.
    """
    if isinstance(location, Store):
        return location
    if isinstance(location, ox.Store):
        return EmbeddedStore(location)
    # rdflib and SPARQLWrapper take a while to import, and a folder needs neither.
    if isinstance(location, str) and is_url(location):
        from kgc_store.store.endpoint import EndpointStore

        return EndpointStore(location, connection or Connection())
    if isinstance(location, str | Path):
        return EmbeddedStore.open(_folder(str(location)), create=create)
    import rdflib

    from kgc_store.store.memory import RdflibStore

    if isinstance(location, rdflib.Graph):
        return RdflibStore(location)
    raise InputError(f"a {type(location).__name__} is no store; give a folder, a URL, or a pyoxigraph or rdflib store")


def open_output(location: Location, connection: Connection | None = None) -> Store:
    """Open a place for results: any store, or an RDF file, which every write replaces atomically."""
    if isinstance(location, str | Path) and not is_url(location):
        path = Path(location).expanduser()
        if syntax_of(path) and not path.is_dir():
            return FileStore(path)
    return open_store(location, connection)


def _folder(text: str) -> Path:
    path = Path(text).expanduser()
    if not text.strip():
        raise InputError("the store's name is empty; give a folder or an http(s) URL")
    if not path.exists() and _LIKE_A_URL.search(text):
        name = redact(text if "://" in text else f"://{text}").removeprefix("://")
        raise InputError(f"{name!r} is neither a folder nor an http(s) URL; start a URL with http:// or https://")
    return path
