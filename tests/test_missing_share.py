"""The estimate of the missing share, on made-up backtests."""

import numpy as np
import pytest

from kgc_store.predict.confidence import Calibration
from kgc_store.predict.missing_share import Outcomes, estimate_missing


def estimate(missing, true=1.0, predicates=3, copies=False):
    """The surest 8,000 candidates are this often true, and as many after them never are."""
    rng = np.random.default_rng(0)
    held = 0.05 * (1 - missing)
    labels = np.append(rng.random(8000) < held / (held + missing / true), np.zeros(8000, bool))
    outcomes = Outcomes(labels, rng.integers(predicates, size=16_000), np.full(16_000, copies), 8000, 0.05, 1)
    return estimate_missing(outcomes, np.arange(16_000))


@pytest.mark.parametrize("missing", [0, 0.02, 0.1, 0.3])
def test_a_clear_level_gives_about_the_share_and_hardly_more(missing):
    share, source = estimate(missing)
    assert source == "estimated"
    assert 0.75 * missing <= share <= missing + 0.005


@pytest.mark.parametrize(
    "case", [{"missing": 0.05}, {"missing": 0.05, "true": 0.75}, {"missing": 0.3, "predicates": 1}]
)
def test_exceptions_are_not_taken_for_missing_facts(case):
    assert estimate(**case) == (0.05, "assumed")


def test_complete_copies_do_not_make_a_store_look_complete():
    assert estimate(0, copies=True) == (0.05, "assumed")


def test_a_gentle_slope_is_no_level():
    rng = np.random.default_rng(0)
    labels = rng.random(20_000) < np.interp(np.arange(20_000), [0, 400, 2400, 20_000], [0.45, 0.36, 0.32, 0.05])
    outcomes = Outcomes(labels, rng.integers(3, size=20_000), np.zeros(20_000, bool), 9000, 0.05, 1)
    assert estimate_missing(outcomes, np.arange(20_000))[0] < 0.055


@pytest.mark.parametrize(
    ("share", "source", "left"), [(0.2, "estimated", 0.152), (0.06, "estimated", 0.05), (0.2, "set", 0.2)]
)
def test_an_estimated_share_falls_as_the_store_fills_its_gaps(share, source, left):
    before = Calibration(np.array([0.0, 1.0]), np.array([0.0, np.log(4)]), share, source)
    scores = np.ones(10_000)
    after = before.after_change(scores, np.arange(10_000) < 2500, 0.002)
    assert after.missing_share == pytest.approx(left, abs=0.001)
    odds = 4 * (left / (1 - left)) / (share / (1 - share))
    assert after.confidence(scores[:1]) == pytest.approx(odds / (1 + odds), abs=0.01)
