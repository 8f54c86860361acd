"""The share of the true facts that a store lacks, from a backtest's surest candidates (Elkan and Noto 2008).

Candidates that are surely true were either held out or missing, so the two counts among them show the ratio.
Exceptions to a pattern look just like missing facts, which makes this an upper bound. It is therefore believed at
once if it is below the assumption, and above it only if the level is flat and predicates agree on it.
"""

from dataclasses import dataclass

import numpy as np

from kgc_store.arrays import Bools, Floats, Ints

ASSUMED_MISSING = 0.05
_SURE = 0.93  # the share of even the surest candidates that is taken to be true
_MOST_MISSING = 0.6
_BELIEVED = (1.35, 1.8)


@dataclass(frozen=True)
class Outcomes:
    """What became of a backtest's candidates."""

    labels: Bools
    groups: Ints
    """Each one's predicate, or class."""
    copies: Bools
    """Those whose two entities are linked already."""
    n_held: int
    held_share: float
    folds: int

    def ratio(self, true: Ints, false: Ints, deviations: float) -> Floats:
        """Missing for each held-out fact, some standard deviations off. Every fold shows the same missing facts."""
        distinct = false / self.folds + 0.5
        spread = np.sqrt(1 / (distinct + 1) + 1 / (true + 1))
        slack = max(deviations, 0) ** 2 / 4  # a count of none still leaves room for a few
        return np.asarray(self.folds * (distinct * np.exp(deviations * spread) + slack) / (true + 0.5))

    def share(self, ratio: Floats) -> float:
        return float(self.held_share * ratio / (1 + self.held_share * ratio))


def _below_assumption(outcomes: Outcomes, order: Ints) -> float | None:
    # Stores often keep inverses complete by machine, which says nothing about their gaps.
    labels = outcomes.labels[order[~outcomes.copies[order]]]
    if not len(labels):
        return None
    true, false = np.cumsum(labels, dtype=np.int64), np.cumsum(~labels, dtype=np.int64)
    bounds = outcomes.ratio(true, false, 3)
    best = int(np.argmin(bounds))
    # The nearer the bound is to the assumption, the more that counts: a little noise must not flip the result.
    doubt = (outcomes.share(bounds[best]) / ASSUMED_MISSING) ** 4
    found = outcomes.share(outcomes.ratio(true[best], false[best], 0))
    return found + doubt * (ASSUMED_MISSING - found) if doubt < 1 else None


def _level(outcomes: Outcomes, top: Ints) -> float:
    """The least share that the `top` candidates show, if they are on a level; else 0."""
    labels = outcomes.labels[top]
    level = outcomes.ratio(labels.sum(), (~labels).sum(), 0)

    def agree(parts: Ints) -> bool:
        """At least two parts, with most of the candidates, are at the level, and none is clearly surer."""
        true = np.bincount(parts[labels], minlength=parts.max() + 1)
        false = np.bincount(parts) - true
        telling = true + false >= 8 * (1 + level)
        surer = telling & (outcomes.ratio(true, false, 2.5) < level / 1.1)
        near = telling & ~surer & (outcomes.ratio(true, false, -2) < 1.1 * level)
        return bool(near.sum() >= 2 and true[near].sum() > labels.sum() / 2 and not surer.any())

    least = outcomes.share(_SURE * outcomes.ratio(labels.sum(), (~labels).sum(), -1))
    flat = agree(2 * np.arange(len(top)) // len(top)) and agree(outcomes.groups[top])
    return least if flat and least < _MOST_MISSING else 0


def estimate_missing(outcomes: Outcomes, order: Ints) -> tuple[float, str]:
    """The share, and whether it is "estimated" or "assumed". `order` lists the candidates best first."""
    if (share := _below_assumption(outcomes, order)) is not None:
        return share, "estimated"
    found = np.cumsum(outcomes.labels[order])

    def tops(parts: tuple[float, ...], least: int) -> list[Ints]:
        """The best candidates, down to where they include these parts of the held-out facts."""
        ends = np.searchsorted(found, [max(part * outcomes.n_held, least) for part in parts])
        return [order[:end] for end in ends[ends < len(order)]]

    levels = [level for top in tops((0.08, 0.2), 60) if (level := _level(outcomes, top))]
    share = float(np.mean(levels)) if levels else 0
    # A gentle slope can pass for a level. The very surest candidates then show a smaller share, which stands.
    for top in tops((0.01, 0.02, 0.04), 120):
        labels = outcomes.labels[top]
        seen, least = (outcomes.share(_SURE * outcomes.ratio(labels.sum(), (~labels).sum(), k)) for k in (0, -1))
        share = least if seen < share else share
    # A level just above the assumption is as likely a pattern with exceptions, so belief in it grows with the gap.
    belief = float(np.interp(share / ASSUMED_MISSING, _BELIEVED, (0, 1)))
    return ASSUMED_MISSING + belief * (share - ASSUMED_MISSING), "estimated" if belief else "assumed"
