"""From a ranker's score to the chance that a candidate is true.

A backtest labels a candidate true only if it was held out, so a fact that the store really lacks counts as false.
With c facts held out for each one missing, a candidate whose chance is q in the final run is labelled true with
probability p = cq / (1 + cq). The map from score to q is fitted through that link, on scores taken out of fold.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from kgc_store.arrays import Bools, Floats, Ints

ASSUMED_MISSING = 0.05
_CEILING = 0.995
_LEAST_SLOPE = 0.05
_EXCEPTIONS = 0.01
_RISE = 3.0


@dataclass(frozen=True)
class Calibration:
    """The log odds of q rise piecewise linearly with the score, and strictly."""

    knots: Floats
    log_odds: Floats
    missing_share: float
    source: str
    """Of the missing share: "estimated", "assumed" or "set"."""

    def confidence(self, scores: Floats) -> Floats:
        scores = scores.astype(np.float64)
        beyond = np.minimum(scores - self.knots[0], 0) + _LEAST_SLOPE * np.maximum(scores - self.knots[-1], 0)
        return np.asarray(_CEILING * expit(np.interp(scores, self.knots, self.log_odds) + beyond))


def held_per_missing(held_share: float, missing_share: float) -> float:
    """c. The held-out share is of the store's facts, the missing share of all true ones."""
    missing_share = max(missing_share, 1e-4)
    return held_share * (1 - missing_share) / missing_share


def estimate_missing(labels: Bools, groups: Ints, n_held: int, held_share: float, folds: int) -> tuple[float, str]:
    """The share of facts that the store lacks, from candidates ordered best first (Elkan and Noto 2008).

    Candidates that are surely true were either held out or missing, so the two counts among them show the ratio.
    Exceptions to a pattern look just like missing facts, which makes this an upper bound. It is therefore believed
    at once if it is below the assumption, and above it only if the level is flat and predicates agree on it.
    """

    def ratio(true: Ints, false: Ints, deviations: float) -> Floats:
        """Missing for each held-out fact, some standard deviations off. Every fold shows the same missing facts."""
        distinct = false / folds + 0.5
        spread = np.sqrt(1 / (distinct + 1) + 1 / (true + 1))
        return np.asarray(
            folds * distinct / (true + 0.5) * np.exp(deviations * spread)
            + deviations**2 * folds / (4 * true + 2) * (deviations > 0)
        )

    def share(missing_per_held: Floats) -> float:
        return float(held_share * missing_per_held / (1 + held_share * missing_per_held))

    true, false = np.cumsum(labels, dtype=np.int64), np.cumsum(~labels, dtype=np.int64)
    bounds = ratio(true, false, 3)
    best = int(np.argmin(bounds))
    if share(bounds[best]) < ASSUMED_MISSING:
        # The nearer the bound is to the assumption, the more that counts: a little noise must not flip the result.
        found, doubt = share(ratio(true[best], false[best], 0)), (share(bounds[best]) / ASSUMED_MISSING) ** 4
        return found + doubt * (ASSUMED_MISSING - found), "estimated"

    top = int(np.searchsorted(true, max(0.2 * n_held, 60)))
    if top >= len(labels):
        return ASSUMED_MISSING, "assumed"
    level = ratio(true[top], false[top], 0)

    def agree(parts: Ints) -> bool:
        hits = np.bincount(parts[labels[:top]], minlength=parts.max() + 1)
        misses = np.bincount(parts) - hits
        hits, misses = (count[hits + misses >= 8 * (1 + level)] for count in (hits, misses))
        near = (ratio(hits, misses, -2) < 1.1 * level) & (ratio(hits, misses, 2) > level / 1.1)
        return len(near) >= 2 and bool(near.all())

    least = share(ratio(true[top], false[top], -1)) - _EXCEPTIONS
    if 2 * ASSUMED_MISSING < least < 0.6 and agree(2 * np.arange(top) // top) and agree(groups[:top]):
        return least, "estimated"
    return ASSUMED_MISSING, "assumed"


def calibrate(
    scores: Floats, labels: Bools, groups: Ints, n_held: int, held_share: float, folds: int, missing_share: float | None
) -> Calibration:
    """`groups` gives each candidate's predicate, or class. A `missing_share` of None is estimated or assumed."""
    from scipy.optimize import minimize  # slow to import, and a saved model does not need it

    order = np.argsort(-scores, kind="stable")
    scores, labels = scores[order].astype(np.float64), labels[order]
    source = "set"
    if missing_share is None:
        missing_share, source = estimate_missing(labels, groups[order], n_held, held_share, folds)
    c = held_per_missing(held_share, missing_share)

    # Enough true candidates lie between knots to place each; small backtests get few.
    true = scores[labels] if labels.any() else scores
    pieces = int(np.clip(len(true) // 60, 2, 8))
    knots = np.quantile(true, np.linspace(0.01, 0.99, pieces + 1)) + 1e-3 * np.arange(pieces + 1)
    edges = np.unique(np.geomspace(1, len(scores), 3000).astype(int) - 1)
    sizes = np.diff(edges, append=len(scores))
    centres, hits = np.add.reduceat(scores, edges) / sizes, np.add.reduceat(labels, edges)
    widths = np.diff(knots)
    basis = np.column_stack([np.ones(len(centres)), np.clip(centres[:, None] - knots[:-1], 0, widths)])
    beyond = np.minimum(centres - knots[0], 0) + _LEAST_SLOPE * np.maximum(centres - knots[-1], 0)

    stiffness = (widths / _RISE) ** 2

    def loss(x: Floats) -> tuple[float, Floats]:
        q = np.clip(expit(basis @ x + beyond), 1e-12, 1)
        # The prior on slopes stops the top from racing to certainty, where the labels can no longer tell.
        value = (sizes * np.log1p(c * q) - hits * np.log(q)).sum() + 0.5 * (stiffness * x[1:] ** 2).sum()
        return value, basis.T @ ((sizes * c * q / (1 + c * q) - hits) * (1 - q)) + np.append(0, stiffness * x[1:])

    start = np.append(np.log(max(labels.mean(), 1e-9) / c) - 1, np.full(pieces, 0.5))
    fit = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(-40, 10)] + [(_LEAST_SLOPE, None)] * pieces).x
    return Calibration(knots, np.cumsum(fit * np.append(1, widths)), missing_share, source)
