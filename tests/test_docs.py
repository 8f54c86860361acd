"""The examples of the README and of docs/ run, on the graph of countries."""

import os
import re
import shlex
import shutil
import subprocess
import sysconfig
import tomllib
from contextlib import ExitStack
from pathlib import Path

import pyoxigraph as ox
import pytest
import typer
from curating import serving
from jobs import COUNTRIES, FACTS, FIXTURES, predicted, select, update
from rdflib import RDF, RDFS
from servers import free_port

from kgc_store import Job, load_files
from kgc_store.cli import build_app

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path.read_text(encoding="utf-8") for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
ENDPOINT = "https://example.org/sparql"


def blocks(page, languages):
    return re.findall(rf"(?ms)^```(?:{languages})\n(.*?)^```", PAGES[page])


def pages_with(languages):
    return [page for page in PAGES if blocks(page, languages)]


def shell_lines(text):
    return list(filter(None, (shlex.split(line, comments=True) for line in text.replace("\\\n", " ").splitlines())))


@pytest.fixture
def example(kgc, completed_template):
    """Makes a store of the example, with the model that all tests share, where a command finds it unaided."""

    def make(name):
        shutil.copytree(completed_template / "store", name)
        shutil.copytree(completed_template / "state" / "job", Job(name).state.folder)
        update(name, f"MOVE <{FACTS}> TO DEFAULT")

    Path("fixtures").symlink_to(FIXTURES)
    return make


def hurry(monkeypatch):
    """From here on, a command trains the least model that it can."""
    for name, value in {"RERANK": "false", "MODEL": "transe", "DIM": "8", "EPOCHS": "3", "THREADS": "1"}.items():
        monkeypatch.setenv(f"KGC_{name}", value)


def write_files():
    """The reader's own files, as the examples name them."""
    triples = [quad.triple for quad in ox.parse(path=COUNTRIES)]
    schema = [each for each in triples if each.predicate.value in (str(RDFS.domain), str(RDFS.range))]
    missing = [quad.triple for quad in ox.parse(path=FIXTURES / "countries-missing.ttl")]
    contents = {"data.ttl": triples, "train.nt": triples, "valid.nt": missing[::2], "test.nt": missing[1::2]}
    for name, content in (contents | {"schema.ttl": schema}).items():
        ox.serialize(content, name, ox.RdfFormat.N_TRIPLES)
    Path("my-query.rq").write_text("SELECT ?neighbour { $country :borders ?neighbour }")


def run(kgc, words):
    match words:
        case ["kgc", "serve", *rest]:
            with serving(*rest) as server:
                assert server.request("/")[0] == 200
        case ["kgc", *rest]:
            result = kgc(*rest)
            assert result.code == 0, (words, result.err)
            assert "No rows" not in result.err, words
        case ["make", target]:
            subprocess.run(["make", "--dry-run", target], cwd=ROOT, check=True, capture_output=True)
        case ["pip", "install", package]:
            project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
            assert package in [f".[{extra}]" for extra in project["optional-dependencies"]]
        case _:
            pytest.fail(f"nothing here knows how to run {words}")


@pytest.mark.parametrize("page", sorted({*pages_with("bash|sh")} - {"files.md", "nightly.md", "scale.md", "schema.md"}))
def test_the_commands_of_a_page_run_in_order(kgc, example, monkeypatch, page):
    write_files()
    if page != "README.md":
        example("store")
    for words in shell_lines("".join(blocks(page, "bash|sh"))):
        # Up to the first command that trains, the shared model serves.
        if page == "README.md" or {"--model", "audit", "evaluate"} & {*words}:
            hurry(monkeypatch)
        run(kgc, words)


def test_the_synopsis_of_load_runs(kgc):
    [words] = shell_lines(re.sub(r"[][]", "", *blocks("files.md", "sh")))
    values = {"STORE": "store", "FILE...": str(COUNTRIES), "IRI": FACTS, "NAME": "ttl"}
    run(kgc, [values.get(word, word) for word in words])
    assert select("store", f"SELECT ?c {{ GRAPH <{FACTS}> {{ ?c a :Continent }} }}")


def test_the_example_for_wikidata_finds_its_types(kgc, monkeypatch):
    hurry(monkeypatch)
    [words] = shell_lines(*blocks("schema.md", "sh"))
    text = ox.serialize(ox.parse(path=COUNTRIES), format=ox.RdfFormat.N_TRIPLES).decode()
    for usual, flag in ((RDF.type, "--type-predicate"), (RDFS.subClassOf, "--subclass-predicate")):
        text = text.replace(str(usual), words[words.index(flag) + 1])
    Path("data.nt").write_text(text, encoding="utf-8")
    load_files("STORE", ["data.nt"])
    assert kgc(*words[1:], "--json").json["types"] > 500


def test_the_nightly_examples_run_on_a_server(kgc, oxigraph_url, monkeypatch):
    hurry(monkeypatch)
    write_files()
    [job_file] = blocks("nightly.md", "toml")
    for graph, file in zip(tomllib.loads(job_file)["graph"], ("data.ttl", "schema.ttl"), strict=True):
        load_files(oxigraph_url, [file], graph=graph)
    for words in shell_lines("".join(blocks("nightly.md", "bash")).replace(ENDPOINT, oxigraph_url)):
        run(kgc, words)

    Path("kgc.toml").write_text(job_file.replace(ENDPOINT, oxigraph_url))
    Path("password").write_text("secret")
    scheduled = re.findall(r"/bin/(kgc [^>\n]*)", "".join(blocks("nightly.md", "text|ini")))
    assert len(scheduled) == 2
    for line in scheduled:
        run(kgc, line.replace("/srv/kgc/", "").split())
    assert Job.from_file().history().current.settings["min-confidence"] == 0.7
    assert predicted(oxigraph_url)


def test_the_cluster_example_runs(kgc, monkeypatch):
    hurry(monkeypatch)
    load_files("store", [COUNTRIES])
    port = str(free_port())
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    with ExitStack() as stack:
        for words in shell_lines("".join(blocks("scale.md", "bash")).replace("8786", port)):
            if words[-1] != "&":
                run(kgc, words)
                continue
            more = ["--port", port] if "scheduler" in words else ["--no-nanny"]  # a killed nanny leaves its worker
            process = stack.enter_context(subprocess.Popen([*words[:-1], *more], stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
    assert predicted("store")


@pytest.mark.parametrize("page", pages_with("python"))
def test_the_python_of_a_page_runs(example, page, capsys):
    code = "".join(blocks(page, "python"))
    example("world" if '"world"' in code else "store")
    exec(compile(code, page, "exec"), {})
    assert "http://example.org/world/" in capsys.readouterr().out


@pytest.mark.parametrize("page", pages_with("sparql"))
def test_the_queries_of_a_page_give_rows(completed, page):
    assert all(select(completed.store, text) for text in blocks(page, "sparql"))


def test_every_command_and_flag_that_is_mentioned_exists():
    """This covers running text too, and the examples for stores and data that the tests lack."""
    commands = typer.main.get_command(build_app()).commands
    flags = {
        name: {"--help", *(flag for each in command.params for flag in (*each.opts, *each.secondary_opts))}
        for name, command in commands.items()
    }
    mentions = [
        (page, name, re.findall(r"(?<![\w-])--[a-z-]+", rest))
        for page, text in PAGES.items()
        for name, rest in re.findall(r"(?m)(?:^|`|`\w+=\S+ |/)kgc ([a-z]+)([^`#\n]*)", text)
    ]
    assert {name for _, name, _ in mentions} == commands.keys()
    assert [(page, name, flag) for page, name, used in mentions for flag in used if flag not in flags[name]] == []
