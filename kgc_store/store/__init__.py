"""The only code that speaks SPARQL or HTTP. Names load on first use, so that `kgc --help` stays quick."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kgc_store.store.base import Rows as Rows
    from kgc_store.store.base import Store as Store
    from kgc_store.store.base import StoreBusyError as StoreBusyError
    from kgc_store.store.connection import Connection as Connection
    from kgc_store.store.labels import prefixes as prefixes
    from kgc_store.store.labels import read_labels as read_labels
    from kgc_store.store.links import Links as Links
    from kgc_store.store.loading import load_files as load_files
    from kgc_store.store.loading import read_file_links as read_file_links
    from kgc_store.store.opening import open_output as open_output
    from kgc_store.store.opening import open_store as open_store
    from kgc_store.store.sources import read_links as read_links
    from kgc_store.store.texts import query_text as query_text

_MODULES = {
    "Connection": "connection",
    "Links": "links",
    "Rows": "base",
    "Store": "base",
    "StoreBusyError": "base",
    "load_files": "loading",
    "open_output": "opening",
    "open_store": "opening",
    "prefixes": "labels",
    "query_text": "texts",
    "read_file_links": "loading",
    "read_labels": "labels",
    "read_links": "sources",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
