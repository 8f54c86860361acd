"""Ranks against brute force, and the shape of an evaluation."""

import numpy as np
import pytest
from graphs import with_facts
from scipy.stats import rankdata
from worlds import NS, knowledge_of, society

from kgc_store import Learning
from kgc_store.graph import close_types, hold_out
from kgc_store.learn.effort import Effort
from kgc_store.learn.embeddings import Embeddings, as_triples, both_ways
from kgc_store.learn.penalties import Penalties
from kgc_store.learn.recipe import Fitted, Recipe
from kgc_store.model import evaluate_split
from kgc_store.predict.evaluation import Shortlists, metrics, rank_test, unseen
from kgc_store.predict.quality import report_card
from kgc_store.predict.weighing import among


@pytest.fixture(scope="module")
def split():
    facts, schema = society(60, 0)
    whole = knowledge_of(facts | schema).graph
    graph, held = hold_out(whole, 0.2, np.random.default_rng(0))
    lonely = (graph.facts[:, ::2] == held[1, 0]).any(axis=1)
    return with_facts(graph, graph.facts[~lonely]), held[::2], held[1::2]


def untrained(graph, seed=0):
    rng = np.random.default_rng(seed)
    embeddings = Embeddings.random("scale+", "dot", 4, graph.n_entities, graph.n_predicates, rng)
    embeddings.table[:] = np.round(2 * embeddings.table)  # exact sums, and many ties
    weights = rng.integers(3, size=(graph.n_predicates, 2)).astype(np.float32)
    return Fitted(Recipe("scale+"), embeddings, weights, np.zeros(0))


@pytest.mark.parametrize("seed", range(3))
def test_ranks_match_brute_force(split, seed):
    (graph, valid, test), n = split, split[0].n_entities
    fitted, rng = untrained(graph, seed), np.random.default_rng(seed)
    listed = np.unique([(*slot, a) for slot in both_ways(test)[:, :2] for a in rng.integers(n, size=9)], axis=0)
    shortlists = Shortlists(listed, rng.normal(size=len(listed)))
    results = rank_test(graph, fitted, valid, test, shortlists, Effort())
    known = set(map(tuple, both_ways(np.concatenate([graph.facts, valid, test])).tolist()))
    lost = np.tile(unseen(graph, test), 2)
    assert 0 < lost.sum() < len(lost)
    for i, (source, relation, answer) in enumerate(both_ways(test).tolist()):
        queries = np.array([(source, relation, other) for other in range(n)])
        f = fitted.embeddings.score(queries).astype(float)
        f_s = f - Penalties(close_types(graph), fitted.weights).of(as_triples(queries))
        full, own = f_s.copy(), (listed[:, :2] == (source, relation)).all(axis=1)
        full[listed[own, 2]] = 1000 + shortlists.scores[own]
        full[among(as_triples(queries), graph.facts)] = 2000
        counted = [other == answer or (source, relation, other) not in known for other in range(n)]
        for name, scores in (("f", f), ("f_s", f_s), ("full", full)):
            scores = np.zeros(n) if lost[i] else scores
            expected = rankdata(-scores)[answer], rankdata(-np.where(counted, scores, -np.inf))[answer]
            assert tuple(results[name].ranks[i]) == expected


def test_a_constant_scorer_gains_nothing(split):
    graph, valid, test = split
    fitted = untrained(graph)
    fitted.embeddings.table[:] = 0
    result = metrics(rank_test(graph, fitted, valid, test, None, Effort())["f"])
    assert result["raw"]["mean_rank"] == (graph.n_entities + 1) / 2
    assert result["filtered"]["hits_at_10"] == 0


def test_a_report_card_counts_precision_and_yield():
    hits = np.array([1] * 9 + [0, 0, 1] + [0] * 20, bool)
    card = report_card(-np.arange(len(hits), dtype=float), hits, 20)
    assert card == {"top": 1, "all": 0.5, "yield_at_80": 0.5, "yield_at_90": 0.45}


def test_the_ranker_beats_the_embeddings_and_the_frequency_baseline():
    facts, schema = society(500, 1)
    result = evaluate_split(knowledge_of(facts | schema))
    assert result["full"]["filtered"]["mrr"] > result["f_s"]["filtered"]["mrr"] > 0.2
    assert result["full"]["raw"]["mrr"] < result["full"]["filtered"]["mrr"]
    assert result["f_s"]["sem_at_1"] >= result["f"]["sem_at_1"]
    assert result["report_card"]["all"] > result["report_card"]["baseline_all"] + 0.2
    assert result["by_predicate"][NS + "citizenOf"]["full_mrr"] > 0.8


@pytest.mark.parametrize("weights", ["after", "joint"])
def test_the_schema_helps_a_model_without_predicates(weights):
    facts, schema = society(300, 1)
    learning = Learning(model="unstructured", rerank=False, epochs=30, dim=20, schema_weights=weights)
    born = evaluate_split(knowledge_of(facts | schema), learning)["by_predicate"][NS + "bornIn"]
    assert born["f_s"]["filtered"]["mean_rank"] < born["f"]["filtered"]["mean_rank"]
    assert "full" not in born


def test_tuning_picks_from_the_papers_grid():
    facts, schema = society(200, 1)
    result = evaluate_split(knowledge_of(facts | schema), Learning(model="transe", rerank=False, tune=True))
    assert result["dim"] in (20, 50, 100, 200)
    assert result["distance"] in ("l1", "l2")  # a translation says nothing under an inner product
