"""The facts that make a rule apply to one triple, looked up in the store with the reader's rights."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any

from pyoxigraph import NamedNode

from kgc_store.publish.described import CitedRule, batches
from kgc_store.publish.publication import Triple
from kgc_store.store import Store, query_text
from kgc_store.store.texts import Fragment, pattern
from kgc_store.vocabulary import RDFS

Path = tuple[Triple, ...]
Reason = tuple[CitedRule, list[Path]]
"""A rule, and the ways in which the store's facts make it apply."""
Step = tuple[str, bool]
_Frontier = dict[str, Path]
"""For each node that is reached, one way to it."""
_DEEPEST_HIERARCHY = 12


def grounds(store: Store, rule: CitedRule, triple: Triple, most: int = 2) -> list[Path]:
    """Up to `most` ways in which the rule's body holds, each with its facts in order."""
    if rule.body_constant is None:
        return list(islice(_paths(store, triple[0], rule.steps, triple[2]), most))
    start = triple[0 if rule.anchor == "subject" else 2]
    return list(_paths(store, start, rule.steps, rule.body_constant)) or _by_subclass(store, start, rule)


def reasons_json(reasons: Iterable[Reason]) -> list[dict[str, Any]]:
    return [
        {"rule": rule.text, "support": rule.support, "confidence": rule.confidence, "facts": paths}
        for rule, paths in reasons
    ]


def _paths(store: Store, start: str, steps: tuple[Step, ...], end: str) -> Iterator[Path]:
    """Walk in from both ends, and close the gap with a step whose ends are both known. No node comes twice."""
    left: _Frontier = {start: ()}
    right: _Frontier = {end: ()}
    if len(steps) > 1:
        left = _advance(store, left, steps[0], {start, end})
    if len(steps) > 2:
        right = _advance(store, right, (steps[2][0], not steps[2][1]), {start, end})
    for here, there, fact in _links(store, left, steps[len(steps) > 1], right):
        if here != there or len(steps) == 1:
            yield (*left[here], fact, *right[there])


def _by_subclass(store: Store, start: str, rule: CitedRule) -> list[Path]:
    """A rule may name a class that the entity has only through a subclass."""
    reached = _advance(store, {start: ()}, rule.steps[0], ())
    for _ in range(_DEEPEST_HIERARCHY):
        reached = _advance(store, reached, (RDFS + "subClassOf", False), ())
        if rule.body_constant in reached:
            return [reached[rule.body_constant]]
    return []


def _advance(store: Store, frontier: _Frontier, step: Step, avoided: Collection[str]) -> _Frontier:
    links = _links(store, frontier, step, None)
    return {there: (*frontier[here], fact) for here, there, fact in links if there not in avoided}


def _links(
    store: Store, starts: Collection[str], step: Step, ends: Collection[str] | None
) -> Iterator[tuple[str, str, Triple]]:
    """(from, to, fact) for each fact that takes the step from one of `starts` to one of `ends`, or to anything."""
    predicate, backward = step
    sides = [("objects" if backward else "subjects", starts)]
    if ends is not None:
        sides.append(("subjects" if backward else "objects", ends))
    # The store follows the smaller side. Only single things on both sides are worth naming both.
    sides = sorted(sides, key=lambda side: len(side[1]))[: 2 if ends and len(starts) == len(ends) == 1 else 1]
    for parts in zip(*(batches(sorted(things)) for _, things in sides), strict=True):
        values = (
            pattern(query_text(f"review/{name}", things=part)) for (name, _), part in zip(sides, parts, strict=True)
        )
        text = query_text("review/links", ends=Fragment(" ".join(each.text for each in values)), predicate=predicate)
        named = (row for row in store.select(text) if all(isinstance(term, NamedNode) for term in row))
        for s, o in sorted((s.value, o.value) for s, o in named):
            here, there = (o, s) if backward else (s, o)
            if here in starts and (ends is None or there in ends):
                yield here, there, (s, predicate, o)
