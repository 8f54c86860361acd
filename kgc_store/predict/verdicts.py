"""What people's verdicts say about the model's confidence."""

import math
from dataclasses import dataclass

import numpy as np

from kgc_store.arrays import Bools, Floats

LEAST_VERDICTS = 10
"""Fewer are anecdotes, and should not move every confidence."""
_CHOSEN_WEIGHT, _CHOSEN_IN_ALL = 0.5, 50
_SHIFT_SPREAD, _SLOPE_SPREAD = 0.7, 0.3
_SLOPES, _MOST_SHIFT = (0.25, 1.5), 4.0
_Z = 1.959964


def _log_odds(chances: Floats) -> Floats:
    chances = np.clip(np.asarray(chances, np.float64), 1e-15, 1 - 1e-15)
    return np.asarray(np.log(chances / (1 - chances)))


def _chances(log_odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-log_odds)))


@dataclass(frozen=True)
class Correction:
    """Corrected log odds = slope × the model's + shift. The slope is positive, so the order stays."""

    slope: float = 1.0
    shift: float = 0.0

    def __call__(self, confidences: Floats) -> Floats:
        return _chances(self.slope * _log_odds(confidences) + self.shift)

    def inverse(self, corrected: Floats) -> Floats:
        return _chances((_log_odds(corrected) - self.shift) / self.slope)


def fit_correction(confidences: Floats, accepted: Bools, sampled: Bools) -> Correction | None:
    """Logistic regression of the verdicts on the model's own, uncorrected confidence, with a prior of no change.

    People choose which predictions to judge, and tend to pick the plainly right or wrong. Those verdicts therefore
    weigh less than the ones on a random sample, and together no more than a small sample.
    """
    if len(confidences) < LEAST_VERDICTS:
        return None
    from scipy.optimize import minimize  # slow to import

    weights = np.where(sampled, 1, min(_CHOSEN_WEIGHT, _CHOSEN_IN_ALL / max(int((~sampled).sum()), 1)))
    basis = np.column_stack([_log_odds(confidences), np.ones(len(confidences))])
    start, precision = np.array([1.0, 0.0]), np.array([_SLOPE_SPREAD, _SHIFT_SPREAD]) ** -2

    def loss(x: Floats) -> tuple[float, Floats]:
        z, moved = basis @ x, x - start
        value = weights @ (np.logaddexp(0, z) - accepted * z) + precision @ moved**2 / 2
        return value, basis.T @ (weights * (_chances(z) - accepted)) + precision * moved

    slope, shift = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[_SLOPES, (-_MOST_SHIFT, _MOST_SHIFT)]).x
    return Correction(round(float(slope), 6), round(float(shift), 6))


def wilson_interval(hits: int, trials: int) -> tuple[float, float]:
    """The 95% interval of a share (Wilson 1927), which stays inside 0 to 1 for few trials."""
    centre = (hits + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * math.sqrt(hits * (trials - hits) / trials + _Z**2 / 4) / (trials + _Z**2)
    return max(centre - half, 0.0), min(centre + half, 1.0)
