"""How good a list of predictions is, as plain data for reports."""

from typing import Any

import numpy as np

from kgc_store.arrays import Bools, Floats, Ints
from kgc_store.learn.adjacency import runs
from kgc_store.predict.confidence import Calibration, held_per_missing


def report_card(scores: Floats, hits: Bools, wanted: int) -> dict[str, float]:
    """For candidates of which `hits` are among `wanted` hidden facts.

    `top`: precision of the best, taking a tenth as many as were hidden. `all`: the same, taking as many.
    `yield_at_80`, `yield_at_90`: the share of hidden facts in the longest list that is so precise.
    """
    found = np.append(0, np.cumsum(hits[np.argsort(-scores, kind="stable")]))
    card = {
        name: float(found[min(size, len(hits))] / size)
        for name, size in (("top", max(1, wanted // 10)), ("all", max(1, wanted)))
    }
    for percent in (80, 90):
        precise = found[100 * found >= percent * np.arange(len(found))]
        card[f"yield_at_{percent}"] = float(precise.max() / max(1, wanted))
    return card


def cards_by_predicate(triples: Ints, scores: Floats, hits: Bools, hidden: Ints) -> dict[int, dict[str, float]]:
    order = np.argsort(triples[:, 1], kind="stable")
    own = {int(triples[order[run.start], 1]): order[run] for run in runs(triples[order, 1])}
    predicates, counts = np.unique(hidden[:, 1], return_counts=True)
    return {
        p: {"hidden": n, **report_card(scores[own.get(p, order[:0])], hits[own.get(p, order[:0])], n)}
        for p, n in zip(predicates.tolist(), counts.tolist(), strict=True)
    }


def backtest_report(
    triples: Ints, scores: Floats, labels: Bools, held: Ints, held_share: float, calibration: Calibration
) -> dict[str, Any]:
    """A backtest's curves. `precision` and `observed` allow for the facts that the store really lacks; cards do not."""
    c = held_per_missing(held_share, calibration.missing_share)

    def corrected(level: float) -> float:
        return float(min(1, level / (c * (1 - level) + 1e-12)))

    order = np.argsort(-scores, kind="stable")
    confidence, found = calibration.confidence(scores[order]), np.cumsum(labels[order])
    sizes = np.unique(np.geomspace(min(20, len(scores)), min(len(scores), 3 * len(held) + 20), 40).astype(int))
    bands = np.minimum(confidence * 10, 9).astype(int)
    return {
        "held_out": len(held),
        "candidates": len(scores),
        "reachable": float(found[-1] / len(held)),
        **report_card(scores, labels, len(held)),
        "precision_curve": [
            {"candidates": n, "found": int(found[n - 1]), "precision": corrected(found[n - 1] / n)}
            for n in sizes.tolist()
        ],
        "calibration": [
            {
                "count": run.stop - run.start,
                "confidence": float(confidence[run].mean()),
                "observed": corrected(labels[order[run]].mean()),
            }
            for run in runs(bands)[::-1]
        ],
        "by_predicate": cards_by_predicate(triples, scores, labels, held),
    }
