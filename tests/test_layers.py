"""Data flows one way: each stage imports only earlier ones."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import kgc_store

PACKAGE = Path(kgc_store.__file__).parent
SHARED = {"arrays", "declared", "errors", "files", "machine", "progress", "settings", "vocabulary"}
STAGES = [{"store"}, {"graph"}, {"learn"}, {"predict"}, {"model"}, {"publish"}, {"job"}, {"sync"}]
STAGES += [{"review"}, {"web"}, {"cli"}]
RANK = dict.fromkeys(SHARED, 0) | {name: rank for rank, names in enumerate(STAGES, 1) for name in names}
RANK |= dict.fromkeys(("__init__", "__main__"), len(STAGES) + 1)
# The settings check a model's name against the table of models, which itself imports nothing.
ALLOWED = {("settings.py", "kgc_store.learn.models"), ("*", "kgc_store.__version__")}
FILES = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))


def stage(path):
    return path.parts[0].removesuffix(".py")


def imports(path):
    for node in ast.walk(ast.parse((PACKAGE / path).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (
                [f"kgc_store.{alias.name}" for alias in node.names] if node.module == "kgc_store" else [node.module]
            )


def test_every_module_belongs_to_a_stage():
    assert {stage(path) for path in FILES} <= RANK.keys()


def test_no_stage_imports_a_later_one():
    backward = [
        (str(path), module)
        for path in FILES
        for module in imports(path)
        if module.startswith("kgc_store.") and not ALLOWED & {(str(path), module), ("*", module)}
        if RANK[module.split(".")[1]] > RANK[stage(path)]
    ]
    assert backward == []


def test_the_engine_sees_no_rdf_terms():
    forbidden = ("rdflib", "pyoxigraph", "SPARQLWrapper", "kgc_store.store")
    engine = [path for path in FILES if stage(path) in ("learn", "predict")]
    assert [(str(path), module) for path in engine for module in imports(path) if module.startswith(forbidden)] == []


@pytest.mark.parametrize("arguments", [["--help"], ["sync", "--help"]])
def test_help_loads_no_heavy_library(arguments):
    script = f"import sys, kgc_store.cli; kgc_store.cli.run({arguments}); print(*sys.modules, file=sys.stderr)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr.split()
    assert {"numpy", "numba", "scipy", "rdflib", "pyoxigraph", "SPARQLWrapper"}.isdisjoint(loaded)
