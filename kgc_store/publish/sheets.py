"""Predictions as a spreadsheet, and the verdicts that come back in one."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from kgc_store.errors import InputError
from kgc_store.publish.publication import Triple
from kgc_store.publish.records import prediction_iri
from kgc_store.publish.reviews import ACCEPTED, CHOSEN, REJECTED, SAMPLED
from kgc_store.store.links import is_iri
from kgc_store.vocabulary import KGC

MOST_BYTES = 500_000_000
_WORDS = dict.fromkeys(("accept", "accepted", "a", "yes", "y", "true", "1"), ACCEPTED)
_WORDS |= dict.fromkeys(("reject", "rejected", "r", "no", "n", "false", "0"), REJECTED)
_ENDS = ("subject", "predicate", "object")
_LINES_ABOVE_HEADER = 20


class Row(NamedTuple):
    """A row that has a verdict."""

    line: int
    prediction: str
    verdict: str
    basis: str
    triple: Triple | None
    """Known if the row's own IRIs are those of the prediction, which then need no longer be published."""


def spreadsheet_text(text: str) -> str:
    """Text that a spreadsheet will not take for a formula, also where it splits cells at semicolons or tabs."""
    return re.sub(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠])""", r"\1'", text)


def prediction_named(text: str) -> str | None:
    """The IRI of a prediction that is written in full, with the prefix kgc:, or as its hash alone."""
    found = re.fullmatch(r"<?(?:(?:urn:)?kgc:(?:prediction|review):)?([0-9a-f]{16})>?", str(text).strip().lower())
    return found and f"{KGC}prediction:{found[1]}"


def read_sheet(path: Path) -> list[Row]:
    """The rows with a verdict, one for each prediction. Any that is unclear makes the whole file an error."""
    rows: dict[str, Row] = {}
    for line, cells in _table(path):
        word, named = cells.get("verdict", ""), cells.get("prediction", "")
        if not word or (word.lower(), named.lower()) == ("verdict", "prediction"):
            continue
        where = f"{path}, line {line}"
        if word.lower() not in _WORDS:
            raise InputError(f"{where}: {word[:40]!r} is no verdict; write accept or reject, or leave the cell empty")
        if not (prediction := prediction_named(named)):
            raise InputError(f"{where}: {named[:60]!r} is no prediction; keep that column as it was exported")
        s, p, o = (cells.get(end, "") for end in _ENDS)
        intact = prediction_iri((s, p, o)) == prediction and all(map(is_iri, (s, p, o)))
        basis = SAMPLED if cells.get("basis", "").lower() == SAMPLED else CHOSEN
        row = Row(line, prediction, _WORDS[word.lower()], basis, (s, p, o) if intact else None)
        # A spreadsheet may garble letters outside ASCII, and then the prediction's IRI decides alone.
        if s and p and o and not intact and not re.search(r"[^ -~]|[?']", s + p + o):
            raise InputError(
                f"{where}: the triple is not that of its prediction; undo the edit, or the sorting of single columns"
            )
        if (first := rows.setdefault(prediction, row)).verdict != row.verdict:
            raise InputError(f"{where} contradicts line {first.line} about the same prediction; keep one verdict")
    return list(rows.values())


def holds_verdicts(path: Path) -> bool:
    """Whether someone has written in the file's column of verdicts, clearly or not, or may have."""
    try:
        return any(cells.get("verdict") for _, cells in _table(path))
    except InputError:
        with path.open("rb") as file:
            start = file.read(4096).replace(b"\0", b"").lower()  # also in UTF-16
        return b"verdict" in start and b"prediction" in start


def _table(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows below the header, which is the first line to name both columns with any of the usual separators."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path} is larger than {MOST_BYTES // 10**6} MB; split it")
        # Only IRIs and verdicts are read, so labels in another encoding do no harm.
        lines = io.StringIO(path.read_bytes().decode("utf-8-sig", "replace"), newline="").readlines()
        for start, text in enumerate(lines[:_LINES_ABOVE_HEADER]):
            for separator in ",;\t|":
                header = [cell.strip().lower() for cell in next(_reader([text], separator, strict=False), [])]
                if {"verdict", "prediction"} <= set(header):
                    if twice := [name for name in ("verdict", "prediction") if header.count(name) > 1]:
                        raise InputError(f"{path} has two columns called {twice[0]}; keep one")
                    yield from _rows(lines[start + 1 :], start + 1, separator, header)
                    return
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; `kgc export` writes a file to fill in") from None
    except csv.Error:
        raise InputError(f"{path} has a stray quote or a huge cell; save it from a spreadsheet as CSV") from None
    raise InputError(f"{path} has no header with the columns verdict and prediction; save it as CSV in UTF-8")


def _reader(lines: list[str], separator: str, *, strict: bool) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _rows(lines: list[str], before: int, separator: str, header: list[str]) -> Iterator[tuple[int, dict[str, str]]]:
    reader = _reader(lines, separator, strict=True)  # an unclosed quote would swallow the verdicts below it
    for cells in reader:
        yield before + reader.line_num, dict(zip(header, map(str.strip, cells), strict=False))
