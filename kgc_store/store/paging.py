"""Reading an endpoint completely: count, read, compare, and page only where a cap or a time limit forces it."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

import numpy as np
from pyoxigraph import NamedNode

from kgc_store.errors import StoreError
from kgc_store.progress import Progress
from kgc_store.store.base import Scope, Store
from kgc_store.store.links import Links, is_iri, merge
from kgc_store.store.protocol import Protocol
from kgc_store.store.results import JSON, QUOTED, TSV, DialectError, collect, decode, read_tsv
from kgc_store.store.texts import iri, nest, query_text
from kgc_store.store.transport import RequestError

ATTEMPTS = 3
FIRST_PAGE = 100_000
SMALLEST_PAGE = 50
FEW_PREDICATES = 200
SAMPLE = 1000


class _ChangedError(Exception):
    """Rows and counts disagree in a way that no cap explains."""


class LinkReader:
    """One read of an endpoint. It remembers what it learns of the server's cap and dialect."""

    def __init__(self, store: Store, protocol: Protocol, progress: Progress) -> None:
        self._store, self._protocol, self._progress = store, protocol, progress
        self._page = FIRST_PAGE
        self._tsv = True
        self._decode = cache(self._decode_once)  # a term comes back in many pages
        self._seen_blank = False
        self._done = self._total = 0

    def read(self, scopes: Sequence[Scope]) -> list[Links]:
        for _ in range(ATTEMPTS):
            sizes = list(map(self._store.sizes, scopes))
            self._done, self._total = 0, sum(each.total() for each in sizes)
            try:
                reads = [(scope, self._scope(scope, each)) for scope, each in zip(scopes, sizes, strict=True) if each]
            except _ChangedError:
                continue
            # One response is one snapshot; several are only if nothing was written in between.
            if sum(len(parts) for _, parts in reads) <= 1 or sizes == list(map(self._store.sizes, scopes)):
                self._progress("reading", self._total, self._total)
                if not self._seen_blank:
                    return [part for _, parts in reads for part in parts]
                return list(map(_without_quoted, self._with_safe_blanks(reads)))
        raise StoreError(
            f"{self._store.location} changed during the read, or its rows disagree with its counts, "
            f"{ATTEMPTS} times in a row; run when nothing writes to it"
        )

    def _scope(self, scope: Scope, sizes: Counter[str]) -> list[Links]:
        """`sizes` are by predicate, literals included."""
        try:
            whole = self._whole(scope, sizes.total())
        except RequestError as error:
            self._shrink(error, min(sizes.total(), self._page * 4))
            plan = self._plan(scope, sizes, Counter())
        else:
            received = _by_predicate(whole)
            plan = self._plan(scope, sizes, received)
            if received == plan:
                return [replace(whole, literals=sizes.total() - plan.total())]
            if received - plan:
                raise _ChangedError
            self._page = received.total() or self._page
        pages = [page for name, count in plan.items() if is_iri(name) for page in self._pages(scope, iri(name), count)]
        odd = sum(count for name, count in plan.items() if not is_iri(name))
        return [*pages, Links([], np.empty((0, 3), np.int32), sizes.total() - plan.total(), unusable=odd)]

    def _whole(self, scope: Scope, size: int) -> Links:
        """Filtering costs Oxigraph a third more for each row, so where literals are rare they are dropped here."""
        sample = query_text("store/sample-literals", triples=scope.pattern(), limit=SAMPLE)
        rare = self._store.kind == "Oxigraph" and self._store.number(sample) < SAMPLE / 10
        return self._fetch(query_text("store/triples" if rare else "store/links", triples=scope.pattern()), size, None)

    def _plan(self, scope: Scope, sizes: Counter[str], received: Counter[str]) -> Counter[str]:
        """The links of each predicate. Telling literals apart makes a count several times dearer, so it is done only
        for predicates that have rows missing."""
        doubtful = [name for name, size in sizes.items() if received[name] != size]
        if len(doubtful) > FEW_PREDICATES or not all(map(is_iri, doubtful)):
            return self._store.counts(query_text("store/count-links-by-predicate", triples=scope.pattern()))
        plan = Counter({name: size for name, size in sizes.items() if received[name] == size})
        if doubtful:
            among = query_text("store/count-links-among", triples=scope.pattern(), predicates=doubtful)
            plan += self._store.counts(among)
        return plan

    def _pages(self, scope: Scope, predicate: NamedNode, count: int) -> list[Links]:
        """Unordered pages, which are quick; ordered ones if those overlap."""
        for query in ("store/links-page", "store/links-page-ordered"):
            pages: list[Links] = []
            received = 0
            while received < count:
                text = query_text(query, triples=scope.pattern(predicate), limit=self._page, offset=received)
                try:
                    pages.append(self._fetch(text, count - received, str(predicate).encode()))
                except RequestError as error:
                    self._shrink(error, min(self._page, count - received))
                    continue
                if not len(pages[-1].triples):
                    break
                received += len(pages[-1].triples)
            if received == count and (len(pages) == 1 or not self._overlap(pages, scope, predicate)):
                return pages
        raise _ChangedError

    def _overlap(self, pages: list[Links], scope: Scope, predicate: NamedNode) -> bool:
        """Whether pages repeat rows, and so miss others. The same triple in two graphs is no such repeat."""
        united = merge(pages)
        if len(united.triples) == sum(len(page.triples) for page in pages):
            return False
        text = query_text("store/pairs", triples=scope.pattern(predicate))
        named = int((~united.with_blanks()).sum())
        return named != self._store.number(nest("store/count-named-pairs", text))

    def _with_safe_blanks(self, reads: list[tuple[Scope, list[Links]]]) -> list[Links]:
        """SPARQL promises a blank node's label for one response only, and Fuseki does number them anew."""
        parts = [part for _, scope_parts in reads for part in scope_parts]
        with_blanks = [(scope, pages) for scope, pages in reads if any(page.blank().any() for page in pages)]
        if sum(bool(part.blank().any()) for part in parts) <= 1 or self._labels_last(with_blanks[0][0]):
            return parts
        safe = []
        for number, (_, pages) in enumerate(reads):
            if len(pages) == 1:
                terms = [f"_:r{number}_{term[2:]}" if _is_node(term) else term for term in pages[0].terms]
                safe.append(replace(pages[0], terms=terms))
            else:
                safe += [page.without(page.with_blanks()) for page in pages]
        return safe

    def _labels_last(self, scope: Scope) -> bool:
        """Whether the second blank node keeps its label in an answer where it is the first."""
        texts = (query_text("store/blank-nodes", triples=scope.pattern(), offset=offset) for offset in (0, 1))
        first, second = (self._fetch(text, 2, b"<urn:kgc:probe>") for text in texts)
        return len(first.triples) == 2 and [first.terms[first.triples[1, 0]]] == [
            second.terms[subject] for subject in second.triples[:1, 0]
        ]

    def _shrink(self, error: RequestError, size: int) -> None:
        """Ask for less after a failure that a smaller request may avoid."""
        if not error.passing or size <= SMALLEST_PAGE:
            raise error
        self._page = max(size // 4, SMALLEST_PAGE)

    def _fetch(self, text: str, expected: int, predicate: bytes | None) -> Links:
        # While there is less to ask for, that is a better answer to a failure than asking again.
        repeats = 1 if min(expected, self._page) > SMALLEST_PAGE else None
        if self._tsv:
            read = partial(read_tsv, expected=expected, predicate=predicate, advance=self._advance)
            with suppress(DialectError):
                return self._protocol.query(text, f"{TSV}, {JSON};q=0.5", read, repeats).links(self._decode)
        links = collect(self._protocol.rows(text, repeats), predicate).links(self._decode)
        self._tsv = False
        self._advance(len(links.triples))
        return links

    def _decode_once(self, cell: bytes) -> str:
        term = decode(cell)
        self._seen_blank |= term.startswith("_:")
        return term

    def _advance(self, rows: int) -> None:
        self._done += rows
        self._progress("reading", min(self._done, self._total), self._total)


def _by_predicate(links: Links) -> Counter[str]:
    counts, found = np.bincount(links.triples[:, 1]), Counter[str]()
    for term in np.flatnonzero(counts).tolist():
        found[links.terms[term]] += int(counts[term])
    return found


def _is_node(term: str) -> bool:
    return term.startswith("_:") and term != QUOTED


def _without_quoted(links: Links) -> Links:
    """SPARQL 1.1 cannot filter quoted triples out, so they are dropped here, once they have been counted."""
    if QUOTED not in links.terms:
        return links
    quoted = (links.triples == links.terms.index(QUOTED)).any(axis=1)
    return replace(links, triples=links.triples[~quoted], literals=links.literals + int(quoted.sum()))
