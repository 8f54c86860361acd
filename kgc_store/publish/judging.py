"""Giving and undoing verdicts in a store.

A review is written before anything else changes and deleted after everything else is back, so on a store without
transactions an interrupted command loses nothing, and repeating it finishes the work.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from kgc_store.errors import InputError, StoreError
from kgc_store.publish.described import batches, published_runs, read_described, read_predictions, stated
from kgc_store.publish.output import Graphs
from kgc_store.publish.publication import Triple, now
from kgc_store.publish.records import RUN, plain_triples, prediction_iri, record_triples
from kgc_store.publish.reviews import (
    ACCEPTED,
    BULK,
    CHOSEN,
    REVIEWS,
    TAKEN,
    Review,
    read_reviews,
    review_iri,
    review_triples,
)
from kgc_store.store import Store, query_text
from kgc_store.store.embedded import EmbeddedStore
from kgc_store.store.sources import ACCEPTED as ACCEPTED_GRAPH
from kgc_store.store.sources import is_system_graph, own_graphs
from kgc_store.store.texts import Fragment, iri, shield_escapes

_IN_ONE_REQUEST = {"Oxigraph": 20_000}
_IN_ANY_REQUEST = 40
"""Reviews. Virtuoso takes 1,400 triples in an update."""


class Verdict(NamedTuple):
    """What someone decided about a triple."""

    triple: Triple
    verdict: str
    basis: str = CHOSEN


def judge(
    store: Store, graph: str, verdicts: Collection[Verdict], reviewer: str, into: str, *, dry_run: bool = False
) -> list[Review]:
    """Record verdicts on the predictions of `graph`. A contrary earlier verdict is replaced; an equal one stays."""
    accepted = [each.triple for each in verdicts if each.verdict == ACCEPTED]
    if accepted:
        check_graph_of_facts(store, into)
    earlier = read_reviews(store, (prediction_iri(each.triple) for each in verdicts))
    runs = published_runs(store)
    published = _published(store, runs, [each.triple for each in verdicts])
    # Importing a sheet again must not move facts out of the graph that someone chose for them.
    chosen = {old.triple: old.into for old in earlier.values() if old.into and into == ACCEPTED_GRAPH}
    targets = {triple: chosen.get(triple, into) for triple in accepted}
    present = set[Triple]().union(
        *(stated(store, place, [each for each in targets if targets[each] == place]) for place in {*targets.values()})
    )
    time, uncorrect = now(), _uncorrection(store, graph, runs.get(graph))
    reviews = []
    for triple, verdict, basis in verdicts:
        old, taken = earlier.get(prediction_iri(triple)), published.get(triple, {})
        review = old or Review(triple, verdict, reviewer, time, basis, from_graph=graph)
        if old and old.verdict != verdict:
            # A second look does not make a randomly drawn prediction a chosen one.
            basis = old.basis if basis == CHOSEN and old.basis != BULK else basis
            review = old._replace(verdict=verdict, reviewer=reviewer, time=time, basis=basis)
        if own := taken.get(graph):
            review = review._replace(
                run=own["run"], confidence=own["confidence"], model_confidence=uncorrect(own["confidence"])
            )
        target = targets.get(triple)
        added = target is not None and (triple not in present or (review.added and review.into == target))
        reviews.append(review._replace(into=target, added=added, taken=(review.taken or {}) | taken))

    def plan(change: _Change, review: Review) -> None:
        if old := earlier.get(review.prediction):
            if old.added and old.into and old.into != review.into:
                change.retract_first[old.into].append(old.triple)
            change.forget_first[REVIEWS].append(review_iri(review.prediction))
        change.insert[REVIEWS].append(review_triples(review))
        if review.into:
            change.insert[review.into].append(plain_triples([review.triple]).decode())
        change.take_out(review.triple, published.get(review.triple, {}))

    if not dry_run:
        _carry_out(store, reviews, plan)
    return reviews


def take_back(store: Store, reviews: Sequence[Review]) -> None:
    """Undo verdicts. A prediction returns at once if its run is still the published one."""
    runs = published_runs(store)

    def plan(change: _Change, review: Review) -> None:
        if review.added and review.into:
            change.retract_first[review.into].append(review.triple)
        for graph, kept in (review.taken or {}).items():
            if runs.get(graph) == kept["run"] and (record := review.record(graph)):
                change.insert[graph].append(record_triples(record, RUN + kept["run"]))
                if kept["asserted"]:
                    change.insert[Graphs.beside(graph).asserted].append(plain_triples([review.triple]).decode())
        change.forget[REVIEWS].append(review_iri(review.prediction))

    _carry_out(store, reviews, plan)


def take_out_judged(store: Store, graphs: Graphs, among: Collection[Triple] | None = None) -> None:
    """Of triples that were just published, remove those that someone judged while the run was under way."""
    late = [review for review in read_reviews(store).values() if among is None or review.triple in among]
    triples = [review.triple for review in late]
    published = _published(store, published_runs(store), triples) if late else {}
    # A verdict between the writing of the two graphs has taken out the record, but not the plain triple.
    asserted = stated(store, graphs.asserted, triples)

    def plan(change: _Change, review: Review) -> None:
        taken = published.get(review.triple, {})
        change.forget_first[REVIEWS].append(review_iri(review.prediction))
        change.insert[REVIEWS].append(review_triples(review._replace(taken=(review.taken or {}) | taken)))
        change.take_out(review.triple, taken)
        if review.triple in asserted and graphs.predictions not in taken:
            change.retract[graphs.asserted].append(review.triple)

    _carry_out(store, [review for review in late if review.triple in published or review.triple in asserted], plan)


def check_graph_of_facts(store: Store, graph: str) -> None:
    iri(graph)
    if graph != ACCEPTED_GRAPH and (graph in own_graphs(store, [graph]) or is_system_graph(graph)):
        raise InputError(f"the graph {graph} is not for facts, and would lose them; name another with --into")


def _published(store: Store, runs: Mapping[str, str], triples: Sequence[Triple]) -> dict[Triple, dict[str, Any]]:
    """For each triple, its record in each graph of predictions that has one, as `Review.taken` keeps it."""
    found: dict[Triple, dict[str, Any]] = defaultdict(dict)
    for graph, run in runs.items():
        records = read_predictions(store, graph, map(prediction_iri, triples)).values()
        asserted = stated(store, Graphs.beside(graph).asserted, [record.triple for record in records])
        for record in records:
            kept = {name: getattr(record, name) for name in TAKEN}
            found[record.triple][graph] = {"run": run, "asserted": record.triple in asserted, **kept}
    return found


def _uncorrection(store: Store, graph: str, run: str | None) -> Callable[[float | None], float | None]:
    """From a confidence that the run published to the one that its model gave."""
    said = read_described(store, graph, [RUN + run]).get(RUN + run, {}) if run else {}
    if "correctionSlope" not in said:
        return lambda confidence: confidence
    import numpy as np

    from kgc_store.predict.verdicts import Correction

    correction = Correction(float(said["correctionSlope"][0]), float(said["correctionShift"][0]))
    return lambda confidence: None if confidence is None else float(correction.inverse(np.array(confidence)))


class _Change:
    """One update. Its parts are by graph, and run in the order of their names here."""

    def __init__(self) -> None:
        self.retract_first: dict[str, list[Triple]] = defaultdict(list)
        self.forget_first: dict[str, list[str]] = defaultdict(list)
        self.insert: dict[str, list[str]] = defaultdict(list)
        self.retract: dict[str, list[Triple]] = defaultdict(list)
        self.forget: dict[str, list[str]] = defaultdict(list)

    def take_out(self, triple: Triple, taken: Mapping[str, Any]) -> None:
        for graph, kept in taken.items():
            self.forget[graph].append(prediction_iri(triple))
            if kept["asserted"]:
                self.retract[Graphs.beside(graph).asserted].append(triple)

    def text(self) -> str:
        inserts = [
            query_text("store/insert", graph=graph, triples=Fragment(shield_escapes("".join(lines))))
            for graph, lines in self.insert.items()
        ]
        first, last = _removals(self.retract_first, self.forget_first), _removals(self.retract, self.forget)
        return ";\n".join([*first, *inserts, *last])


def _removals(triples: Mapping[str, list[Triple]], things: Mapping[str, list[str]]) -> Iterable[str]:
    for graph, some in triples.items():
        lines = "".join(f"{iri(s)} {iri(p)} {iri(o)} .\n" for s, p, o in some)
        yield query_text("review/retract", graph=graph, triples=Fragment(lines))
    for graph, subjects in things.items():
        yield from (query_text("review/forget", graph=graph, things=batch) for batch in batches(subjects))


def _carry_out(store: Store, reviews: Sequence[Review], plan: Callable[[_Change, Review], None]) -> None:
    """In one transaction where the store allows it."""
    size = len(reviews) if isinstance(store, EmbeddedStore) else _IN_ONE_REQUEST.get(store.kind, _IN_ANY_REQUEST)
    for number, batch in enumerate(batches(reviews, size or 1)):
        change = _Change()
        for review in batch:
            plan(change, review)
        try:
            store.update(change.text(), idempotent=True)
        except StoreError as error:
            if not number:
                raise
            done = f"{number * size:,} of {len(reviews):,} are done, and the same command does the rest"
            raise StoreError(f"{error} ({done})") from error
