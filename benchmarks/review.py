"""How well the audit finds false facts, and how quickly the page and a loaded model answer.

    python benchmarks/review.py audit CODEX_S_FOLDER [--false test-false] [--seed N]
    python benchmarks/review.py page FILE... [--predictions N]
    python benchmarks/review.py ask FILE...

`audit` slips half of CoDEx's false triples, as its authors' annotators judged them, into the facts. `page` publishes
made-up predictions about the entities of the files, and serves them without a job's state, which is the slower start.
"""

import argparse
import gzip
import random
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
from scipy.stats import mannwhitneyu

from kgc_store import Advisor, Job, Learning, Running, audit_store, load_files, open_store, read_knowledge, sync_store
from kgc_store.publish.graphs import write_publication
from kgc_store.publish.publication import Publication, Record, Run
from kgc_store.publish.records import prediction_iri

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from curating import serving


def report(name, calls):
    times = []
    for call in calls:
        started = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - started))
    print(f"{name:34} median {np.median(times):7.1f} ms   95% {np.percentile(times, 95):7.1f} ms", flush=True)


def audit(job, arguments):
    [folder] = arguments.files
    lines = gzip.decompress((folder / f"{arguments.false}.nt.gz").read_bytes()).splitlines()
    lines = random.Random(arguments.seed).sample(lines, len(lines) // 2)
    load_files(job.store, [folder / f"{name}.nt.gz" for name in ("train", "valid", "test", "schema")])
    with open_store(job.store) as store:
        store.add(None, b"\n".join([*lines, b""]))
    planted = {tuple(term.strip("<>") for term in line.decode().split()[:3]) for line in lines}
    started = time.perf_counter()
    facts = audit_store(job, limit=None).facts
    seconds = time.perf_counter() - started
    false, scores = (
        np.array([fact.triple in planted for fact in facts]),
        np.array([fact.plausibility for fact in facts]),
    )
    # A planted triple that was not audited counts as the most plausible of all.
    wrong = np.append(scores[false], np.full(len(planted) - false.sum(), np.inf))
    auc = mannwhitneyu(scores[~false], wrong).statistic / (len(wrong) * (~false).sum())
    print(f"{len(facts):,} facts audited in {seconds:.0f} s, with {false.sum()} of the {len(planted)} false ones")
    print(f"AUC {auc:.3f}; false among the first 100: {false[:100].sum()} (by chance {100 * false.mean():.1f})")


def page(job, arguments):
    load_files(job.store, arguments.files)
    rng, run, records = random.Random(0), Run(), {}
    with open_store(job.store) as store:
        terms = read_knowledge(store).terms
        while len(records) < arguments.predictions:
            triple, confidence = (
                tuple(map(rng.choice, (terms.entities, terms.predicates, terms.entities))),
                rng.random(),
            )
            records[triple] = Record(*triple, 0.0, confidence, run.started, confidence)
        write_publication(store, job.output.graphs, Publication(run=run, records=list(records.values())), [run], None)
    started = time.perf_counter()
    with serving(job.store, "--state", job.running.state) as server:
        print(f"{len(records):,} predictions; the server started in {time.perf_counter() - started:.1f} s")
        filters = {
            "list": {},
            "list, last page": {"offset": len(records) - 100},
            "list, searched": {"search": "the e"},
            "list, by predicate and confidence": {"predicate": terms.predicates[0], "least": 0.7},
            "list, random sample": {"show": "sample"},
        }
        for name, wanted in filters.items():
            report(name, [partial(server.json, f"/api/predictions?{urlencode(wanted)}")] * 30)
        report("totals, and a look at the store", [partial(server.json, "/api/overview")] * 10)
        bodies = ({"prediction": prediction_iri(each), "verdict": "accepted", "sampled": False} for each in records)
        report("a verdict", [partial(server.json, "/api/verdict", next(bodies)) for _ in range(30)])


def ask(job, arguments):
    load_files(job.store, arguments.files)
    sync_store(job)
    advisor = Advisor(job)
    model, terms = advisor.model, advisor.model.knowledge.terms
    rows = np.random.default_rng(0).permutation(model.knowledge.graph.facts)[:201].tolist()
    first, *facts = [(terms.entities[s], terms.predicates[p], terms.entities[o]) for s, p, o in rows]
    print(f"{len(model.knowledge.graph.facts):,} facts, {len(terms.entities):,} entities")
    questions = {
        "score": model.score,
        "predict (s, p, ?)": lambda s, p, o: advisor.predict(s, p),
        "predict (?, p, o)": lambda s, p, o: advisor.predict(None, p, o),
        "explain": model.explain,
        "explain, with facts from the store": advisor.explain,
        "predict all about an entity": lambda s, p, o: advisor.predict(s),
    }
    for name, question in questions.items():
        question(*first)
        report(name, [partial(question, *fact) for fact in facts])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parts = {part.__name__: part for part in (audit, page, ask)}
    parser.add_argument("part", choices=parts)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--false", choices=("valid-false", "test-false"), default="test-false")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--predictions", type=int, default=100_000)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        state = Running(state=Path(scratch, "state"))
        parts[given.part](Job(Path(scratch, "store"), learning=Learning(seed=given.seed), running=state), given)
