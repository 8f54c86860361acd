"""Bringing a completion up to date after a small change, with work in proportion to the change."""

from dataclasses import replace

import numpy as np

from kgc_store.arrays import Floats, Ints, distinct, distinct_rows, flagged, pack
from kgc_store.graph import Graph, close_types
from kgc_store.learn.effort import Effort
from kgc_store.learn.embeddings import both_ways
from kgc_store.learn.paths import mine_paths
from kgc_store.learn.renumbering import Renumbering, place_newcomers
from kgc_store.learn.slots import fit_slots
from kgc_store.learn.training import Validation, train_further, with_expert_weights
from kgc_store.predict.candidates import open_candidates
from kgc_store.predict.completion import Completion, Reranking, Scored, score_candidates
from kgc_store.predict.evidence import Evidence
from kgc_store.predict.judge import HELD_SHARE
from kgc_store.predict.survey import admissible, with_attributes
from kgc_store.predict.weighing import Learned, among

MOST_AT_ONCE = 0.05
MOST_IN_ALL = 0.25
_DRIFT = 0.5
_WATCHED = 0.1


def update(
    before: Completion, old: Graph, graph: Graph, numbers: Renumbering, fixed: Floats | None, seed: int, effort: Effort
) -> Completion | None:
    """None if the graph should be learned anew: it changed too much, or the model does not foresee its new facts."""
    stayed = numbers.triples(old.facts)[1]
    is_new = ~among(graph.facts, stayed)
    fresh = graph.facts[is_new]
    removed = 1 - int(among(stayed, graph.facts).sum()) / len(old.facts)
    change = removed + len(fresh) / len(old.facts)
    retyped = abs(len(graph.types) - len(old.types)) / max(len(old.types), len(old.facts) // 10, 1)
    schema_changed = (graph.schema.constraint >= 0)[numbers.predicates] != (old.schema.constraint >= 0)
    if (
        before.no_confidence
        or before.mrr is None
        or max(change, retyped / 2) > MOST_AT_ONCE
        or before.changed + change > MOST_IN_ALL
        or schema_changed[numbers.predicates >= 0].any()
    ):
        return None

    rng = np.random.default_rng([seed, len(graph.facts)])
    typing = close_types(graph)
    adjacency = with_attributes(graph)
    fitted = numbers.fitted(before.fitted, graph, rng)
    # Only the new facts can test the saved model: it has trained on all the others.
    familiar = fresh[flagged(graph.n_predicates + 1, numbers.predicates)[fresh[:, 1]]]
    validation = Validation(replace(graph, facts=graph.facts[~is_new]), rng.permutation(familiar)[:500], seed)
    if len(validation.held) >= 100 and validation.mrr(fitted.embeddings, effort) < _DRIFT * before.mrr:
        return None
    place_newcomers(fitted.embeddings, flagged(graph.n_entities + 1, numbers.entities)[:-1], adjacency)
    fitted = with_expert_weights(replace(fitted, recipe=replace(fitted.recipe, fixed=fixed)))
    fitted = train_further(fitted, graph, fresh, seed, effort.share(0.3))
    after = replace(before, fitted=fitted, changed=before.changed + max(change, 1e-9))
    if before.reranking is None:
        return after

    reranking = before.reranking
    unknown = fresh[~flagged(graph.n_predicates + 1, numbers.predicates)[fresh[:, 1]]]
    rules = numbers.rules(reranking.rules, mine_paths(adjacency, unknown, graph.n_predicates, seed, effort.share(0.3)))
    slots = numbers.slots(reranking.slots, graph)
    if len(unknown):
        slots = fit_slots(adjacency, typing.asserted, 2 * graph.n_predicates, rng, effort.share(0.3), slots)
    judge = reranking.judge.renumbered(numbers.predicates, graph.n_predicates)
    evidence = Learned(fitted, rules, slots).evidence(graph, effort, 1 - HELD_SHARE)

    kept, watched = numbers.triples(reranking.scored.triples[: int(_WATCHED * len(graph.facts)) + 2000])
    calibration = judge.calibration.after_change(reranking.scored.scores[kept], among(watched, fresh), removed)
    judge = replace(judge, calibration=calibration)
    found = open_candidates(evidence, effort.share(0.5), _affected(evidence, fresh, numbers), fresh)
    candidates = distinct_rows(np.concatenate([watched[admissible(evidence.survey.entailment, watched)], found]))
    remaining, rivals = numbers.triples(reranking.rivals.triples)
    others = replace(reranking.rivals, triples=rivals, chances=reranking.rivals.chances[remaining])
    scored, others = score_candidates(evidence, judge, candidates, effort, others)
    scored = _steadied(scored, watched, reranking.scored.scores[kept], graph)
    return replace(after, reranking=Reranking(rules, slots, judge, scored, others, reranking.report))


def _affected(evidence: Evidence, fresh: Ints, numbers: Renumbering) -> Ints:
    """The slots to ask again: those that gained a value, and all those of entities that are new or grew markedly."""
    graph = evidence.survey.graph
    n, queries = np.int64(graph.n_entities), both_ways(fresh)
    gained, degrees = (np.bincount(x[:, ::2].ravel(), minlength=n) for x in (fresh, graph.facts))
    grown = (8 * gained > degrees) | ~flagged(graph.n_entities + 1, numbers.entities)[:-1]
    pools = (evidence.survey.pool(relation).entities for relation in range(2 * graph.n_predicates))
    theirs = [relation * n + entities[grown[entities]] for relation, entities in enumerate(pools)]
    return distinct(np.concatenate([queries[:, 1] * n + queries[:, 0], *theirs]))


def _steadied(scored: Scored, earlier: Ints, earlier_scores: Floats, graph: Graph) -> Scored:
    """Small changes of score are mostly the noise of training, so they count by half. Large ones count in full."""
    sizes = (graph.n_entities, graph.n_predicates, graph.n_entities)
    _, now, then = np.intersect1d(pack(scored.triples, sizes), pack(earlier, sizes), return_indices=True)
    scores = scored.scores.copy()
    change = scores[now] - earlier_scores[then]
    scores[now] -= 0.5 * change * np.clip(2 - abs(change), 0, 1)
    order = np.argsort(-scores, kind="stable")
    return Scored(scored.triples[order], scores[order], scored.rules[order])
