"""Everything that speaks for or against a candidate, as one row of numbers: half from each of its two slots."""

from contextlib import closing
from dataclasses import dataclass

import numpy as np

from kgc_store.arrays import Floats, Ints, blocks, run_starts
from kgc_store.learn import constants, walks
from kgc_store.learn.adjacency import runs
from kgc_store.learn.effort import Effort
from kgc_store.learn.embeddings import reverse
from kgc_store.learn.paths import PathRules
from kgc_store.learn.penalties import outside
from kgc_store.learn.selection import company, likeness
from kgc_store.predict.survey import Pool, Survey

PARTS = {
    "embeddings": ("score", "probability", "lead", "against known", "norm", "likest", "second likest", "likeness"),
    "schema": ("penalty", "outside"),
    "slots": (
        "rate",
        "count",
        "empty",
        "degree",
        "usual count",
        "several",
        "rarity",
        "same kind",
        "most",
        "least",
        "item",
        "named",
    ),
    "paths": walks.EVIDENCE,
    "constants": constants.EVIDENCE,
    "pair": ("cosine", "loop"),
}
COLUMNS = [(part, name) for part, names in PARTS.items() for name in names]
"""Of one side. A row holds those of the query's own slot, then those of its answer's."""

_TASK = 50_000
_ODDS = [COLUMNS.index(("paths", name)) for name in walks.EVIDENCE[3:8]]
_ODDS += [COLUMNS.index(("constants", name)) for name in (*constants.EVIDENCE[:6], "mean")]
_SUMS = [COLUMNS.index(("paths", name)) for name in ("any", "walk", "paths", "unexplained")]
_SUMS += [COLUMNS.index(("constants", name)) for name in ("any", "cosine", "common neighbours", "direct links")]


def _parts(run: slice) -> list[slice]:
    """Of equal size, so that workers finish together."""
    length = run.stop - run.start
    return blocks(length, -(-length // -(-length // _TASK)))


@dataclass(frozen=True)
class Evidence:
    survey: Survey
    rules: PathRules
    kept: float = 1.0
    """Shrinks the rules' confidences to what they would be with a share of facts held out, as the ranker knows them."""

    def describe(self, queries: Ints, effort: Effort, stage: str | None = None) -> tuple[Ints, Floats, Ints]:
        """Distinct queries with their rows, and by side their rules: two paths, then a body slot and its support.

        If the time runs out, the queries of the smaller predicates are left out.
        """
        rows = np.empty((len(queries), 2, len(COLUMNS)), np.float16)
        rules = np.empty((len(queries), 2, 4), np.int32)
        sides, places = (queries, reverse(queries)), []
        for side, asked in enumerate(sides):
            order = np.argsort(asked[:, 1].astype(np.int64) * self.survey.graph.n_entities + asked[:, 0], kind="stable")
            places += [(side, order[run][part]) for run in runs(asked[order, 1]) for part in _parts(run)]
        predicates = queries[:, 1] >> 1
        sizes, done = np.bincount(predicates), np.zeros(len(queries), np.int8)
        places.sort(key=lambda place: (-sizes[predicates[place[1][0]]], predicates[place[1][0]]))
        tasks = [sides[side][at].astype(np.int32) for side, at in places]
        with closing(effort.spread(Evidence._side, tasks, self, stage=stage)) as results:
            for (side, at), described in zip(places, results, strict=True):
                rows[at, side], rules[at, side] = described
                done[at] += 1
                if effort.seconds_left <= 0 and np.count_nonzero(done == 2) >= _TASK:
                    queries, rows, rules = queries[done == 2], rows[done == 2], rules[done == 2]
                    break
        return queries, rows.reshape(len(queries), 2 * len(COLUMNS)), rules

    def _side(self, queries: Ints) -> tuple[Floats, Ints]:
        survey, relation = self.survey, int(queries[0, 1])
        adjacency, embeddings, norms = survey.adjacency, survey.embeddings, survey.norms
        first, answers = run_starts(queries[:, 0]), np.ascontiguousarray(queries[:, 2])
        sources, slot = queries[first, 0], np.cumsum(first) - 1
        starts, stops = adjacency.span(sources, relation)
        counts = stops - starts

        score = embeddings.score(queries)
        theirs = adjacency.counts(answers, relation ^ 1)
        tilted = score + survey.tilt(Pool(answers, survey.log_rates(answers, relation ^ 1, theirs), theirs), relation)
        total, best, second = survey.normalisers(relation, sources)[slot].T
        lead = tilted - np.where(tilted > best - 1e-3, second, best)
        # A slot's own values show what a true answer scores here. Three of them are enough.
        sample = adjacency.values.take(starts[:, None] + counts[:, None] * np.arange(3) // 3, mode="clip")
        sample = np.where(counts[:, None] > 0, sample, 0).ravel()
        usual = embeddings.score(np.column_stack([sources.repeat(3), np.full(len(sample), relation), sample]))
        against_known = (score - usual.reshape(-1, 3).mean(axis=1)[slot]) * (counts > 0)[slot]
        like = np.zeros((2, len(queries), 3), np.float32)
        likeness(embeddings.entities, norms, answers, starts[slot], stops[slot], adjacency.values, like[0])
        itself = np.arange(len(queries), dtype=starts.dtype)
        likeness(embeddings.entities, norms, answers, itself, itself + 1, queries[:, 0].copy(), like[1])

        beside = np.zeros((len(queries), 3), np.float32)
        company(survey.kinds, survey.renown, answers, starts[slot], stops[slot], adjacency.values, beside)
        out = outside(survey.penalties.typing, relation, answers)
        sizes = survey.having(relation).counts
        constant = [np.log(max(sizes.sum(), 1) / max(len(sizes), 1)), (sizes > 1).sum() / (len(sizes) + 1)]
        constant.append(np.log1p(len(sizes)))
        by_slot = [
            survey.log_rates(sources, relation, counts),
            np.log1p(counts),
            counts == 0,
            survey.renown[sources],
        ]
        by_path, paths = self.rules.evidence(adjacency, queries, self.kept)
        having = survey.having(relation ^ 1).entities
        by_constant, bodies = constants.constant_evidence(adjacency, queries, having, self.kept)
        row: Floats = np.column_stack(
            [
                *(score, tilted - np.logaddexp(total, tilted - 3), lead, against_known, norms[answers], like[0]),
                *(out * survey.penalties.weights.flat[relation ^ 1], out),
                *(
                    np.column_stack(by_slot).astype(np.float32)[slot],
                    np.tile(np.array(constant, np.float32), (len(queries), 1)),
                ),
                *(beside, *survey.log_odds(queries), by_path, by_constant, like[1, :, 2], answers == queries[:, 0]),
            ]
        )
        # If a rule holds with confidence c, the odds that one of its exceptions is merely missing grow as c / (1 - c).
        row[:, _ODDS] = np.log((row[:, _ODDS] + 0.002) / (1.002 - np.minimum(row[:, _ODDS], 1)))
        row[:, _SUMS] = np.log(row[:, _SUMS] + 0.01)
        return np.clip(row, -1e3, 1e3).astype(np.float16), np.hstack([paths, bodies])
