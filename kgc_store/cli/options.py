"""Turns the settings groups in a command's signature into flags, so that no setting is declared twice."""

import os
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from kgc_store.cli.display import note
from kgc_store.declared import Declared, declared_in
from kgc_store.errors import InputError
from kgc_store.job.config import JOB_FILE, JobFile, absolute
from kgc_store.job.definition import FILE_GROUPS
from kgc_store.settings import Settings
from kgc_store.store.connection import is_url, redact
from kgc_store.vocabulary import RDF, RDFS

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would happen, and write nothing.")]

_STORE_HELP = "Folder of an embedded store, or URL of a SPARQL query endpoint."
_CONFIG = typer.Option(
    "--config", envvar="KGC_CONFIG", show_envvar=False, metavar="FILE", help="Job file. Default: kgc.toml."
)
_METAVARS = {int: "N", float: "X", Path: "PATH", str: "NAME"}
_METAVARS_BY_LAST_WORD = {
    **dict.fromkeys(("timeout", "wait", "budget"), "SECONDS"),
    **dict.fromkeys(("graph", "into"), "IRI"),
    **{"url": "URL", "file": "FILE", "state": "FOLDER", "store": "STORE", "predicate": "TERM"},
    "cluster": "ADDRESS",
}


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command for typer.

    A parameter whose type is a settings group becomes that group's flags, and arrives checked. A parameter called
    `store` becomes the STORE argument, which the environment or the job file may supply, unless files
    follow it. All other parameters are typer's own.
    """
    own = dict(signature(command, eval_str=True).parameters)
    groups = {name: each.annotation for name, each in own.items() if _is_group(each.annotation)}
    shown = {name: each for name, each in own.items() if name not in groups}
    following = [name for name, each in shown.items() if _is_argument(each)]
    # With one more argument that is required, a lone word on the command line is that argument and not the store.
    shifts = "store" in own and len(following) == 1 and _is_required_text(own[following[0]])
    # Before a list of words, the first is the store if it is a URL or a folder, or if no job names one.
    listed = "store" in own and len(following) == 1 and _is_words(own[following[0]])
    if "store" in own:
        optional = shifts or listed or not following
        help = f"{_STORE_HELP} Default: the job file's." if optional else _STORE_HELP
        shown["store"] = _parameter("store", str, typer.Argument(metavar="STORE", help=help), optional)
        if shifts or listed:
            shown[following[0]] = own[following[0]].replace(default=None)
    needed = following[0] if (shifts or listed) and own[following[0]].default is Parameter.empty else None
    flags = {
        "_" + each.key.replace("-", "_"): (each, group) for group in groups.values() for each in declared_in(group)
    }
    shown |= {name: _flag(name, each, group.__name__) for name, (each, group) in flags.items()}
    reads_job_file = bool(groups)
    if reads_job_file:
        shown["_config"] = _parameter("_config", Path, _CONFIG)

    def wrapped(**given: Any) -> None:
        if shifts and given[following[0]] is None:
            given["store"], given[following[0]] = None, given["store"]
        if listed and given["store"] and not _is_store(given["store"], given["_config"]):
            given["store"], given[following[0]] = None, [given["store"], *(given[following[0]] or ())]
        store = given.get("store") or os.environ.get("KGC_STORE")
        job_file = _find_job_file(given.pop("_config"), store) if reads_job_file else JobFile()
        if "store" in own:
            given["store"] = store or job_file.store
            if needed and not (given["store"] and given[needed]):
                raise InputError(f"name a store and a {needed.removesuffix('s')}; see `kgc {command.__name__} --help`")
            if given["store"] is None and own["store"].annotation is str:
                raise InputError("no store is named; give its folder or URL first, or run `kgc init STORE` once")
        by_key = {each.key: given.pop(name) for name, (each, _) in flags.items()}
        command(**given, **{name: job_file.resolve(group, by_key) for name, group in groups.items()})

    parameters = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in shown.values()]
    wrapped.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    wrapped.__annotations__ = {each.name: each.annotation for each in parameters}
    wrapped.__doc__ = "\n\n".join(" ".join(part.split()) for part in (command.__doc__ or "").split("\n\n"))
    return wrapped


def _find_job_file(named: Path | None, store: str | None) -> JobFile:
    if named is None and not JOB_FILE.exists():
        return JobFile()
    found = JobFile.read(named or JOB_FILE, FILE_GROUPS)
    # One store's update URL and credentials must not be applied to another just because of the working directory.
    if named is None and store and found.store and redact(absolute(store)) != redact(found.store):
        note(f"{JOB_FILE} describes another store, so it is not used (--config {JOB_FILE} would use it).")
        return JobFile()
    return found


def _is_store(word: str, job_file: Path | None) -> bool:
    in_a_job = job_file or os.environ.get("KGC_STORE") or JOB_FILE.exists()
    return not in_a_job or is_url(word) or os.path.isdir(word)  # noqa: PTH112 (Path.is_dir fails on a long text)


def _is_words(parameter: Parameter) -> bool:
    return get_args(parameter.annotation)[0] in (list[str], list[str] | None)


def _is_group(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Settings)


def _is_argument(parameter: Parameter) -> bool:
    extras = getattr(parameter.annotation, "__metadata__", ())
    return parameter.name != "store" and any(isinstance(extra, typer.models.ArgumentInfo) for extra in extras)


def _is_required_text(parameter: Parameter) -> bool:
    return get_args(parameter.annotation)[0] is str and parameter.default is Parameter.empty


def _parameter(name: str, kind: Any, declaration: Any, optional: bool = True) -> Parameter:
    kind = kind | None if optional else kind
    annotation = Annotated[kind, declaration]
    return Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=None if optional else Parameter.empty)


def _spelled(default: object) -> str:
    if isinstance(default, float):
        return f"{default:g}"
    return "on" if default is True else str(default).replace(RDF, "rdf:").replace(RDFS, "rdfs:")


def _flag(name: str, setting: Declared, panel: str) -> Parameter:
    # Every flag defaults to None, which tells "not given" from "given its default value".
    spelling, help = f"--{setting.key}", setting.help
    metavar = _METAVARS_BY_LAST_WORD.get(setting.key.rpartition("-")[2]) or _METAVARS.get(setting.kind)
    if setting.kind is bool:
        spelling += f"/--no-{setting.key}"
    if setting.default not in (None, ()) and setting.default is not False and "Default:" not in help:
        help += f" Default: {_spelled(setting.default)}."
    option = typer.Option(
        spelling, help=help.replace("[", r"\["), metavar=metavar, rich_help_panel=panel, show_default=False
    )
    kind: Any = setting.kind
    return _parameter(name, list[kind] if setting.repeatable else kind, option)
