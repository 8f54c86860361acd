"""What the review page works on. The list is kept in memory, so it is quick and needs no turn at the store."""

import random
import threading
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from kgc_store.errors import InputError
from kgc_store.job.definition import Job
from kgc_store.job.queries import library_values
from kgc_store.job.reviewing import Reviewing
from kgc_store.publish.described import batches, read_rules
from kgc_store.publish.grounds import grounds, reasons_json
from kgc_store.publish.names import Names
from kgc_store.publish.publication import Record, Triple
from kgc_store.publish.records import prediction_iri
from kgc_store.publish.reviews import ACCEPTED, CHOSEN, REJECTED, REVIEWS, SAMPLED, Review, read_reviews
from kgc_store.review.published import published_run, read_published
from kgc_store.review.summary import summarise
from kgc_store.review.verdicts import give_verdict, undo
from kgc_store.store import prefixes, query_text, read_labels
from kgc_store.web.turns import Turns

PAGE = 100
_LABELS_IN_A_TURN = 4000


@dataclass(frozen=True)
class Filter:
    show: str = "open"
    """open, sample (the same in random order, unfiltered) or judged."""
    search: str = ""
    predicate: str = ""
    least: float = 0.0
    most: float = 1.0
    offset: int = 0


@dataclass(frozen=True, slots=True)
class _Entry:
    prediction: str
    record: Record
    text: str
    """What a search looks in."""


class Desk:
    def __init__(self, job: Job, reviewing: Reviewing) -> None:
        self.job, self.reviewing, self.turns = job, reviewing, Turns(job)
        self.names = Names()
        self._run, self._latest = "", ""
        self._entries: dict[str, _Entry] = {}
        self._shuffled: list[_Entry] = []
        self._reviews: dict[str, Review] = {}
        self._changing = threading.Lock()

    def refresh(self) -> None:
        """Follow a sync, and verdicts that were given elsewhere."""
        with self._changing:
            with self.turns.take(), self.job.open_output() as store:
                latest = repr(store.select(query_text("review/latest", graph=REVIEWS)).rows)
                published = read_published(self.job, store) if published_run(self.job, store) != self._run else None
                if not published and latest == self._latest:
                    return
                reviews = published.reviews if published else read_reviews(store)
            records = published.records if published else []
            if published:
                with self.turns.take(), self.job.open_source() as store:
                    self.names = Names(prefixes(store))
            triples = [record.triple for record in records] + [review.triple for review in reviews.values()]
            self.label(term for triple in triples for term in triple)
            if published:
                entries = [_Entry(prediction_iri(each.triple), each, self._text(each.triple)) for each in records]
                self._entries = {entry.prediction: entry for entry in entries}
                self._shuffled, self._run = random.sample(entries, len(entries)), published.run
            self._reviews, self._latest = reviews, latest

    def label(self, iris: Iterable[str]) -> dict[str, str]:
        """A name for each IRI. The store is asked once for each in a run."""
        iris = set(iris)
        for batch in batches(iris - self.names.labels.keys(), _LABELS_IN_A_TURN):
            with self.turns.take(), self.job.open_source() as store:
                found = dict.fromkeys(batch, "") | read_labels(store, batch)
            self.names = replace(self.names, labels={**self.names.labels, **found})
        return {iri: self.names.label(iri) for iri in iris}

    def overview(self) -> dict[str, Any]:
        entries, reviews = self._entries, self._reviews
        counts = Counter(entry.record.predicate for key, entry in entries.items() if key not in reviews)
        predicates = {entry.record.predicate for entry in entries.values()}
        return {
            "run": self._run,
            "open": counts.total(),
            "predicates": [
                {"iri": iri, "label": self.names.label(iri), "open": counts[iri]}
                for iri in sorted(predicates, key=lambda iri: (self.names.label(iri).casefold(), iri))
            ],
            **summarise(list(reviews.values()), self.job.output.output_graph),
        }

    def listing(self, wanted: Filter) -> dict[str, Any]:
        reviews = self._reviews
        if wanted.show == "judged":
            latest_first = sorted(reviews.values(), key=lambda review: review.time, reverse=True)
            entries = list(map(self._entry_of, latest_first))
        elif wanted.show in ("open", "sample"):
            ordered = self._shuffled if wanted.show == "sample" else self._entries.values()
            entries = [entry for entry in ordered if entry.prediction not in reviews]
        else:
            raise InputError("show must be open, sample or judged")
        if wanted.show != "sample":
            if wanted.predicate:
                entries = [entry for entry in entries if entry.record.predicate == wanted.predicate]
            if wanted.least > 0 or wanted.most < 1:
                entries = [entry for entry in entries if wanted.least <= (entry.record.confidence or 0) <= wanted.most]
            for word in set(wanted.search.casefold().split()):
                entries = [entry for entry in entries if word in entry.text]
        return {"total": len(entries), "rows": list(map(self._row, entries[wanted.offset : wanted.offset + PAGE]))}

    def evidence(self, prediction: str) -> dict[str, Any]:
        record = self._find(prediction).record
        with self.turns.take(), self.job.open_both() as (source, output):
            rules = read_rules(output, self.job.output.output_graph, record.rules).values()
            reasons = [(rule, grounds(source, rule, record.triple, most=1)) for rule in rules]
        terms = {term for _, paths in reasons for path in paths for fact in path for term in fact}
        return {"rules": reasons_json(reasons), "labels": self.label(terms | set(record.triple))}

    def judge(self, prediction: str, verdict: str | None, sampled: bool, reviewer: str | None) -> dict[str, Any]:
        """Give a verdict, or with None undo it. Returns the prediction's row."""
        if verdict not in (ACCEPTED, REJECTED, None):
            raise InputError("the verdict must be accepted or rejected, or null to undo it")
        reviewing = replace(self.reviewing, reviewer=reviewer or self.reviewing.reviewer)
        with self._changing, self.turns.take():
            entry = self._find(prediction)
            others = {key: review for key, review in self._reviews.items() if key != prediction}
            if verdict is None:
                undo(self.job, [prediction], reviewing)
                self._reviews = others
                if prediction not in self._entries:
                    self._run = ""  # it was judged before the list was read, so read that again
            else:
                basis = SAMPLED if sampled else CHOSEN
                [review] = give_verdict(self.job, verdict, [entry.record.triple], reviewing, basis=basis)
                self._reviews = others | {prediction: review}
        return self._row(entry)

    def parameters(self, values: Mapping[str, str]) -> dict[str, str]:
        if not values:
            return {}
        with self.turns.take(), self.job.open_source() as store:
            return library_values(store, self.names, values)

    def _find(self, prediction: str) -> _Entry:
        if prediction in self._entries:
            return self._entries[prediction]
        if prediction in self._reviews:
            return self._entry_of(self._reviews[prediction])
        raise InputError("this prediction is no longer published; reload the page")

    def _entry_of(self, review: Review) -> _Entry:
        prediction = review.prediction
        if prediction in self._entries:
            return self._entries[prediction]
        record = review.record(self.job.output.output_graph) or Record(*review.triple, 0, review.confidence, "", None)
        return _Entry(prediction, record, self._text(review.triple))

    def _text(self, triple: Triple) -> str:
        labels = self.names.labels
        return " ".join([labels.get(term) or term for term in triple]).casefold()

    def _row(self, entry: _Entry) -> dict[str, Any]:
        record, review = entry.record, self._reviews.get(entry.prediction)
        return {
            "prediction": entry.prediction,
            "triple": record.triple,
            "labels": list(map(self.names.label, record.triple)),
            **{name: getattr(record, name) for name in ("confidence", "score", "outside_domain", "outside_range")},
            "first_seen": record.first_seen,
            "review": review and review.to_json(),
        }
