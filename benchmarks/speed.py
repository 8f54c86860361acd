"""Training and evaluation speed beside GRAPE, PyKEEN and PyTorch-BigGraph, in one run at the same threads.

    benchmarks/peers/install.sh PEERS
    python benchmarks/speed.py DATA PEERS [--part NAME]...

DATA holds the folders fb15k and fb15k-237, each with train, valid and test as .nt.gz. Every system gets the same
integer triples and runs in a process of its own, one after another. Loading and compilation are not timed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from kgc_store.graph import build_splits
from kgc_store.learn.effort import available_cores
from kgc_store.store import read_file_links

NAMES = {"kgc": "kgc-store", "grape": "GRAPE", "pykeen": "PyKEEN", "biggraph": "PyTorch-BigGraph"}
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")
OWN_LIMIT = 40
"""Seconds after which our own run for the target MRR is given up."""
PATIENCE = 2.5
"""A peer is stopped after this many times our time."""


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self._scratch = options, scratch

    def run(self, system: str, job: str, data_set: str, **settings: float) -> dict:
        options = self.options
        python = sys.executable if system == "kgc" else options.peers / "bin" / "python"
        runner = Path(__file__).parent / "peers" / f"run_{system}.py"
        # PyKEEN makes its data folders on import.
        environment = dict.fromkeys(THREAD_VARIABLES, str(options.threads)) | {"PYSTOW_HOME": str(self._scratch)}
        command = [python, runner, job, self._splits(data_set), str(options.threads), json.dumps(settings)]
        done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{done.stderr}\n{NAMES[system]} failed at {job}")
        return json.loads(done.stdout.splitlines()[-1])

    def compare(self, title: str, job: str, data_set: str, targets: dict[str, float]) -> None:
        """Our rate and each peer's, with the ratio that we want over it."""
        heading(f"{title} on {data_set}", "facts/s", "our lead", "wanted")
        ours = self.run("kgc", job, data_set)
        row(NAMES["kgc"], f"{ours['rate']:,.0f}", "", "", ours.get("setting", ""))
        for peer, target in targets.items():
            theirs = self.run(peer, job, data_set)
            lead = f"{ours['rate'] / theirs['rate']:.1f}x"
            row(NAMES[peer], f"{theirs['rate']:,.0f}", lead, f"≥ {target}x", theirs.get("setting", ""))

    def _splits(self, data_set: str) -> Path:
        path = self._scratch / f"{data_set}.npz"
        if not path.exists():
            files = [[self.options.data / data_set / f"{split}.nt.gz"] for split in ("train", "valid", "test")]
            knowledge, valid, test = build_splits(*map(read_file_links, files), read_file_links([]))
            graph, rng = knowledge.graph, np.random.default_rng(0)
            splits = {"train": graph.facts, "valid": valid, "test": test}
            if share := self.options.share:
                splits = {name: facts[rng.random(len(facts)) < share] for name, facts in splits.items()}
            np.savez(path, sizes=[graph.n_entities, graph.n_predicates], **splits)
        return path


def heading(title: str, *columns: str) -> None:
    print(f"\n{title}")
    row("", *columns)


def row(name: str, figure: str, ratio: str, wanted: str, note: str = "") -> None:
    print(f"  {name:<18}{figure:>12}{ratio:>12}{wanted:>10}  {note}".rstrip(), flush=True)


def transe(bench: Bench) -> None:
    bench.compare("Training TransE (L1, k=100)", "transe", "fb15k", {"grape": 5, "pykeen": 20})


def evaluation(bench: Bench) -> None:
    bench.compare("Filtered evaluation of TransE (L1, k=100)", "evaluation", "fb15k", {"pykeen": 30})


def models(bench: Bench) -> None:
    heading("Each model and δ (k=100) on fb15k", "facts/s", "time/TransE", "wanted")
    rates = bench.run("kgc", "models", "fb15k")
    for name, rate in rates.items():
        row(name, f"{rate:,.0f}", f"{rates['transe l1'] / rate:.2f}x", "≤ 2.5x")


def complex_rate(bench: Bench) -> None:
    bench.compare("Training ComplEx (256 floats, 512 negatives a side)", "complex_rate", "fb15k-237", {"biggraph": 1.6})


def race(bench: Bench) -> None:
    target = bench.options.target
    heading(f"Training ComplEx to filtered MRR {target} on fb15k-237 valid", "seconds", "our lead", "wanted")
    ours = bench.run("kgc", "race", "fb15k-237", target=target, limit=OWN_LIMIT)
    row(NAMES["kgc"], seconds(ours), "", "", f"MRR {ours['best_mrr']:.3f}")
    if not ours["reached"]:
        return
    for peer in ("biggraph", "pykeen"):
        theirs = bench.run(peer, "race", "fb15k-237", target=target, limit=PATIENCE * ours["seconds"])
        lead = f"{'' if theirs['reached'] else '> '}{theirs['seconds'] / ours['seconds']:.1f}x"
        row(NAMES[peer], seconds(theirs), lead, "≥ 2x", f"MRR {theirs['best_mrr']:.3f}")


def seconds(result: dict) -> str:
    return f"{'' if result['reached'] else '> '}{result['seconds']:.1f}"


PARTS = {"transe": transe, "evaluation": evaluation, "models": models, "complex": complex_rate, "race": race}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("peers", type=Path, help="the environment that peers/install.sh built")
    parser.add_argument("--part", action="append", choices=PARTS, help="run only this part (repeatable)")
    parser.add_argument("--threads", type=int, default=available_cores())
    parser.add_argument("--target", type=float, default=0.33, help="the MRR that the race runs to")
    parser.add_argument("--share", type=float, help="use this share of the facts, to check that everything runs")
    options = parser.parse_args()
    if not (options.peers / "bin" / "python").exists():
        parser.error(f"{options.peers} holds no environment; run benchmarks/peers/install.sh {options.peers}")
    print(f"{options.threads} threads" + (f"; only {options.share:.0%} of the facts" if options.share else ""))
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        for part in options.part or PARTS:
            PARTS[part](bench)


if __name__ == "__main__":
    main()
