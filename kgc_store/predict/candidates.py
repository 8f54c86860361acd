"""The links worth weighing: from the embeddings' best answers to open slots, and from rules."""

from collections.abc import Sequence

import numpy as np

from kgc_store.arrays import Bools, Floats, Ints, contains, distinct_rows
from kgc_store.learn.constants import constant_proposals
from kgc_store.learn.effort import Effort, blocks
from kgc_store.learn.embeddings import as_triples
from kgc_store.predict.evidence import Evidence
from kgc_store.predict.survey import OPEN

_BY_EMBEDDINGS = 16
_BY_PATHS = 4
_LEAST_CONFIDENCE = 0.3
_TASK = 4096
_MOST = 6_000_000
_LEAST_SECONDS = 2


def _queries(sources: Ints, relation: int, answers: Ints) -> Ints:
    return np.column_stack([sources, np.full(len(sources), relation), answers]).astype(np.int32)


def _best(parts: Sequence[tuple[Ints, Floats]], count: int) -> Ints:
    queries, priors = (np.concatenate(column) for column in zip(*parts, strict=True))
    return queries if len(queries) <= count else queries[priors > np.partition(priors, -count - 1)[-count - 1]]


def open_candidates(evidence: Evidence, effort: Effort, only: Ints | None = None) -> Ints:
    """Distinct triples that are not facts, a few times as many as there are facts.

    `only` restricts the work to some slots, as sorted keys of the adjacency.
    """
    survey, adjacency, n_entities = evidence.survey, evidence.survey.adjacency, evidence.survey.graph.n_entities
    facts, relations = survey.graph.facts, range(2 * survey.graph.n_predicates)
    budget, effort = min(2 * len(facts) + 10_000, _MOST), effort.at_least(_LEAST_SECONDS)

    def asked(sources: Ints, relation: int) -> Bools:
        keys = sources.astype(np.int64) * adjacency.n_relations + relation
        return np.ones(len(keys), bool) if only is None else contains(only, keys)

    pools = dict(zip(relations, effort.map(survey.pool, relations), strict=True))
    tasks = []
    for relation, pool in pools.items():
        likeliest = np.argsort(-pool.log_rates, kind="stable")[: np.count_nonzero(pool.log_rates > OPEN)]
        likeliest = likeliest[asked(pool.entities[likeliest], relation)]
        tasks += [(relation, np.sort(likeliest[part])) for part in blocks(len(likeliest), _TASK)]
    nothing = (np.empty((0, 3), np.int32), np.empty(0, np.float32))

    def propose(task: tuple[int, Ints]) -> list[tuple[Ints, Floats]]:
        relation, chosen = task
        if effort.seconds_left <= 0:
            return [nothing] * 2
        sources, rates = pools[relation].entities[chosen], pools[relation].log_rates[chosen]
        best, probabilities, normalisers = survey.scan(relation, sources, _BY_EMBEDDINGS)
        survey.remember(relation, sources, normalisers)
        by_path, odds = evidence.rules.propose(adjacency, relation, sources, _BY_PATHS)
        empty = pools[relation].counts[chosen] == 0  # the rules' odds assume a slot that has a value
        found = []
        for answers, priors in ((best, probabilities + rates[:, None]), (by_path, odds + (empty * rates)[:, None])):
            rows, columns = np.nonzero((answers >= 0) & (answers < n_entities) & (priors > OPEN - 1))
            found.append((_queries(sources[rows], relation, answers[rows, columns]), priors[rows, columns]))
        return found

    def by_constants(relation: int) -> Ints:
        sources, counts = survey.having(relation)
        sources = sources[(counts > 1) & asked(sources, relation) & (effort.seconds_left > 0)]
        slots = np.searchsorted(adjacency.slot_key, sources.astype(np.int64) * adjacency.n_relations + relation)
        owners, answers = constant_proposals(adjacency, slots, _LEAST_CONFIDENCE)
        found = _queries(sources[owners], relation, answers)
        return found.compress((answers < n_entities) & (answers != found[:, 0]), axis=0)

    def loops(predicate: int) -> Ints:
        """An entity is linked to itself only by a predicate that has such facts."""
        sources = np.intersect1d(pools[2 * predicate].entities, pools[2 * predicate + 1].entities)
        sources = sources[asked(sources, 2 * predicate)]
        return _queries(sources, 2 * predicate, sources)

    proposed = [[nothing] * 2, *effort.map(propose, tasks, "candidates")]
    found = [_best([part[0] for part in proposed], budget), _best([part[1] for part in proposed], budget // 2)]
    found += effort.map(by_constants, relations)
    found += [loops(p) for p in np.flatnonzero(survey.looping).tolist()]
    return distinct_rows(as_triples(np.concatenate(found)))


def shortlist(evidence: Evidence, slots: Ints, size: int, effort: Effort) -> Ints:
    """For sorted distinct (source, relation) rows, up to about `size` new answers each, as sorted queries."""
    survey = evidence.survey

    def propose(relation: int) -> Ints:
        sources = slots[slots[:, 1] == relation, 0]
        best, _, normalisers = survey.scan(relation, sources, size)
        survey.remember(relation, sources, normalisers)
        parts = [best, evidence.rules.propose(survey.adjacency, relation, sources, size // 2)[0]]
        if survey.looping[relation >> 1]:
            parts.append(sources[:, None])
        answers = np.hstack(parts)
        rows, columns = np.nonzero((answers >= 0) & (answers < survey.graph.n_entities))
        return _queries(sources[rows], relation, answers[rows, columns])

    return distinct_rows(np.concatenate(effort.map(propose, np.unique(slots[:, 1]).tolist(), "candidates")))
