"""SPARQL texts: the files of queries/, with terms bound into them, and the little parsing that paging needs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from pathlib import Path

from pyoxigraph import Literal, NamedNode

from kgc_store.errors import InputError

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the folder inside the package; a checkout has it beside.
QUERIES = _PACKAGE / "queries" if (_PACKAGE / "queries").is_dir() else _PACKAGE.parent / "queries"

_TOKEN = re.compile(
    r'''"""(?:\\.|[^\\])*?"""|"(?:\\.|[^"\\\n])*"'''
    r"""|'''(?:\\.|[^\\])*?'''|'(?:\\.|[^'\\\n])*'"""
    r"""|<[^<>"{}|^`\x00-\x20]*>|#[^\n\r]*|(?i:LIMIT|OFFSET)\s+\d+|[?$@]?(?:[\w:%-]|\\.|\.(?=\w))+|\s+|.""",
    re.S,
)


@dataclass(frozen=True)
class Fragment:
    """SPARQL that fills a `#{name}` slot: a part of another query, or triples that a serialiser wrote."""

    text: str


def iri(text: str) -> NamedNode:
    try:
        return NamedNode(str(text))
    except ValueError as error:
        raise InputError(f"{str(text)!r} is not an IRI ({error}); write it in full, as in urn:example:name") from None


def query_text(name: str, /, **terms: object) -> str:
    """The text of queries/NAME.rq or .ru, with `terms` bound as `bind` describes."""
    return bind(_source(name), **terms)


@cache
def _source(name: str) -> str:
    for suffix in (".rq", ".ru"):
        if (path := QUERIES / f"{name}{suffix}").is_file():
            return path.read_text(encoding="utf-8")
    raise InputError(f"there is no query named {name!r}; `kgc query --list` shows them")


def bind(text: str, /, **terms: object) -> str:
    """Put terms in the place of parameters, and drop comments. The text is valid SPARQL before and after.

    A parameter is `$name`, or `<urn:kgc:name>` where no variable may stand (in VALUES, COPY), or the number after
    LIMIT or OFFSET (`limit`, `offset`). A `str` is an IRI; text is an rdflib or pyoxigraph Literal. A list gives its
    terms in a row (with commas for `IN ($name)`), and None leaves the parameter as it is.
    """
    unused = set(terms)

    def replace(match: re.Match[str]) -> str:
        token = match[0]
        if (name := _parameter(token)) in terms:
            unused.discard(name)
            if (value := terms[name]) is not None:
                spelled = _spell(value, ", " if token[0] == "$" else " ")
                return f"{name.upper()} {spelled}" if token[0].isalpha() else spelled
        return "" if token[0] == "#" else token

    bound = _TOKEN.sub(replace, text)
    if unused:
        raise InputError(f"the query has no parameter {min(unused)!r}; it takes {sorted(parameters(text)) or 'none'}")
    return bound


def parameters(text: str) -> set[str]:
    """The names that `bind` accepts for this text."""
    return {name for token in _TOKEN.findall(text) if (name := _parameter(token))}


def _parameter(token: str) -> str:
    match = re.fullmatch(r"\$(\w+)|<urn:kgc:(\w+)>|#\{(\w+)\}\s*", token)
    if match:
        return match[1] or match[2] or match[3]
    return token.split()[0].lower() if _is_slice(token) else ""


def _is_slice(token: str) -> bool:
    return token[0].isalpha() and len(token.split()) == 2


def _spell(value: object, separator: str = " ") -> str:
    if isinstance(value, Fragment):
        return value.text
    if isinstance(value, bool | int):
        return str(value).lower()
    if isinstance(value, float | Decimal) and (number := Decimal(str(value))).is_finite():
        return f"{number:f}"
    if isinstance(value, str) and hasattr(value, "datatype"):  # rdflib's Literal, which is slow to import
        language, datatype = getattr(value, "language", None), value.datatype
        value = Literal(str(value), language=language, datatype=iri(datatype) if datatype else None)
    if isinstance(value, Literal):
        return shield_escapes(str(value))
    if isinstance(value, NamedNode):
        return str(value)
    if isinstance(value, str):
        return str(iri(value))
    if isinstance(value, Iterable):
        return separator.join(map(_spell, value))
    raise InputError(f"{value!r} cannot stand in a query; give an IRI, a literal or a finite number")


def shield_escapes(ntriples: str) -> str:
    r"""Some parsers expand \uXXXX before they look for strings, so the text `\\u0022` would end its literal."""
    return re.sub(r"\\\\([uU]?)", lambda m: rf"\\\U{ord(m[1]):08X}" if m[1] else m[0], ntriples)


def keywords(text: str) -> list[str]:
    """The bare words of a query, in upper case: not those in strings, IRIs, names or comments."""
    return [token.upper() for token in _TOKEN.findall(text) if token.isalpha()]


def form(text: str) -> str:
    """SELECT, ASK, CONSTRUCT or DESCRIBE; for an update, its first word."""
    return next((word for word in keywords(text) if word not in ("PREFIX", "BASE", "VERSION")), "")


def pattern(text: str) -> Fragment:
    """The WHERE clause of one of our own `SELECT * WHERE {...}` texts."""
    return Fragment(text[text.index("{") + 1 : text.rindex("}")])


def nest(outer: str, select: str, /, **terms: object) -> str:
    """Make any SELECT the subquery of the query named `outer`. Its prologue and FROM clauses move out."""
    tokens = _TOKEN.findall(bind(select))
    start = next(at for at, token in enumerate(tokens) if token.upper() == "SELECT")
    dataset: list[str] = []
    inner: list[str] = []
    in_from = False
    for token in tokens[start:]:
        in_from = in_from or token.upper() == "FROM"
        (dataset if in_from else inner).append(token)
        in_from = in_from and (token.isspace() or token.upper() in ("FROM", "NAMED"))
    parts = {"dataset": Fragment(" ".join(dataset)), "rows": Fragment("".join(inner))}
    return "".join(tokens[:start]) + query_text(outer, **parts, **terms)


def limit_of(select: str) -> int | None:
    """The LIMIT of the outermost query."""
    for token in reversed(_TOKEN.findall(select)):
        if token == "}":
            break
        if _is_slice(token) and token.upper().startswith("LIMIT"):
            return int(token.split()[1])
    return None
