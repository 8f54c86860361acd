"""The fields of a settings group, as flags, variables, job files and run records name them."""

from dataclasses import dataclass, fields
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from kgc_store.settings import Settings


@dataclass(frozen=True)
class Declared:
    """One field of a settings group, as users meet it."""

    name: str
    key: str
    """Its name in the job file, and after `--` on the command line."""
    kind: type
    repeatable: bool
    default: Any
    help: str

    @property
    def variable(self) -> str:
        return "KGC_" + self.key.upper().replace("-", "_")


def declared_in(group: type[Settings]) -> tuple[Declared, ...]:
    hints, found = get_type_hints(group), []
    for each in fields(group):
        hint = hints[each.name]
        if isinstance(hint, UnionType):
            hint = next(member for member in get_args(hint) if member is not NoneType)
        repeatable = get_origin(hint) is tuple
        key = (each.metadata["flag"] or each.name.replace("_", "-")).removeprefix("--")
        kind = get_args(hint)[0] if repeatable else hint
        found.append(Declared(each.name, key, kind, repeatable, each.default, each.metadata["help"]))
    return tuple(found)
