"""The job file that `kgc init` writes."""

import json
from pathlib import Path

from kgc_store.declared import declared_in
from kgc_store.errors import InputError
from kgc_store.files import replacing
from kgc_store.job.config import JOB_FILE, absolute
from kgc_store.job.definition import GROUPS
from kgc_store.store import Connection, Store, open_store
from kgc_store.store.connection import is_url, redact
from kgc_store.store.links import is_iri
from kgc_store.store.sources import ACCEPTED, MANY_GRAPHS, source_graphs

_EXAMPLES = {
    "min-confidence": 0.7,
    "limit": 1000,
    "skip-predicate": ["rdf:type"],
    "time-budget": 600,
    "output-graph": "urn:kgc:predictions:nightly",
    "state": "state",
}


def write_job_file(
    store: str | Path, path: Path = JOB_FILE, connection: Connection | None = None, *, overwrite: bool = False
) -> dict[str, int]:
    """Write a job file for the store, with no secret in it. Returns the triples in each source graph."""
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists; edit it, or replace it with --force")
    connection = connection or Connection()
    with open_store(store, connection) as opened:
        sizes = _source_sizes(opened)
    lines = [
        "# A job for `kgc sync`. Any flag of `kgc sync --help` that takes a setting can be a key here.",
        "# Flags override KGC_* variables, which override this file. Paths count from this file's folder.",
        "",
        *_location("store", str(store), path.parent),
    ]
    for each in declared_in(Connection):
        if (value := getattr(connection, each.name)) != each.default:
            is_place = isinstance(value, Path) or is_url(value)
            lines += _location(each.key, str(value), path.parent) if is_place else [f"{each.key} = {_toml(value)}"]
    if 0 < len(sizes) <= MANY_GRAPHS and all(name == "default" or is_iri(name) for name in sizes):
        lines += [
            "",
            "# The graphs to learn from. Without this key, all are read, also those added later.",
            "graph = [",
        ]
        lines += [*(f"    {_toml(name)},  # {size:,} triples" for name, size in sizes.items()), "]"]
    else:
        lines += ["", f"# All graphs are read; there are {len(sizes):,} now. To name some:", '# graph = ["default"]']
    helps = {each.key: each.help for group in GROUPS.values() for each in declared_in(group)}
    for key, example in _EXAMPLES.items():
        lines += ["", f"# {helps[key]}", f"# {key} = {_toml(example)}"]
    with replacing(path) as file:
        file.write("\n".join([*lines, ""]).encode())
    return sizes


def _source_sizes(store: Store) -> dict[str, int]:
    sources, left_out = source_graphs(store)
    sizes = {"default": sum(store.sizes(scope).total() for scope in store.default_scopes(left_out, sources))}
    sizes |= {name: store.count(name) if is_iri(name) else 1 for name in sources if name != ACCEPTED}
    return {name: size for name, size in sizes.items() if size}


def _location(key: str, location: str, folder: Path) -> list[str]:
    if not is_url(location):
        path, folder = Path(absolute(location)), folder.resolve()
        return [f"{key} = {_toml(str(path.relative_to(folder) if path.is_relative_to(folder) else path))}"]
    if redact(location) == location:
        return [f"{key} = {_toml(location)}"]
    variable = "KGC_" + key.upper().replace("-", "_")
    hint = f"# The URL's user, password and parameters are left out: set user and password-file, or {variable}."
    return [hint, f"{key} = {_toml(redact(location))}"]


def _toml(value: object) -> str:
    """Strings, numbers and lists are spelt in TOML as in JSON."""
    return json.dumps(value, ensure_ascii=False)
