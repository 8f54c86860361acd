"""Flags, the environment and the job file."""

import re
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jobs import FACTS, QUICK, load_countries, update

from kgc_store import Job, Learning, Selection, load_files
from kgc_store.declared import declared_in
from kgc_store.errors import InputError
from kgc_store.job.config import JobFile
from kgc_store.job.definition import FILE_GROUPS


def read(tmp_path, text):
    (tmp_path / "kgc.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return JobFile.read(tmp_path / "kgc.toml", FILE_GROUPS)


def test_no_key_is_declared_twice():
    keys = [each.key for group in FILE_GROUPS for each in declared_in(group)]
    assert len(keys) == len(set(keys))


def test_flags_override_the_environment_which_overrides_the_file(tmp_path, monkeypatch):
    file = read(tmp_path, "dim = 1\nepochs = 1\nseed = 1\nrerank = false\ntune = true")
    for name, value in {"KGC_DIM": "2", "KGC_EPOCHS": "2", "KGC_TUNE": "No"}.items():
        monkeypatch.setenv(name, value)
    assert file.resolve(Learning, {"dim": 3}) == Learning(dim=3, epochs=2, seed=1, rerank=False, tune=False)
    assert file.resolve(Learning, {"seed": 0, "rerank": True}) == Learning(dim=2, epochs=2)


@pytest.mark.parametrize(
    "text",
    [
        b'min-confidence = 1\npredicate = ["a:b"]\n',
        b'\xef\xbb\xbfmin-confidence = 1.0\r\npredicate = ["a:b"]\r\n',
        b"Min_Confidence = 1\n\n# a comment\npredicate = 'a:b'",
    ],
)
def test_a_file_as_people_save_it(tmp_path, text):
    assert read(tmp_path, text).resolve(Selection, {}) == Selection(min_confidence=1.0, predicates=("a:b",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("min-confidense = 0.5", "did you mean min-confidence"),
        ('graphs = ["a:b"]', r"did you mean graph\?"),
        ("zzz = 1", "kgc sync --help"),
        ('dim = "8"', "dim in .* must be a whole number"),
        ("dim = true", "must be a whole number"),
        ("model = transe", "line 1"),
        ("[sync]\ndim = 8", r"section \[sync\]"),
        ("time-budget = 1\ntime_budget = 2", "twice"),
        ("dim = 8".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_faulty_file_names_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0")))
def test_any_variable_gives_a_setting_or_a_message(text):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KGC_MIN_CONFIDENCE", text)
        try:
            value = JobFile().resolve(Selection, {}).min_confidence
        except InputError:
            return
    assert value is None or 0 <= value <= 1


def test_paths_count_from_the_files_folder(tmp_path):
    read(tmp_path, 'store = "data"\nstate = "state"\noutput-store = "out"')
    job = Job.from_file(tmp_path / "kgc.toml")
    assert (job.store, job.running.state) == (str(tmp_path / "data"), tmp_path / "state")
    assert job.output.output_store == str(tmp_path / "out")


def test_after_init_sync_needs_no_arguments(kgc, countries, monkeypatch):
    update(countries, "INSERT DATA { :a :borders :b . GRAPH <http://example.org/é> { :c :borders :d } }")
    assert kgc("init", countries).code == 0
    text = Path("kgc.toml").read_text(encoding="utf-8")
    assert tomllib.loads(text) == {"store": "countries", "graph": ["default", FACTS, "http://example.org/é"]}
    facts = kgc("sync", *QUICK, "--json").json["facts"]
    assert facts == kgc("sync", countries, *QUICK, "--graph", FACTS, "--json").json["facts"] + 2
    assert "exists" in kgc("init", countries).error

    Path("all.toml").write_text(re.sub(r"(?m)^# ([\w-]+ = )", r"\1", text), encoding="utf-8")
    assert Job.from_file("all.toml").selection.limit == 1000
    monkeypatch.chdir("/")
    assert kgc("status", "--config", countries.parent / "kgc.toml", "--json").json["runs"][0]["facts"] == facts - 2


def test_init_names_only_real_sources_on_any_server(kgc, server_url):
    load_countries(server_url)
    assert list(kgc("init", server_url, "--json").json["graphs"]) == [FACTS]


def test_init_writes_no_secret(kgc, oxigraph_url):
    assert kgc("init", oxigraph_url.replace("//", "//me:hunter2@"), "--user", "me").code == 0
    text = Path("kgc.toml").read_text(encoding="utf-8")
    assert "hunter2" not in text
    assert tomllib.loads(text) == {"store": oxigraph_url, "user": "me"}


def test_the_file_of_one_store_is_not_applied_to_another(kgc, countries):
    Path("kgc.toml").write_text('store = "elsewhere"\nlimit = 3')
    result = kgc("sync", countries, *QUICK, "--dry-run", "--json")
    assert "limit" not in result.json["settings"]
    assert "another store" in result.err
    assert kgc("sync", countries, *QUICK, "--dry-run", "--json", "--config", "kgc.toml").json["predictions"] == 3


def test_a_url_with_its_password_is_still_the_files_store(kgc, oxigraph_url, monkeypatch):
    Path("kgc.toml").write_text(f'store = "{oxigraph_url}"\nstate = "state"')
    monkeypatch.setenv("KGC_STORE", oxigraph_url.replace("//", "//me:hunter2@"))
    assert kgc("status", "--json").json["state"] == str(Path("state/job").resolve())


def test_the_default_state_depends_on_the_store_and_output_alone(tmp_path, monkeypatch):
    load_files(tmp_path / "store", [])
    folder = Job(tmp_path / "store").state.folder
    monkeypatch.chdir(tmp_path / "store")
    assert Job(".").state.folder == folder
    assert not folder.is_relative_to(tmp_path)
    assert Job("http://me:secret@localhost:1/query").state == Job("http://localhost:1/query").state
    assert Job("http://localhost:1/a").state != Job("http://localhost:1/b").state
