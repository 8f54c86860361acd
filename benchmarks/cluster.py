"""The stages that --cluster spreads, on one Dask worker and on two. Each worker has one thread and a core of its own.

    python benchmarks/cluster.py DATA [--large fb15k-237] [--small codex-s]

Times include sending the model, but not loading the kernels. The scheduler and this process share the same two cores.
Folds are those of the small graph; the rest is on the large one.
"""

import argparse
import os
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from distributed import Client
from splits import header, row, splits, whole
from stores import servers

from kgc_store.learn.choices import fit, tuned
from kgc_store.learn.effort import working
from kgc_store.learn.recipe import Recipe
from kgc_store.learn.training import Validation
from kgc_store.predict.backtest import later_folds
from kgc_store.predict.candidates import open_candidates
from kgc_store.predict.evaluation import rank_test, shortlisted
from kgc_store.predict.weighing import learn_beside, weigh

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
WARM_UP = """
import kgc_store as kgc
from kgc_store.graph import build_graph
from kgc_store.model import evaluate_split
from kgc_store.store import read_file_links

knowledge = build_graph(read_file_links([folder + "/countries.ttl"]))
evaluate_split(knowledge, kgc.Learning(epochs=1, threads=1))
kgc.train(knowledge, kgc.Learning(epochs=1, threads=1, model="transe", tune=True))
"""


def stages(large: Path, small: Path) -> dict:
    """Each is a function of the effort. Its result is compared between the runs."""
    (knowledge, valid, test), few = splits(large), whole(small).worded
    graph, recipe = knowledge.worded, Recipe("complex", "dot", 128, 0.15, 3, 0.03)
    with working(None) as effort:
        fitted = fit(graph, valid, recipe, 0, effort)
        evidence = learn_beside(fitted, graph, 0, effort).evidence(graph, effort)
    validation, grid = Validation(graph, valid, 0), Recipe("transe", rate=0.1, epochs=20, tune=True)

    def evaluation(effort):
        return shortlisted(evidence, valid[:0], test[:5000], effort)[1], rank_test(
            graph, fitted, valid, test, None, effort
        )["f"].ranks

    return {
        "Candidate scoring": lambda effort: weigh(evidence, open_candidates(evidence, effort), effort),
        "Evaluation": evaluation,
        "Backtest folds": lambda effort: [
            each.rows for each in later_folds(few, replace(recipe, epochs=8), 0, 5, effort)
        ],
        "Tuning": lambda effort: [repr(tuned(graph, validation, grid, 0, effort))],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--large", default="fb15k-237")
    parser.add_argument("--small", default="codex-s")
    options = parser.parse_args()
    work, seconds, results = stages(options.data / options.large, options.data / options.small), {}, {}
    for count in (1, 2):
        with servers.dask_scheduler() as address, ExitStack() as stack:
            for core in sorted(os.sched_getaffinity(0))[:count]:
                stack.enter_context(servers.dask_worker(address, preexec_fn=partial(os.sched_setaffinity, 0, {core})))
            with Client(address) as client:
                client.wait_for_workers(count)
                client.run(exec, WARM_UP, {"folder": str(FIXTURES)})
            for name, stage in work.items():
                with working(1, address=address) as effort:
                    started = time.perf_counter()
                    results[name, count] = stage(effort)
                    seconds[name, count] = time.perf_counter() - started
    header("Stage", "One worker, s", "Two workers, s", "Ratio", "Same result")
    for name in work:
        one, two = seconds[name, 1], seconds[name, 2]
        same = all(map(np.array_equal, results[name, 1], results[name, 2]))
        row(name, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}", same)


if __name__ == "__main__":
    main()
