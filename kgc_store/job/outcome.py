"""What a run reports to its caller."""

from dataclasses import dataclass, field
from typing import Any

from kgc_store.publish.publication import Publication, Run


@dataclass(frozen=True, kw_only=True)
class Outcome:
    run: Run
    """Its status is published, unchanged, withheld or rolled-back: in a dry run, what would have been."""
    published: Run | None
    """The run whose predictions the store holds now."""
    publication: Publication | None = None
    """What was published, or would have been."""
    dry_run: bool = False
    notes: list[str] = field(default_factory=list)
    """Trouble that the run got around."""

    @property
    def status(self) -> str:
        return self.run.status

    @property
    def written(self) -> int:
        return 0 if self.dry_run else self.run.written

    def to_json(self) -> dict[str, Any]:
        return run_json(self.run) | {
            "written": self.written,
            "predictions": self.run.written if self.publication else self.published.written if self.published else 0,
            "published_run": self.published and self.published.id,
            "dry_run": self.dry_run,
            "notes": self.notes,
        }


def run_json(run: Run) -> dict[str, Any]:
    """A run as `--json` shows it."""
    shown = (
        "status",
        "reason",
        "started",
        "ended",
        "version",
        "facts",
        "types",
        "written",
        "deductions",
        "source_graphs",
        "left_out",
    )
    return {
        "run": run.id,
        **{name: getattr(run, name) for name in shown},
        **(dict.fromkeys(("new", "withdrawn", "confirmed", "rejected"), 0) | run.changes),
        **run.learned,
        "settings": run.settings,
        "track_record": run.track_record,
    }
