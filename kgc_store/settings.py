"""Settings, each with its default, check and help in one place. Flags and job files derive from them."""

import difflib
import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self, TypeVar

from kgc_store.errors import InputError
from kgc_store.learn.models import COMPARATORS, MODELS

T = TypeVar("T")
Check = Callable[[Any], str | None]
"""Returns what would be accepted, or None if the value is fine."""


def setting(default: T, help: str, check: Check | None = None, flag: str | None = None) -> T:
    """Declare a field of a `Settings` class. `flag` replaces the flag derived from its name."""
    return field(default=default, metadata={"help": help, "check": check, "flag": flag})


def between(low: float, high: float = math.inf) -> Check:
    wanted = f"at least {low}" if high == math.inf else f"between {low} and {high}"
    return lambda value: None if low <= value <= high and math.isfinite(value) else wanted


def one_of(names: Collection[str]) -> Check:
    def check(value: str) -> str | None:
        close = difflib.get_close_matches(value.lower(), names, n=1)
        hint = f" (did you mean {close[0]}?)" if close else ""
        return None if value in names else f"one of {', '.join(names)}{hint}"

    return check


def _scheduler(address: str) -> str | None:
    found = re.fullmatch(r"((tcp|tls)://)?([\w.-]+|\[[0-9a-fA-F:.]+\]):(?P<port>[0-9]{1,5})", address)
    return None if not address or (found and int(found["port"]) < 2**16) else "tcp://HOST:PORT or tls://HOST:PORT"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A group of settings, checked when it is made. None means "not set"."""

    def __post_init__(self) -> None:
        for declared in fields(self):
            value, check = getattr(self, declared.name), declared.metadata["check"]
            if declared.default == () and isinstance(value, str):  # else it would be read letter by letter
                object.__setattr__(self, declared.name, (value,))
            if value is not None and check and (wanted := check(value)):
                raise InputError(f"{declared.name.replace('_', '-')} must be {wanted}, not {value!r}")


@dataclass(frozen=True, kw_only=True)
class Learning(Settings):
    """What is learned, and with how much effort."""

    model: str | None = setting(
        None, f"Embedding model: {', '.join(MODELS)}. Default: complex, or scale with --no-rerank.", one_of(MODELS)
    )
    dim: int | None = setting(None, "Embedding size k. Default: chosen for the model and the data.", between(1, 4096))
    distance: str | None = setting(
        None, f"Comparator δ: {', '.join(COMPARATORS)}. Default: the model's own.", one_of(COMPARATORS)
    )
    epochs: int | None = setting(None, "Train exactly this many epochs, with no early stopping.", between(1, 100_000))
    learning_rate: float | None = setting(None, "AdaGrad's step size. Default: the model's own.", between(1e-9))
    tune: bool = setting(False, "Pick k and δ on validation facts, from the paper's grid.")
    schema_weights: str = setting(
        "after", "Learn λ 'after' the embeddings, or 'joint'ly with them.", one_of(("after", "joint"))
    )
    weights_file: Path | None = setting(None, "Turtle file of λ values fixed by an expert; the rest are learned.")
    rerank: bool = setting(True, "Weigh all evidence and state a confidence; otherwise order by f_S alone.")
    missing_share: float | None = setting(
        None, "Share of the true facts that the store lacks. Default: estimated, else 0.05.", between(0, 0.9)
    )
    seed: int = setting(0, "Seed of every random choice.", between(0, 2**32 - 1))
    threads: int | None = setting(None, "Threads to use. Default: the cores available.", between(1, 1024))
    time_budget: float | None = setting(None, "Seconds that learning and predicting may take.", between(1))
    cluster: str | None = setting(
        None, "Address of a Dask scheduler whose workers share the work: tcp://HOST:PORT.", _scheduler
    )

    def anywhere(self) -> Self:
        """Without the settings that only say where the work is done."""
        return replace(self, threads=None, cluster=None)


@dataclass(frozen=True, kw_only=True)
class Selection(Settings):
    """Which predictions are kept."""

    limit: int | None = setting(None, "Most predictions to write. Default: 100,000, or 1,000 by f_S alone.", between(0))
    min_confidence: float | None = setting(None, "Least confidence to write. Default: 0.5.", between(0, 1))
    precision: float | None = setting(None, "Write the longest list expected to be this often right.", between(0, 1))
    predicates: tuple[str, ...] = setting((), "Predict only this predicate (repeatable).", flag="--predicate")
    skip_predicates: tuple[str, ...] = setting(
        (), "Never predict this predicate (repeatable).", flag="--skip-predicate"
    )
