"""Learning a whole graph: backtest, refit on all facts, and score the candidates."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kgc_store.arrays import Floats, Ints
from kgc_store.errors import LearningError
from kgc_store.graph import Graph, hold_out
from kgc_store.learn.checkpoint import Checkpoint
from kgc_store.learn.choices import fit
from kgc_store.learn.effort import Effort
from kgc_store.learn.paths import PathRules, recount
from kgc_store.learn.recipe import Fitted, Recipe
from kgc_store.learn.slots import SlotModel
from kgc_store.learn.training import Validation, train_further
from kgc_store.predict.backtest import LEAST_FACTS, LEAST_FOUND, backtest
from kgc_store.predict.candidates import open_candidates
from kgc_store.predict.evidence import Evidence
from kgc_store.predict.judge import HELD_SHARE, Judge
from kgc_store.predict.quality import backtest_report
from kgc_store.predict.rivals import Rivals
from kgc_store.predict.survey import with_attributes
from kgc_store.predict.weighing import Learned, among, weigh

_LEAST_GLANCE = -5.5
_MOST_KEPT = 1_000_000


@dataclass(frozen=True)
class Scored:
    """Candidates, best first."""

    triples: Ints
    scores: Floats
    rules: Ints
    """As `Evidence.describe` gives them."""


@dataclass(frozen=True)
class Reranking:
    """What the ranker adds to the embeddings."""

    rules: PathRules
    slots: SlotModel
    judge: Judge
    scored: Scored
    rivals: Rivals
    report: dict[str, Any]


@dataclass(frozen=True)
class Completion:
    fitted: Fitted
    mrr: float | None
    """Filtered, of the embeddings on facts held out from them."""
    reranking: Reranking | None = None
    no_confidence: str | None = None
    """Why there is no reranking though it was asked for."""
    changed: float = 0.0
    """The share of facts that came or went since the last full training."""

    def evidence(self, graph: Graph, effort: Effort) -> Evidence:
        assert self.reranking is not None
        return Learned(self.fitted, self.reranking.rules, self.reranking.slots).evidence(graph, effort, 1 - HELD_SHARE)


def score_candidates(
    evidence: Evidence, judge: Judge, candidates: Ints, effort: Effort, others: Rivals | None = None
) -> tuple[Scored, Rivals]:
    """`others` are the rivals from an earlier run, which stand in for the candidates that are not weighed again."""
    graph = evidence.survey.graph
    triples, rows, rules = weigh(evidence, candidates, effort)
    glances = judge.glance(rows, triples, effort)
    if len(candidates) >= 100_000:  # the unlikely ones would only take up time and memory
        likely = glances > _LEAST_GLANCE
        triples, rows, rules, glances = triples[likely], rows[likely], rules[likely], glances[likely]
    rivals = Rivals.among(triples, glances, graph.n_entities, graph.n_predicates)
    if others:
        stale = ~among(others.triples, np.concatenate([candidates, graph.facts]))
        merged = (
            np.concatenate([rivals.triples, others.triples[stale]]),
            np.append(rivals.chances, others.chances[stale]),
        )
        rivals = Rivals(*merged, rivals.sizes)
    scores = judge.scores(rows, triples, rivals, effort)
    best = np.argsort(-scores, kind="stable")[: min(_MOST_KEPT, len(graph.facts) + 10_000)]
    return Scored(triples[best], scores[best], rules[best]), rivals


def _refit(fitted: Fitted, graph: Graph, held: Ints, seed: int, effort: Effort) -> tuple[Fitted, float | None]:
    """The embeddings trained on the held-out facts too, and their MRR on those before that."""
    validation = Validation(replace(graph, facts=graph.facts[~among(graph.facts, held)]), held, seed)
    mrr = validation.mrr(fitted.embeddings, effort) if validation.usable else None
    return train_further(fitted, graph, held, seed, effort), mrr


def require_facts(graph: Graph) -> None:
    if not len(graph.facts) or graph.n_entities < 2:
        raise LearningError(
            "there is nothing to learn from: no triple links two entities; load data, or name its graph with --graph"
        )


def learn_embeddings(
    graph: Graph, recipe: Recipe, seed: int, effort: Effort, checkpoint: Checkpoint | None
) -> Completion:
    """The paper's method alone."""
    require_facts(graph)
    if len(graph.facts) < LEAST_FACTS:
        return Completion(fit(graph, graph.facts[:0], recipe, seed, effort), None)
    rest, held = hold_out(graph, min(HELD_SHARE, 100_000 / len(graph.facts)), np.random.default_rng(seed))
    fitted = fit(rest, held, recipe, seed, effort.share(0.8), checkpoint)
    return Completion(*_refit(fitted, graph, held, seed, effort))


def learn_completion(
    graph: Graph, recipe: Recipe, missing_share: float | None, seed: int, effort: Effort, checkpoint: Checkpoint | None
) -> Completion:
    if len(graph.facts) < LEAST_FACTS:
        reason = (
            f"the graph has too few facts to judge predictions by: {len(graph.facts)}, where it takes {LEAST_FACTS}"
        )
        return replace(learn_embeddings(graph, recipe, seed, effort, checkpoint), no_confidence=reason)
    trial, learned, held = backtest(graph, recipe, seed, effort.share(0.62), checkpoint)
    if (found := int(trial.labels.sum())) < LEAST_FOUND:
        reason = f"a backtest found only {found} of {len(trial.held):,} hidden facts, too few to judge predictions by"
        if not len(trial.held):
            reason = "the facts entail each other, so a backtest can hide none to judge predictions by"
        elif effort.deadline < np.inf:
            reason += "; a larger --time-budget may help"
        return Completion(*_refit(learned.fitted, graph, held, seed, effort), no_confidence=reason)
    judge, scores = trial.judge(graph, missing_share, seed, effort)
    fair = ~trial.moot
    report = backtest_report(
        trial.triples[fair], scores[fair], trial.labels[fair], trial.held, HELD_SHARE, judge.calibration
    )
    del trial

    fitted, mrr = _refit(learned.fitted, graph, held, seed, effort.share(0.2))
    learned = replace(learned, fitted=fitted)
    rules = recount(learned.rules, with_attributes(graph), graph.facts, seed, effort.share(0.15))
    evidence = replace(learned, rules=rules).evidence(graph, effort, 1 - HELD_SHARE)
    scored = score_candidates(evidence, judge, open_candidates(evidence, effort.share(0.5)), effort)
    return Completion(fitted, mrr, Reranking(rules, learned.slots, judge, *scored, report))
