"""The gate: reasons to keep the previous predictions."""

import math
from dataclasses import dataclass

from kgc_store.publish.publication import Run
from kgc_store.settings import Settings, between, setting

# With fewer type statements than this, losing a share of them is ordinary editing.
_FEW_TYPES = 100
_HELD_SHARE = 0.05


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
        was, now = published.learned, run.learned
        if "missing_share" in was and "no_confidence" in now:
            return f"this run can state no confidence: {now['no_confidence']}"
        before, after = was.get("quality"), now.get("quality")
        # Whoever picks another method expects another quality, and without a ranker it is another measure.
        same_method = was.get("model") == now.get("model") and ("missing_share" in was) == ("missing_share" in now)
        if not same_method or before is None or after is None:
            return None
        # Quality is a mean over the held-out facts, so on a small graph it varies widely by chance.
        held_out = max(1, _HELD_SHARE * min(run.facts, published.facts))
        standard_error = math.sqrt((before * (1 - before) + after * (1 - after)) / held_out)
        if before - after > max(self.max_quality_drop * before, 3 * standard_error):
            return f"backtest quality fell from {before:.3f} to {after:.3f}"
        return None
