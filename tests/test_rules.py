"""Rules against counts by brute force."""

from collections import defaultdict

import numpy as np
import pytest

from kgc_store.learn import constants, walks
from kgc_store.learn.adjacency import Adjacency
from kgc_store.learn.effort import Effort
from kgc_store.learn.embeddings import both_ways
from kgc_store.learn.paths import mine_paths, recount
from kgc_store.learn.selection import top_columns
from kgc_store.predict.rivals import Rivals

ENTITIES, PREDICATES = 25, 3


def random_graph(seed):
    facts = np.unique(np.random.default_rng(seed).integers((ENTITIES, PREDICATES, ENTITIES), size=(90, 3)), axis=0)
    values = defaultdict(set)
    for source, relation, answer in both_ways(facts).tolist():
        values[source, relation].add(answer)
    return facts, values, Adjacency.of(facts, ENTITIES, PREDICATES)


def ends(values, source, body):
    paths = [[source]]
    for relation in body[body >= 0]:
        paths = [[*path, there] for path in paths for there in values[path[-1], relation] if there not in path]
    return {path[-1] for path in paths}


@pytest.mark.parametrize("seed", range(5))
def test_support_and_confidence_count_paths_that_repeat_no_entity(seed):
    facts, values, adjacency = random_graph(seed)
    rules = recount(mine_paths(adjacency, facts, PREDICATES, 0, Effort()), adjacency, facts, 0, Effort())
    assert {1, 2, 3} >= set((rules.bodies >= 0).sum(axis=1)) >= {2, 3}
    for relation in range(2 * PREDICATES):
        sources = [source for source in range(ENTITIES) if values[source, relation] - {source}]
        bodies, counts, _ = rules.of(relation)
        for body, count in zip(bodies, counts.tolist(), strict=True):
            predicted = [end in values[source, relation] for source in sources for end in ends(values, source, body)]
            assert count == [sum(predicted), len(predicted)]


@pytest.mark.parametrize("seed", range(3))
def test_the_rule_named_for_a_query_is_the_surest_that_leads_to_it(seed):
    facts, values, adjacency = random_graph(seed)
    rules = mine_paths(adjacency, facts, PREDICATES, 0, Effort())
    queries = np.array([(s, 1, o) for s in range(ENTITIES) for o in range(ENTITIES)], np.int32)
    rows, surest = rules.evidence(adjacency, queries, 1.0)
    bodies, counts, _ = rules.of(1)
    for (s, _, o), row, rule in zip(queries.tolist(), rows, surest[:, 0], strict=True):
        firing = [hits / (n + 3) for body, (hits, n) in zip(bodies, counts, strict=True) if o in ends(values, s, body)]
        assert row[walks.EVIDENCE.index("best")] == pytest.approx(max(firing, default=0))
        assert o in ends(values, s, rules.bodies[rule]) if firing else rule == -1


@pytest.mark.parametrize("seed", range(3))
def test_rules_with_constants_count_shared_values(seed):
    _, values, adjacency = random_graph(seed)
    queries = np.array([(s, 2, o) for s in range(ENTITIES) for o in range(ENTITIES)], np.int32)
    rows, _ = constants.constant_evidence(adjacency, queries, np.arange(ENTITIES), 1.0)
    slots = list(values.values())
    for (s, _, o), row in zip(queries.tolist(), rows, strict=True):
        confidences = [len(body & values[s, 2]) / (len(body) + 2) for body in slots if o in body]
        assert row[constants.EVIDENCE.index("best")] == pytest.approx(max(confidences, default=0))


def test_a_rule_with_constants_proposes_the_one_that_breaks_it():
    facts = np.array([(x, 0, 20) for x in range(10)] + [(x, 1, 21) for x in range(9)])
    adjacency = Adjacency.of(facts, 22, 2)
    for _ in range(2):  # the second call reuses the scratch of the first
        _, values, confidences = constants.constant_proposals(adjacency, np.array([21]), 3, 0.5)
        assert (values.tolist(), confidences.tolist()) == ([9], [9 / 12])


def test_top_columns_agree_with_a_sort():
    scores = np.random.default_rng(0).normal(size=(9, 333)).astype(np.float32)
    scores[0, 2:] = -np.inf
    best, _ = top_columns(scores, 5)
    assert np.array_equal(best[1:], np.argsort(-scores[1:])[:, :5])
    assert best[0, 2:].tolist() == [-1] * 3


def test_a_candidate_is_not_its_own_rival():
    rivals = Rivals.among(np.array([[0, 0, 1], [0, 0, 2]]), np.array([0.0, 0.0]), 5, 1)
    same_slot = np.exp(rivals.of(np.array([[0, 0, 1], [0, 0, 3], [4, 0, 3]]))[:, 0].astype(float))
    assert same_slot == pytest.approx([0.51, 1.01, 0.01], rel=0.01)
