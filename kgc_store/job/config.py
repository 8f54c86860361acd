"""Where settings come from: flags override the environment, which overrides the job file."""

import difflib
import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from kgc_store.declared import Declared, declared_in
from kgc_store.errors import InputError
from kgc_store.settings import Settings
from kgc_store.store.connection import is_url

JOB_FILE = Path("kgc.toml")
S = TypeVar("S", bound=Settings)

_FILE, _VARIABLE, _FLAG = 1, 2, 3
_WANTED = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes", Path: "a path"}
_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def absolute(location: str | Path, folder: Path = Path()) -> str:
    """One spelling of a store's location, whatever the working directory."""
    return str(location) if is_url(location) else str((folder / Path(location).expanduser()).resolve())


@dataclass(frozen=True)
class JobFile:
    """The checked contents of a job file. Paths in it count from its own folder, as cron starts anywhere."""

    store: str | None = None
    values: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path, groups: Iterable[type[Settings]]) -> "JobFile":
        try:
            table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}; `kgc init STORE` writes a job file") from error
        except ValueError as error:
            raise InputError(f'{path} is not TOML in UTF-8: {error}; a line reads like model = "transe"') from error
        known = {each.key: each for group in groups for each in declared_in(group)}
        known["store"] = Declared("store", "store", str, False, None, "")
        values = {}
        for written, value in table.items():
            key = written.lower().replace("_", "-")
            if isinstance(value, dict):
                raise InputError(f"{path} has a section [{written}]; remove that line, as all keys are at the top")
            if key not in known:
                close = difflib.get_close_matches(key, known, n=1)
                remedy = f"did you mean {close[0]}?" if close else "the keys are the flags of `kgc sync --help`"
                raise InputError(f"{path} has an unknown key {written!r}; {remedy}")
            if key in values:
                raise InputError(f"{path} sets {key} twice; keep one")
            values[key] = _from_file(known[key], value, path)
        values |= {key: absolute(values[key], path.parent) for key in ("store", "output-store") if values.get(key)}
        return cls(values.pop("store", None), values)

    def resolve(self, group: type[S], flags: Mapping[str, Any]) -> S:
        """The group, from `flags` by key (None if not given), then the environment, then this file."""
        chosen, ranks = {}, {}
        for each in declared_in(group):
            name = each.name
            if flags.get(each.key) not in (None, []):
                chosen[name], ranks[name] = tuple(flags[each.key]) if each.repeatable else flags[each.key], _FLAG
            elif text := os.environ.get(each.variable, "").strip():
                chosen[name], ranks[name] = _from_environment(each, text), _VARIABLE
            elif each.key in self.values:
                chosen[name], ranks[name] = self.values[each.key], _FILE
        if "user" in chosen:  # a user and a token are two answers to one question
            token = max(ranks.get("token_file", 0), _VARIABLE if os.environ.get("KGC_TOKEN") else 0)
            chosen.pop("token_file" if ranks["user"] > token else "user", None)
        return group(**chosen)


def _from_file(setting: Declared, value: Any, path: Path) -> Any:
    def one(item: Any) -> Any:
        if setting.kind is Path and isinstance(item, str):
            return path.parent / Path(item).expanduser()
        if setting.kind is float and type(item) is int:
            return float(item)
        if type(item) is setting.kind:
            return item
        raise InputError(f"{setting.key} in {path} must be {_WANTED[setting.kind]}, not {item!r}")

    return tuple(map(one, value if isinstance(value, list) else [value])) if setting.repeatable else one(value)


def _from_environment(setting: Declared, text: str) -> Any:
    try:
        if setting.repeatable:
            return tuple(map(setting.kind, text.split()))
        return _TRUTH[text.lower()] if setting.kind is bool else setting.kind(text)
    except (KeyError, ValueError):
        raise InputError(f"{setting.variable} must be {_WANTED[setting.kind]}, not {text!r}") from None
