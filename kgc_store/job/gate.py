"""The gate: reasons to keep the previous predictions."""

from dataclasses import dataclass

from kgc_store.publish.publication import Run
from kgc_store.settings import Settings, between, setting

# With fewer type statements than this, losing a share of them is ordinary editing.
_FEW_TYPES = 100


@dataclass(frozen=True, kw_only=True)
class Gate(Settings):
    """When a run is withheld. Both limits count from the run that is published."""

    max_shrink: float = setting(0.2, "Withhold if more than this share of facts or types is gone.", between(0, 1))
    max_quality_drop: float = setting(0.3, "Withhold if backtest quality fell by more than this share.", between(0, 1))

    def shrunk(self, run: Run, published: Run) -> str | None:
        sizes = {"facts": (published.facts, run.facts)}
        if published.types >= _FEW_TYPES:
            sizes["type statements"] = (published.types, run.types)
        for what, (before, after) in sizes.items():
            if after < (1 - self.max_shrink) * before:
                return f"the source shrank from {before:,} to {after:,} {what}"
        return None

    def worsened(self, run: Run, published: Run) -> str | None:
        before, after = published.learned.get("quality"), run.learned.get("quality")
        # Whoever picks another method expects another quality.
        same_method = published.learned.get("model") == run.learned.get("model")
        if same_method and before is not None and after is not None and after < (1 - self.max_quality_drop) * before:
            return f"backtest quality fell from {before:.3f} to {after:.3f}"
        return None
