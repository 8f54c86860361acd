"""What keeps a large graph within bounds: the index, the budgets, and the machine's limits."""

import os

import numpy as np
import pytest
from worlds import knowledge_of, noise, society, thinned

from kgc_store import machine
from kgc_store.errors import LearningError
from kgc_store.learn import nearest, paths, training
from kgc_store.learn.adjacency import Adjacency
from kgc_store.learn.effort import Effort
from kgc_store.learn.embeddings import Embeddings
from kgc_store.model import train
from kgc_store.predict import candidates, survey
from kgc_store.settings import Learning, Selection
from kgc_store.store import read_file_links

ENTITIES = 3000


def clustered(model, distance):
    """Embeddings in 40 groups, in which every entity has some known values; and a bias."""
    rng = np.random.default_rng(0)
    embeddings = Embeddings.random(model, distance, 16, ENTITIES, 1, rng)
    table = embeddings.table
    table[:] = 0.4 * rng.standard_normal(table.shape)
    table[:ENTITIES] += rng.standard_normal((40, table.shape[1]))[np.arange(ENTITIES) % 40]
    table[ENTITIES:] += 1
    facts = np.array([(e, 0, (e + 40 * k) % ENTITIES) for e in range(ENTITIES) for k in (1, 2, 3)])
    return embeddings, Adjacency.of(facts, ENTITIES, 1), rng.standard_normal(ENTITIES, np.float32) / 4


@pytest.mark.parametrize("relation", [0, 1])
@pytest.mark.parametrize("kind", [("complex", "dot"), ("scale", "dot"), ("transe", "l2"), ("transe+", "l1")])
def test_the_scan_is_exact_and_the_index_finds_most_of_it(kind, relation, monkeypatch):
    monkeypatch.setattr(nearest, "_TILE", 700)
    embeddings, known, bias = clustered(*kind)
    sources, answers = np.arange(0, ENTITIES, 30, dtype=np.int32), np.arange(100, ENTITIES, dtype=np.int32)
    scores = np.stack([embeddings.score(np.array([(s, relation, o) for o in range(ENTITIES)])) for s in sources]) + bias
    scores[known.known(sources, relation)] = scores[np.arange(len(sources)), sources] = scores[:, :100] = -np.inf
    asked = embeddings, known, relation, sources, answers, bias[answers], 8

    exact, values = nearest.by_scan(*asked)
    assert values == pytest.approx(-np.sort(-scores)[:, :8], abs=2e-3)
    listed, values = nearest.by_index(*asked)
    assert values == pytest.approx(np.take_along_axis(scores, listed, axis=1), abs=2e-3)
    assert np.isfinite(values).all()
    assert (listed == exact[:, :1]).any(axis=1).mean() > (0.7 if kind[1] == "l1" else 0.8)  # L1 is searched as L2


def test_a_graph_is_completed_through_the_index_and_the_samples(monkeypatch):
    for module, name, value in (
        (nearest, "_LEAST_ANSWERS", 200),
        (nearest, "_LEAST_SOURCES", 10),
        (survey, "_HEAD", (8, 16_384)),
        (survey, "_SCANNED", 1),
        (survey, "_RELATIONS", 1),
        (training, "_RIVALS", 100),
        (candidates, "_MOST", 600),
    ):
        monkeypatch.setattr(module, name, value)
    facts, schema = society(400, 1)
    present = thinned(facts, 0.05, 1)
    model = train(knowledge_of(present | schema), Learning(epochs=5, dim=16, threads=1))
    assert len(model.completion.reranking.scored.triples) <= 600
    best = model.complete(Selection(min_confidence=0, limit=40))
    assert np.mean([tuple(map(str, each.triple)) in facts - present for each in best]) > 0.9


def test_under_a_tight_budget_the_sure_rules_stay(monkeypatch):
    facts = noise(300, 6000, 0)
    knowledge = knowledge_of(facts | {(o, p + "Back", s) for s, p, o in facts if p.endswith("0")})
    graph = knowledge.graph
    adjacency = Adjacency.of(graph.facts, graph.n_entities, graph.n_predicates)
    every = paths.mine_paths(adjacency, graph.facts, graph.n_predicates, 0, Effort())
    monkeypatch.setattr(paths, "_WORK_IN_ALL", 0)
    monkeypatch.setattr(paths, "_WORK_BY_FACT", 3)
    few = paths.mine_paths(adjacency, graph.facts, graph.n_predicates, 0, Effort())
    assert len(few.bodies) < len(every.bodies) / 10
    assert np.count_nonzero(few.counts[:, 0] == few.counts[:, 1]) == 4


@pytest.fixture
def container(tmp_path, monkeypatch):
    """Lays out a cgroup file system."""

    def limit(membership, **files):
        (tmp_path / "membership").write_text(membership)
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        machine.available_memory.cache_clear()

    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "membership")
    yield limit
    machine.available_memory.cache_clear()


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/\n", {"cpu.max": "50000 100000\n", "memory.max": "1000000\n"}),
        (
            "0::/jobs.slice/kgc.service\n",
            {
                "jobs.slice/memory.max": "1000000\n",
                "jobs.slice/kgc.service/memory.max": "max\n",
                "jobs.slice/kgc.service/cpu.max": "100000 100000\n",
            },
        ),
        (
            "5:memory:/docker/abc\n4:cpu,cpuacct:/docker/abc\n",
            {
                "memory/memory.limit_in_bytes": "1000000\n",
                "cpu/cpu.cfs_quota_us": "100000\n",
                "cpu/cpu.cfs_period_us": "100000\n",
            },
        ),
    ],
)
def test_a_containers_limits_are_found(container, membership, files):
    container(membership, **files)
    assert (machine.available_cores(), machine.available_memory()) == (1, 1_000_000)


def test_without_limits_the_machine_counts(container):
    container(
        "0::/\n4:cpu:/\n", **{"cpu.max": "max 100000", "cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "1"}
    )
    assert machine.available_cores() == len(os.sched_getaffinity(0))
    assert machine.available_memory() > 2**29


def test_what_cannot_fit_is_refused_before_any_training(container, kgc, countries):
    container("0::/\n", **{"memory.max": str(2**26)})
    refused = kgc("sync", countries)
    assert refused.code == 1
    assert "has 64 MB; give it more, name fewer graphs with --graph, or lower --dim" in refused.err
    assert "embeddings" not in refused.err


def test_a_read_that_cannot_fit_stops(container, tmp_path):
    container("0::/\n", **{"memory.max": "10000"})
    (tmp_path / "big.nt").write_text("".join(f"<urn:e:{n}> <urn:p> <urn:e:0> .\n" for n in range(100)))
    with pytest.raises(LearningError, match="reading more than 100 links needs"):
        read_file_links([tmp_path / "big.nt"])
