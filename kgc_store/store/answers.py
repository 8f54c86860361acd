"""Complete answers to any SELECT, from a server that may cut them short under HTTP 200."""

import time
from typing import Any

from kgc_store.errors import StoreError
from kgc_store.store.base import Rows
from kgc_store.store.protocol import Protocol
from kgc_store.store.texts import Fragment, keywords, limit_of, nest, query_text

SLOW = 1.0
"""Seconds after which a time limit may have ended an answer."""
MOST_PROBED = 1_000_000


class Selector:
    def __init__(self, protocol: Protocol) -> None:
        self._protocol = protocol
        self._longest = 2  # an answer shorter than one that was served has met no cap

    def select(self, text: str) -> Rows:
        """An answer in doubt is counted, and completed page by page."""
        started = time.monotonic()
        answer = self._protocol.rows(text)
        size, slow = len(answer), time.monotonic() - started > SLOW
        doubtful = size >= self._longest or (slow and size != 1)
        self._longest = max(self._longest, size)
        if not doubtful or size == limit_of(text) or (total := self._count("store/count-rows", text)) <= size:
            return answer
        # Pages come in no promised order, and one that repeats rows has missed as many.
        orders: list[Fragment | None] = [None]
        if "ORDER" not in keywords(text):
            orders.append(Fragment(" ".join(f"?{name}" for name in answer.variables)))
        for order in orders:
            rows = self._pages(nest("store/ordered", text, order=order) if order else text, answer, total)
            distinct = len(set(rows))
            whole = len(rows) == total and (distinct == total or distinct == self._count("store/count-distinct", text))
            if whole and self._count("store/count-rows", text) == total:
                return Rows(answer.variables, rows)
        raise StoreError(f"{self._protocol.name} gave no consistent answer of {total:,} rows; try when it is quiet")

    def _count(self, outer: str, text: str) -> int:
        return self._protocol.rows(nest(outer, text)).number()

    def _pages(self, text: str, first: Rows, total: int) -> list[tuple[Any, ...]]:
        rows: list[tuple[Any, ...]] = []
        while len(rows) < total:
            page = self._protocol.rows(nest("store/page", text, limit=len(first), offset=len(rows)))
            if not page:
                break
            order = [page.variables.index(name) for name in first.variables]
            rows += [tuple([row[at] for at in order]) for row in page]
        return rows

    def row_cap(self, rows: int) -> int | None:
        """The server's cap on the rows of an answer, if it is below `rows`. No data is read to find it."""
        rows = min(rows, MOST_PROBED)
        served = len(self._protocol.rows(query_text("store/numbers", limit=rows)))
        return served if served < rows else None

    def may_be_capped(self, size: int) -> bool:
        """For the triples of a CONSTRUCT, which cannot be counted."""
        return size >= self._longest and self.row_cap(size + 1) is not None
