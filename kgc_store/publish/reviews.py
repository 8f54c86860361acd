"""Verdicts as RDF, in the vocabulary of docs/review.md. They are people's work: every release must read them."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from kgc_store.errors import StoreError
from kgc_store.publish.described import Properties, read_described, stated, time_of
from kgc_store.publish.output import digest
from kgc_store.publish.publication import Record, Triple
from kgc_store.publish.records import PROV, RUN, TYPE, date_time, describe, iri, literal, prediction_iri
from kgc_store.store import Store
from kgc_store.vocabulary import KGC

if TYPE_CHECKING:
    from kgc_store.predict.verdicts import Correction

REVIEWS = KGC + "reviews"
FORMAT = 1
ACCEPTED, REJECTED = "accepted", "rejected"
CHOSEN, SAMPLED, BULK = "chosen", "sampled", "bulk"
"""How a prediction came to be judged: picked by the reviewer, drawn at random, or by a threshold, unseen."""
TAKEN = ("score", "confidence", "first_seen", "outside_domain", "outside_range", "rules")
"""The fields of a record that a review keeps."""


class Review(NamedTuple):
    """The verdict on one triple."""

    triple: Triple
    verdict: str
    reviewer: str
    time: str
    basis: str = CHOSEN
    from_graph: str | None = None
    run: str | None = None
    confidence: float | None = None
    model_confidence: float | None = None
    """Before any correction. Corrections are fitted to this, so they do not build on each other."""
    into: str | None = None
    added: bool = False
    """The graph `into` did not hold the triple before, so undoing removes it."""
    taken: dict[str, Any] | None = None
    """By graph of predictions, what was taken out of it: all that undoing needs to put it back."""

    @property
    def prediction(self) -> str:
        return prediction_iri(self.triple)

    def record(self, graph: str) -> Record | None:
        """The record that was taken out of a graph of predictions."""
        kept = (self.taken or {}).get(graph)
        return kept and Record(*self.triple, first_confidence=None, **{name: kept[name] for name in TAKEN})

    def to_json(self) -> dict[str, Any]:
        ends = dict(zip(("subject", "predicate", "object"), self.triple, strict=True))
        shown = ("verdict", "reviewer", "time", "basis", "confidence", "into")
        return {"prediction": self.prediction, **ends, **{name: getattr(self, name) for name in shown}}


def review_iri(prediction: str) -> str:
    return f"{KGC}review:{prediction.rpartition(':')[2]}"


def review_triples(review: Review) -> str:
    return describe(
        review_iri(review.prediction),
        [
            (TYPE, iri(KGC + "Review")),
            ("format", literal(FORMAT)),
            ("verdict", iri(KGC + review.verdict.title())),
            *zip(("subject", "predicate", "object"), map(iri, review.triple), strict=True),
            ("reviewer", literal(review.reviewer)),
            (PROV + "generatedAtTime", date_time(review.time)),
            (PROV + "wasDerivedFrom", iri(review.prediction)),
            ("basis", iri(KGC + review.basis.title())),
            ("fromGraph", iri(review.from_graph)),
            ("inRun", iri(review.run and RUN + review.run)),
            ("lastConfidence", literal(review.confidence)),
            ("modelConfidence", literal(review.model_confidence)),
            ("acceptedInto", iri(review.into)),
            ("addedTo", iri(review.into if review.added else None)),
            ("taken", literal(json.dumps(review.taken) if review.taken else None)),
        ],
    )


def read_reviews(store: Store, predictions: Iterable[str] | None = None) -> dict[str, Review]:
    """The reviews of these predictions, or all, by the prediction's IRI."""
    described = read_described(store, REVIEWS, None if predictions is None else map(review_iri, predictions))
    reviews = (_review(node, said) for node, said in described.items() if "verdict" in said)
    return {review.prediction: review for review in reviews}


def _review(node: str, said: Properties) -> Review:
    one = {name: values[0] for name, values in said.items()}
    try:
        if int(one.get("format", FORMAT)) > FORMAT:
            raise StoreError(f"the review <{node}> has the newer format {one['format']}; upgrade kgc-store")
        confidence, model_confidence = (one.get(name + "Confidence") for name in ("last", "model"))
        return Review(
            triple=(one["subject"], one["predicate"], one["object"]),
            verdict={KGC + "Accepted": ACCEPTED, KGC + "Rejected": REJECTED}[one["verdict"]],
            reviewer=one.get("reviewer", ""),
            time=time_of(one.get(PROV + "generatedAtTime", "1970-01-01T00:00Z")),
            basis=one.get("basis", BULK).removeprefix(KGC).lower(),
            from_graph=one.get("fromGraph"),
            run=one.get("inRun", "").removeprefix(RUN) or None,
            confidence=None if confidence is None else float(confidence),
            model_confidence=None if model_confidence is None else float(model_confidence),
            into=one.get("acceptedInto"),
            added="addedTo" in one,
            taken=json.loads(one.get("taken", "null")),
        )
    except (KeyError, ValueError) as error:
        # Passing over it could propose a rejected triple again.
        raise StoreError(f"the review <{node}> in <{REVIEWS}> is damaged ({error}); mend or delete it") from None


@dataclass(frozen=True)
class Verdicts:
    """What a run needs to know of a store's reviews."""

    reviews: list[Review] = field(default_factory=list)
    facts: frozenset[Triple] = frozenset()
    """The accepted triples that their graph still holds. They are facts, whichever graphs a job reads."""

    @classmethod
    def read(cls, output: Store, source: Store | None = None) -> "Verdicts":
        """Those of a job's output, and of its source if that is another store: what it rejected stays rejected."""
        reviews, by_graph = read_reviews(output), defaultdict(list)
        for review in reviews.values():
            if review.into:
                by_graph[review.into].append(review.triple)
        own = cls(list(reviews.values()), frozenset().union(*(stated(output, *group) for group in by_graph.items())))
        if source is None or source is output or not source.holds(REVIEWS):
            return own
        other = cls.read(source)
        # They judged another job's predictions, whatever its graph is called, and say nothing of this one's confidence.
        more = [review._replace(from_graph=None) for review in other.reviews if review.prediction not in reviews]
        return cls(own.reviews + more, own.facts | other.facts)

    @cached_property
    def judged(self) -> frozenset[Triple]:
        return frozenset(review.triple for review in self.reviews)

    @cached_property
    def rejected(self) -> frozenset[Triple]:
        return frozenset(review.triple for review in self.reviews if review.verdict == REJECTED)

    @cached_property
    def unseen(self) -> frozenset[Triple]:
        """Judged by a threshold, which is no evidence of whether they are true."""
        return frozenset(review.triple for review in self.reviews if review.basis == BULK)

    @property
    def fingerprint(self) -> str:
        return digest(repr(sorted((review.triple, review.verdict, review.basis) for review in self.reviews)))

    def correction(self, graph: str) -> "Correction | None":
        """What the verdicts on one job's predictions say of its confidence. Those given in bulk say nothing."""
        import numpy as np

        from kgc_store.predict.verdicts import fit_correction

        rows = sorted(
            (review.model_confidence, review.verdict == ACCEPTED, review.basis == SAMPLED)
            for review in self.reviews
            if review.from_graph == graph and review.basis in (CHOSEN, SAMPLED) and review.model_confidence is not None
        )
        confidences, accepted, sampled = np.array(rows, np.float64).reshape(-1, 3).T
        return fit_correction(confidences, accepted > 0, sampled > 0)
