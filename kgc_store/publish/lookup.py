"""Finding the term that someone means by an IRI, a prefixed name or a label."""

import difflib
from collections.abc import Collection, Iterable

from pyoxigraph import Literal, NamedNode

from kgc_store.errors import InputError
from kgc_store.publish.names import Names, local_name
from kgc_store.store import Store, query_text, read_labels
from kgc_store.store.links import is_iri
from kgc_store.vocabulary import BLANK, SCHEMA_ORG

_SUGGESTED = 5
_FEW = 1000
"""Terms whose labels can all be read."""


def find_term(store: Store, names: Names, text: str, known: Collection[str] | None, what: str) -> str:
    """The one term that `text` names, among the `known` ones if those are given. Otherwise an error suggests some."""
    text = str(text).strip()
    iri = names.expand(text)
    if known is None and is_iri(iri):
        return iri
    for spelling in (iri, iri.replace(*SCHEMA_ORG), iri.replace(*SCHEMA_ORG[::-1])):
        if known and spelling in known:
            return spelling

    def allowed(terms: Iterable[object]) -> list[str]:
        iris = {term.value for term in terms if isinstance(term, NamedNode)}
        return sorted(iris if known is None else filter(known.__contains__, iris))

    def labelled(*texts: str) -> list[str]:
        literals = [Literal(each, language=language) for each in dict.fromkeys(texts) for language in (None, "en")]
        return allowed(thing for (thing,) in store.select(query_text("review/labelled", texts=literals)))

    def matching() -> list[str]:
        # An IRI in another namespace is another thing, however alike the names are.
        return [] if is_name else sorted({term for spelling, term in spellings if spelling == wanted})

    found = labelled(text)
    if not found:
        is_name = iri != text or "://" in text
        wanted = _plain(local_name(iri) if is_name else text)
        spellings = [(_plain(local_name(term)), term) for term in known or () if not term.startswith(BLANK)]
        if known and len(known) <= _FEW:
            spellings += [(_plain(label), term) for term, label in read_labels(store, known).items()]
        spellings += [(wanted, term) for term in labelled(wanted, wanted.capitalize(), wanted.title(), wanted.upper())]
        if wanted and not matching():  # the last resort, as no index serves it: the store reads every triple
            rows = store.select(_labels_like(wanted))
            spellings += [(_plain(label.value), term) for thing, label in rows for term in allowed([thing])]
        if not (found := matching()):
            close = _described(store, names, _closest(wanted, spellings))
            remedy = f"did you mean {close}?" if close else "give its label, prefixed name or IRI"
            raise InputError(f"no {what} is called {text!r}; {remedy}")
    if len(found) > 1:
        more = f", or one of {len(found) - _SUGGESTED} more" if len(found) > _SUGGESTED else ""
        raise InputError(f"the {what} {text!r} is ambiguous; write {_described(store, names, found)}{more}")
    return found[0]


def _plain(text: str) -> str:
    return " ".join(text.replace("_", " ").split()).lower()


def _labels_like(wanted: str) -> str:
    """One slip of the finger leaves one half of a text whole."""
    half = max(len(wanted) // 2, 3)
    return query_text("review/labels-like", start=Literal(wanted[:half]), end=Literal(wanted[-half:]))


def _closest(wanted: str, spellings: list[tuple[str, str]]) -> list[str]:
    texts = {spelling for spelling, _ in spellings if spelling[:1] == wanted[:1] or spelling[-2:] == wanted[-2:]}
    close = difflib.get_close_matches(wanted, texts, 3, cutoff=0.7)
    close += sorted({spelling for spelling, _ in spellings if wanted and wanted in spelling}, key=lambda t: (len(t), t))
    rank = {spelling: at for at, spelling in reversed(list(enumerate(close[:_SUGGESTED])))}
    return list(
        dict.fromkeys(term for _, term in sorted((rank[text], term) for text, term in spellings if text in rank))
    )


def _described(store: Store, names: Names, terms: list[str]) -> str:
    labels = read_labels(store, terms[:_SUGGESTED])
    return " or ".join(
        names.short(term) + (f" ({labels[term]})" if term in labels else "") for term in terms[:_SUGGESTED]
    )
