"""What one run publishes, as plain data that turns into RDF or JSON without the model."""

import re
import secrets
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

from kgc_store import __version__

Triple = tuple[str, str, str]
PUBLISHED, UNCHANGED, WITHHELD, ROLLED_BACK = "published", "unchanged", "withheld", "rolled-back"
RUN_ID = re.compile(r"\d{8}T\d{6}-[0-9a-f]{6}")


def timestamp(time: datetime) -> str:
    """An xsd:dateTime in UTC. Milliseconds tell the runs of one job apart."""
    return time.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def now() -> str:
    return timestamp(datetime.now(UTC))


def _new_id() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(3)}"


class Record(NamedTuple):
    """One published prediction."""

    subject: str
    predicate: str
    object: str
    score: float
    confidence: float | None
    first_seen: str
    first_confidence: float | None
    """What it was first proposed with, which fixes its band in the track record."""
    outside_domain: bool = False
    outside_range: bool = False
    rules: Collection[str] = ()

    @property
    def triple(self) -> Triple:
        return self[:3]


@dataclass(frozen=True, kw_only=True)
class Run:
    """One run, as the history keeps it."""

    id: str = field(default_factory=_new_id)
    status: str = PUBLISHED
    reason: str | None = None
    started: str = field(default_factory=now)
    ended: str | None = None
    version: str = __version__
    facts: int = 0
    types: int = 0
    written: int = 0
    deductions: int | None = None
    """Triples in the graph of deductions, if the run wrote one."""
    source_graphs: list[str] = field(default_factory=list)
    left_out: dict[str, int] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    learned: dict[str, Any] = field(default_factory=dict)
    """The model's summary, less its curves."""
    changes: dict[str, int] = field(default_factory=dict)
    """How many predictions are new, withdrawn, confirmed and rejected."""
    track_record: list[dict[str, Any]] = field(default_factory=list)
    previous: str | None = None
    """The run that a rollback restores."""
    restores: str | None = None
    inputs: dict[str, str] = field(default_factory=dict)
    """A hash of each thing that the result depends on."""
    model_id: str | None = None
    """The run that trained the model."""

    def __post_init__(self) -> None:
        # Runs are read back from stores and files, and their ids become file names.
        if not all(RUN_ID.fullmatch(each) for each in (self.id, self.previous, self.restores, self.model_id) if each):
            raise ValueError("not the id of a run")


@dataclass(frozen=True, kw_only=True)
class Publication:
    """A run and its predictions, best first."""

    run: Run
    records: list[Record]
    rules: dict[str, str] = field(default_factory=dict)
    """The N-Triples of each rule that a record cites, by the rule's IRI."""
    weights: dict[str, tuple[float, float]] = field(default_factory=dict)
    gone: dict[str, list[Record]] = field(default_factory=dict)
    """The records of the run before that are withdrawn, confirmed or rejected."""

    def without(self, triples: Collection[Triple]) -> Self:
        return replace(self, records=[record for record in self.records if record.triple not in triples])

    @property
    def new(self) -> list[Record]:
        return [record for record in self.records if record.first_seen == self.run.started]
