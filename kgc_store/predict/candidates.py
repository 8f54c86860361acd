"""The links worth weighing: from the embeddings' best answers to open slots, and from rules.

Each comes with a *prior*: the log of how many such facts to expect, per share of facts missing. That is one unit for
all sources, so one budget serves them all.
"""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from kgc_store.arrays import Floats, Ints, blocks, contains, distinct_rows, pack, run_starts, unpack
from kgc_store.graph import Graph
from kgc_store.learn.adjacency import runs
from kgc_store.learn.constants import constant_proposals
from kgc_store.learn.effort import Effort
from kgc_store.learn.embeddings import as_triples
from kgc_store.predict.evidence import Evidence
from kgc_store.predict.survey import LEAST_RATE, OPEN, admissible

_ALWAYS_ASKED = np.log(0.2)
_BY_EMBEDDINGS = 16
_BY_PATHS = 4
_BY_FRESH_FACT = 6
_LEAST_CONFIDENCE = 0.3
_TASKS = (16_384, 200_000)
_FACTS_AT_ONCE = 100_000
_SPARE, _AFFORDABLE, _MOST = (30_000, 400_000), 1_100_000, 4_000_000
_LEAST_SECONDS = 2
Proposed = tuple[Ints, Floats]
"""Queries and their priors."""
Task = tuple[Callable[..., Proposed], tuple[Any, ...]]


def _spare(graph: Graph) -> int:
    """Where entities have few facts, less is sure, and it pays to ask more slots and keep more answers."""
    return int(np.clip(12 * graph.n_entities, _SPARE[0], max(_SPARE[1], _AFFORDABLE - len(graph.facts))))


def candidate_budget(graph: Graph) -> int:
    return min(len(graph.facts) + _spare(graph), _MOST)


def _queries(sources: Ints, relation: int, answers: Ints) -> Ints:
    return np.column_stack([sources, np.full(len(sources), relation), answers]).astype(np.int32)


def _joined(parts: Sequence[Proposed]) -> Proposed:
    queries, priors = (np.concatenate(column) for column in zip(*parts, strict=True))
    return queries, priors


def _for_slots(evidence: Evidence, relation: int, chosen: Ints) -> Proposed:
    survey = evidence.survey
    slots = survey.pool(relation)[chosen]
    sources, rates = slots.entities, slots.log_rates[:, None]
    best, probabilities = survey.best_answers(relation, sources, _BY_EMBEDDINGS)
    by_path, odds = evidence.rules.propose(survey.adjacency, relation, sources, _BY_PATHS)
    # The rules' odds assume a slot that has a value.
    odds = np.where(slots.counts[:, None] > 0, np.minimum(odds, rates + 1), rates - np.logaddexp(0, -odds))
    answers, priors = np.hstack([best, by_path]), np.hstack([probabilities + rates, odds])
    rows, columns = np.nonzero(priors > LEAST_RATE)
    parts = [(_queries(sources[rows], relation, answers[rows, columns]), priors[rows, columns])]
    several = sources[slots.counts > 1]
    owners, answers, confidences = constant_proposals(survey.adjacency, several, relation, _LEAST_CONFIDENCE)
    other = answers != several[owners]
    found = _queries(several[owners], relation, answers), np.log(confidences / (1 - confidences))
    return _joined([*parts, (found[0][other], found[1][other])])


def _for_facts(evidence: Evidence, facts: Ints) -> Proposed:
    return evidence.rules.consequences(facts)


def _loops(evidence: Evidence, predicate: int, count: int) -> Proposed:
    """An entity is linked to itself only by a predicate that has such facts."""
    subjects, objects = (evidence.survey.pool(2 * predicate + side).entities for side in (0, 1))
    sources = subjects[contains(objects, subjects)]
    return _queries(sources, 2 * predicate, sources), np.full(len(sources), np.log(count / len(sources)))


def _sizes(evidence: Evidence) -> tuple[int, int, int]:
    graph = evidence.survey.graph
    return graph.n_entities, graph.n_predicates, graph.n_entities


def _likeliest(keys: Ints, priors: Floats, count: int) -> tuple[Ints, Floats]:
    """Sorted distinct keys, each with its highest prior."""
    order = np.argsort(keys)
    keys = keys[order]
    first = np.flatnonzero(run_starts(keys))
    keys, priors = keys[first], np.maximum.reduceat(priors[order], first)
    if len(keys) <= count:
        return keys, priors
    best = np.sort(np.argsort(-priors, kind="stable")[:count])
    return keys[best], priors[best]


def _propose(evidence: Evidence, task: Task) -> tuple[Ints, Floats]:
    queries, priors = task[0](evidence, *task[1])
    fine = (queries[:, 2] < evidence.survey.graph.n_entities) & (priors > LEAST_RATE)  # paths also end at classes
    sizes = _sizes(evidence)
    keys, priors = _likeliest(pack(as_triples(queries[fine]), sizes), priors[fine].astype(np.float32), _MOST)
    fine = admissible(evidence.survey.entailment, unpack(keys, sizes))
    return keys[fine], priors[fine]


def _tasks(evidence: Evidence, only: Ints | None, facts: Ints) -> list[Task]:
    survey, graph = evidence.survey, evidence.survey.graph
    least = min(_ALWAYS_ASKED, max(survey.rate_of_rank(_spare(graph)), OPEN))
    tasks: list[Task] = []
    for relation in range(2 * graph.n_predicates):
        pool = survey.pool(relation)
        chosen = np.flatnonzero(pool.log_rates > least).astype(np.int32)
        if only is not None:
            chosen = chosen[contains(only, relation * np.int64(graph.n_entities) + pool.entities[chosen])]
        # A task indexes its answers, which only pays for about as many sources.
        size = int(np.clip(2 * np.count_nonzero(survey.pool(relation ^ 1).counts), *_TASKS))
        parts = np.array_split(chosen, -(-len(chosen) // size)) if len(chosen) else []
        tasks += [(_for_slots, (relation, part)) for part in parts]
    tasks.sort(key=lambda task: -len(task[1][1]))
    tasks += [(_for_facts, (facts[block],)) for block in blocks(len(facts), _FACTS_AT_ONCE)]
    loops = np.bincount(graph.facts[graph.facts[:, 0] == graph.facts[:, 2], 1])
    return tasks + [(_loops, (p, int(loops[p]))) for p in np.flatnonzero(loops).tolist()]


def open_candidates(evidence: Evidence, effort: Effort, only: Ints | None = None, fresh: Ints | None = None) -> Ints:
    """The likeliest admissible triples, sorted, within the `candidate_budget`.

    `only` restricts the work to some slots, as sorted keys of relation and entity, and `fresh` to what follows from
    some facts.
    """
    graph, effort = evidence.survey.graph, effort.at_least(_LEAST_SECONDS)
    budget = candidate_budget(graph) if fresh is None else min(_BY_FRESH_FACT * len(fresh) + 3000, _MOST)
    tasks = _tasks(evidence, only, graph.facts if fresh is None else fresh)
    found: list[Proposed] = [(np.empty(0, np.int64), np.empty(0, np.float32))]
    waiting, floor = 0, -np.inf
    with closing(effort.spread(_propose, tasks, evidence, stage="candidates")) as results:
        for keys, priors in results:
            found.append((keys[priors >= floor], priors[priors >= floor]))
            if (waiting := waiting + len(found[-1][0])) > 2 * budget:
                found, waiting = [_likeliest(*_joined(found), budget)], 0
                floor = found[0][1].min() if len(found[0][1]) == budget else floor
            if effort.seconds_left <= 0:
                break
    return unpack(_likeliest(*_joined(found), budget)[0], _sizes(evidence))


def _shortlist(evidence: Evidence, task: tuple[Ints, int]) -> Ints:
    (slots, size), survey = task, evidence.survey
    sources, relation = slots[:, 0], int(slots[0, 1])
    parts = [survey.best_answers(relation, sources, size, size)[0]]
    parts.append(evidence.rules.propose(survey.adjacency, relation, sources, size // 2)[0])
    if survey.graph.looping[relation >> 1]:
        parts.append(sources[:, None])
    answers = np.hstack(parts)
    rows, columns = np.nonzero((answers >= 0) & (answers < survey.graph.n_entities))
    return _queries(sources[rows], relation, answers[rows, columns])


def shortlist(evidence: Evidence, slots: Ints, size: int, effort: Effort) -> Ints:
    """For distinct (source, relation) rows, up to about `size` new answers each, as sorted queries."""
    slots = slots[np.argsort(slots[:, 1], kind="stable")]
    tasks = sorted(((slots[run], size) for run in runs(slots[:, 1])), key=lambda task: -len(task[0]))
    return distinct_rows(np.concatenate(list(effort.spread(_shortlist, tasks, evidence, stage="candidates"))))
