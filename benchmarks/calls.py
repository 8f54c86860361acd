"""The Python side of scale.py: `python benchmarks/calls.py STEP STORE FOLDER` prints what it measured, as JSON."""

import json
import os
import sys
import threading
import time
from pathlib import Path

import numpy as np
from planted import BASE, FIRST_PLANTED

import kgc_store as kgc
from kgc_store.arrays import distinct
from kgc_store.graph import build_graph, close_types
from kgc_store.learn.effort import working
from kgc_store.learn.models import MODELS
from kgc_store.store import read_links

ENTITY, PREDICATE, OTHER = f"{BASE}entity/e1", f"{BASE}planted/{FIRST_PLANTED + 2}", f"{BASE}entity/e2"
STAGES = {
    "preparing": "closure",
    "regularisation": "embeddings",
    "embeddings, on all facts": "embeddings",
    "schema weights": "embeddings",
    "backtest": "later folds",
}
"""The stages that count as part of another."""


class Stages:
    """A progress callback. The time since the last report, and the peak memory in it, go to the stage that reports."""

    def __init__(self) -> None:
        self.found, self._since, self._peak = {}, time.perf_counter(), 0
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        while True:
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            self._peak = max(self._peak, pages * os.sysconf("SC_PAGE_SIZE") >> 20)
            time.sleep(0.02)

    def __call__(self, stage: str, done: int = 0, total: int = 0) -> None:
        stage = "selection" if (stage, total) == ("publishing", 0) else stage  # the report that it begins
        now, own = time.perf_counter(), self.found.setdefault(STAGES.get(stage, stage), {"seconds": 0, "mb": 0})
        own["seconds"], own["mb"] = own["seconds"] + now - self._since, max(own["mb"], self._peak)
        if done == total:
            print(f"{stage}: {own['seconds']:.1f} s, {own['mb']} MB", file=sys.stderr, flush=True)
        self._since, self._peak = now, 0


def load(job, folder):
    kgc.load_files(job.store, [folder / "graph.nt"])


def sync(job, folder, retrain=True):
    stages = Stages()
    outcome = kgc.sync_store(job, retrain=retrain, force=True, progress=stages)
    stages("publishing", 1, 1)
    return {"stages": stages.found, "written": outcome.written}


def republish(job, folder):
    return sync(job, folder, retrain=False)


def unchanged(job, folder):
    assert kgc.sync_store(job).status == "unchanged"


def predict(job, folder):
    advisor, started = kgc.Advisor(job), time.perf_counter()
    advisor.predict(ENTITY, PREDICATE)
    first = time.perf_counter()
    advisor.predict(OTHER, PREDICATE)
    return {"first": first - started, "later": time.perf_counter() - first}


def explain(job, folder):
    kgc.Advisor(job).explain(ENTITY, PREDICATE, OTHER)


def audit(job, folder):
    kgc.audit_store(job)


def export(job, folder):
    kgc.export_predictions(job, folder / "predictions.csv")


def query(job, folder):
    assert len(list(kgc.run_query(job, "best", limit=100)))


def _seconds(work, *arguments):
    started = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - started, result


def read(job, folder):
    """Beside its limit: the store streaming the same rows to nobody."""
    from stores import bare_read

    with kgc.open_store(job.store) as store:
        seconds, links = _seconds(read_links, store)
        found = {"read": seconds, "stream": bare_read(store, None, ())}
    return found | {"closure": _seconds(lambda: close_types(build_graph(links).graph))[0]}


def models(job, folder):
    """Facts a second in one epoch of each model, beside the machine's rate of matrix products."""
    from kgc_store.learn.choices import usual_dim
    from kgc_store.learn.recipe import Recipe
    from kgc_store.learn.softmax import NEGATIVES
    from kgc_store.learn.training import Validation, train_embeddings

    graph, rates = kgc.saved_model(job).knowledge.graph, {}
    graph = graph.with_types(graph.types[:0])
    validation, square = Validation(graph, graph.facts[:0], 0), np.ones((1024, 1024), np.float32)
    epochs = max(1, 300_000 // len(graph.facts))
    with working(None) as effort:
        seconds = _seconds(effort.map, lambda _: (square @ square).sum(), range(40 * effort.threads))[0]
        gflops = 40 * effort.threads * 2 * 1024**3 / seconds / 1e9
        for name, model in MODELS.items():
            dim = usual_dim(graph, Recipe(name))
            recipe = Recipe(name, model.distance, dim, model.learning_rate, epochs, 0.01)
            rates[name] = epochs * len(graph.facts) / train_embeddings(graph, validation, recipe, 0, 0, effort).seconds
    # Two queries for a fact, three products for each, and two floats for a dimension.
    flops = 2 * 3 * 2 * NEGATIVES * 2 * usual_dim(graph, Recipe("complex"))
    return {"rates": rates, "gflops": gflops, "complex of limit": rates["complex"] * flops / 1e9 / gflops}


def quality(job, folder):
    """The share of hidden facts among the published links, and among the best candidates of the planted predicates."""
    from kgc_store.model.memory import memory_needed
    from kgc_store.model.naming import known_rows
    from kgc_store.predict.weighing import among

    model, hidden = kgc.saved_model(job), [line[1:-4].split("> <") for line in (folder / "hidden.nt").open()]
    terms, scored = model.knowledge.terms, model.completion.reranking.scored
    ids = terms.entity_ids, terms.predicate_ids, terms.entity_ids
    wanted, hidden = sum("/planted/" in fact[1] for fact in hidden), known_rows(hidden, *ids)
    planted = np.array(["/planted/" in iri for iri in terms.predicates])[scored.triples[:, 1]]
    hits = among(scored.triples[planted], hidden)
    written = known_rows((each.triple for each in job.state.publication(job.history().current.id).records), *ids)
    return {
        "facts": len(model.knowledge.graph.facts),
        "entities": len(terms.entities),
        "published": float(among(written, hidden).mean()),
        "top": float(hits[: wanted // 10].mean()),
        "all": float(hits[:wanted].sum() / wanted),
        "estimated mb": memory_needed(model.knowledge.graph, model.completion.fitted.recipe, True) / 2**20,
    }


def index(job, folder):
    """Of the exact best answers to 500 slots of each of the ten relations with most answers, the share it finds."""
    from kgc_store.learn.nearest import by_index, by_scan

    survey = kgc.saved_model(job).evidence.survey
    relations = np.argsort([-len(survey.having(r ^ 1).entities) for r in range(2 * survey.graph.n_predicates)])
    with working(None) as effort:

        def compare(relation):
            sources = distinct(np.random.default_rng(0).choice(survey.having(relation).entities, 500))
            answers = survey.having(relation ^ 1)
            asked = survey.embeddings, survey.adjacency, relation, sources, answers.entities
            exact, listed = (search(*asked, survey.tilt(answers, relation), 8)[0] for search in (by_scan, by_index))
            return (exact[:, :, None] == listed[:, None]).any(axis=2)

        found = np.concatenate(effort.map(compare, relations[:10].tolist()))
    return {"recall of the best": float(found[:, 0].mean()), "recall of the best 8": float(found.mean())}


if __name__ == "__main__":
    step, store, folder = globals()[sys.argv[1]], sys.argv[2], Path(sys.argv[3])
    seconds, found = _seconds(step, kgc.Job(store, running=kgc.Running(state=folder / "state")), folder)
    print(json.dumps({"seconds": seconds, **(found or {})}))
