"""Every command and its Python call, embedded and over HTTP, on generated graphs of growing size.

    python benchmarks/scale.py FOLDER [--sizes N...] [--steps NAME...] [--doors NAME...] [--seed 0]

Each step is a process of its own, at the default settings. Only a command's time includes starting Python.
FOLDER keeps the graphs, stores and results, so that steps can be run apart; later steps need `load` and `sync`.
`sync` trains from nothing, `republish` is `sync --force` with the saved model, and `unchanged` has nothing to do.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path

from calls import ENTITY, OTHER, PREDICATE
from planted import generate
from splits import header, row
from stores import servers

COMMANDS = {
    "load": ["load", "STORE", "graph.nt"],
    "sync": ["sync", "STORE", "--retrain", "--force"],
    "republish": ["sync", "STORE", "--force"],
    "unchanged": ["sync", "STORE"],
    "predict": ["predict", "STORE", f"<{ENTITY}>", f"<{PREDICATE}>"],
    "explain": ["explain", "STORE", f"<{ENTITY}>", f"<{PREDICATE}>", f"<{OTHER}>"],
    "export": ["export", "STORE", "--to", "predictions.csv"],
    "query": ["query", "STORE", "best", "--limit", "100"],
    "audit": ["audit", "STORE"],
}
STEPS = ("load", "sync", "quality", "read", "models", "index", *list(COMMANDS)[2:])
DOORS = ("command", "python", "command-http", "python-http")


def run(words: list, folder: Path) -> tuple[dict, str]:
    started, environment = time.perf_counter(), os.environ | {"KGC_STATE": str(folder / "state")}
    with subprocess.Popen([sys.executable, *words], cwd=folder, env=environment, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {words}")
    return {"seconds": time.perf_counter() - started, "mb": usage.ru_maxrss // 1024}, output.decode()


def measure(step: str, door: str, folder: Path) -> dict:
    store = folder / "store"
    if step == "load":
        for old in (store, folder / "state"):
            shutil.rmtree(old, ignore_errors=True)
    with servers.oxigraph("--location", str(store)) if door.endswith("http") else nullcontext(str(store)) as location:
        if door.startswith("command"):
            return run(["-m", "kgc_store", *(location if w == "STORE" else w for w in COMMANDS[step])], folder)[0]
        used, output = run([Path(__file__).resolve().with_name("calls.py"), step, location, folder], folder)
        return used | json.loads(output)


def show(results: dict) -> None:
    sizes = sorted(results, key=int)
    lines: dict[str, dict] = {}
    for size in sizes:
        for step in STEPS:
            for door, found in results[size].get(step, {}).items():
                if step in COMMANDS:
                    lines.setdefault(f"{step}, {door}", {})[size] = found
                for stage, own in found.get("stages", {}).items() if door == "python" else ():
                    lines.setdefault(f"{step}: {stage}", {})[size] = own
    header("Seconds / peak MB", *(f"{int(size):,}" for size in sizes), "Last growth")
    for title, cells in lines.items():
        last = [cells.get(size) for size in sizes[-2:]]
        grown = len(last) == 2 and all(last) and [last[1][key] / max(last[0][key], 0.01) for key in ("seconds", "mb")]
        shown = ("{seconds:,.1f} / {mb:,}".format(**cells[size]) if size in cells else "" for size in sizes)
        row(title, *shown, "{:.1f} / {:.1f}".format(*grown) if grown else "")
    for size in sizes:
        print(f"\n{int(size):,}")
        for step in ("quality", "read", "models", "index", "predict"):
            for door, found in results[size].get(step, {}).items():
                own = {key: value for key, value in found.items() if key not in ("seconds", "mb")}
                print(f"  {step}, {door}:", json.loads(json.dumps(own), parse_float=lambda x: round(float(x), 3)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sizes", type=int, nargs="*", default=[10_000, 1_000_000, 10_000_000])
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--doors", nargs="+", choices=DOORS, default=DOORS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    file = options.folder / f"results-{options.seed}.json"
    results = json.loads(file.read_text()) if file.exists() else {}
    for size in options.sizes:
        folder = options.folder.resolve() / f"{size}-{options.seed}"
        if not folder.exists():
            generate(size, folder, options.seed)
        for step in (step for step in STEPS if step in options.steps):
            doors = DOORS if step in COMMANDS else ("python", "python-http") if step == "read" else ("python",)
            for door in (door for door in doors if door in options.doors):
                found = measure(step, door, folder)
                results.setdefault(str(size), {}).setdefault(step, {})[door] = found
                file.write_text(json.dumps(results))
                print(f"{size:,} {step}, {door}: {found['seconds']:.1f} s, {found['mb']} MB", file=sys.stderr)
    show(results)


if __name__ == "__main__":
    main()
