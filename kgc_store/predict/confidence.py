"""From a ranker's score to the chance that a candidate is true.

A backtest labels a candidate true only if it was held out, so a fact that the store really lacks counts as false.
With c facts held out for each one missing, a candidate whose chance is q in the final run is labelled true with
probability p = cq / (1 + cq). The map from score to q is fitted through that link, on scores taken out of fold.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from kgc_store.arrays import Bools, Floats
from kgc_store.predict.missing_share import ASSUMED_MISSING, Outcomes, estimate_missing

_CEILING = 0.995
_LEAST_SLOPE = 0.05
_RISE = 3.0
_SURE = 0.7
_DOUBT = 20  # unconfirmed candidates counted beyond those seen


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

    def after_change(self, scores: Floats, confirmed: Bools, removed: float) -> "Calibration":
        """Once the store has gained the `confirmed` ones of these candidates, and lost a share of its facts.

        The confirmed part of the sure candidates is the part of all gaps that was filled. Only a share that was
        estimated above the assumption moves, and no further down than to that.
        """
        sure, share = self.confidence(scores) > _SURE, self.missing_share
        if self.source != "estimated" or share <= ASSUMED_MISSING:
            return self
        left = max(share * (1 - confirmed[sure].sum() / (sure.sum() + _DOUBT)) + removed, ASSUMED_MISSING)
        return replace(self, log_odds=self.log_odds + float(logit(left) - logit(share)), missing_share=float(left))


def held_per_missing(held_share: float, missing_share: float) -> float:
    """c. The held-out share is of the store's facts, the missing share of all true ones."""
    missing_share = max(missing_share, 1e-4)
    return held_share * (1 - missing_share) / missing_share


def calibrate(scores: Floats, outcomes: Outcomes, missing_share: float | None) -> Calibration:
    """A `missing_share` of None is estimated or assumed."""
    from scipy.optimize import minimize  # slow to import, and a saved model does not need it

    order, source = np.argsort(-scores, kind="stable"), "set"
    scores, labels = scores[order].astype(np.float64), outcomes.labels[order]
    if missing_share is None:
        missing_share, source = estimate_missing(outcomes, order)
    c = held_per_missing(outcomes.held_share, missing_share)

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
