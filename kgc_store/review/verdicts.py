"""Accepting and rejecting predictions, and taking that back."""

import getpass
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from kgc_store.errors import InputError
from kgc_store.job.definition import Job
from kgc_store.job.models import as_job
from kgc_store.job.reviewing import Reviewing
from kgc_store.publish.described import published_runs, read_predictions
from kgc_store.publish.graphs import read_records
from kgc_store.publish.judging import Verdict, judge, take_back
from kgc_store.publish.lookup import find_term
from kgc_store.publish.names import Names
from kgc_store.publish.publication import Triple
from kgc_store.publish.records import prediction_iri
from kgc_store.publish.reviews import ACCEPTED, BULK, CHOSEN, REJECTED, Review, read_reviews
from kgc_store.publish.sheets import prediction_named, read_sheet
from kgc_store.store import Store, prefixes
from kgc_store.store.texts import iri

if TYPE_CHECKING:
    from kgc_store.model import Prediction
    from kgc_store.store.opening import Location

Named: TypeAlias = "str | Triple | Prediction"
"""A prediction's IRI, a triple of IRIs, or what `Model.predict` gives."""
_DEFAULTS = Reviewing()


@dataclass(frozen=True, kw_only=True)
class Band:
    """The published predictions of at least `above` and less than `below`, for these predicates or all."""

    above: float | None = None
    below: float | None = None
    predicates: Sequence[str] = ()

    def __post_init__(self) -> None:
        limits = [limit for limit in (self.above, self.below) if limit is not None]
        if not limits or not all(0 <= limit <= 1 for limit in limits):
            raise InputError("give --above or --below a confidence between 0 and 1, such as 0.95")
        if len(limits) == 2 and limits[0] >= limits[1]:
            raise InputError(f"no confidence is at least {self.above} and less than {self.below}; swap the limits")

    def holds(self, confidence: float | None) -> bool:
        return confidence is not None and (self.above or 0) <= confidence < (2 if self.below is None else self.below)


Which: TypeAlias = "str | Iterable[Named] | Band"


def accept(
    job: "Job | Location", which: Which, reviewing: Reviewing = _DEFAULTS, *, dry_run: bool = False
) -> list[Review]:
    """Make predictions facts, in the graph of accepted facts or the one that `reviewing` names."""
    return give_verdict(as_job(job), ACCEPTED, which, reviewing, dry_run=dry_run)


def reject(
    job: "Job | Location", which: Which, reviewing: Reviewing = _DEFAULTS, *, dry_run: bool = False
) -> list[Review]:
    """Take predictions out of every graph of predictions, and keep later runs from proposing them."""
    return give_verdict(as_job(job), REJECTED, which, reviewing, dry_run=dry_run)


def give_verdict(
    job: Job, verdict: str, which: Which, reviewing: Reviewing, *, basis: str = CHOSEN, dry_run: bool = False
) -> list[Review]:
    if isinstance(which, Band):
        triples, basis = _in_band(job, which), BULK
    with _open(job) as store:
        if not isinstance(which, Band):
            triples = triples_named(store, [which] if isinstance(which, str) else which)
        return _record(store, job, [Verdict(triple, verdict, basis) for triple in triples], reviewing, dry_run)


def import_verdicts(
    job: "Job | Location", path: str | Path, reviewing: Reviewing = _DEFAULTS, *, dry_run: bool = False
) -> list[Review]:
    """Record the verdicts in a CSV file that `export_predictions` wrote. Nothing is recorded if any row is wrong."""
    job, rows = as_job(job), read_sheet(Path(path))
    with _open(job) as store:
        known = _known(store, [row.prediction for row in rows if row.triple is None])
        verdicts = []
        for row in rows:
            if not (triple := row.triple or known.get(row.prediction)):
                raise InputError(f"{path}, line {row.line}: the store has no prediction <{row.prediction}>; remove it")
            verdicts.append(Verdict(triple, row.verdict, row.basis))
        return _record(store, job, verdicts, reviewing, dry_run)


def undo(
    job: "Job | Location",
    which: "str | Iterable[Named] | None" = None,
    reviewing: Reviewing = _DEFAULTS,
    *,
    dry_run: bool = False,
) -> list[Review]:
    """Take back the verdicts on these predictions, or else those that the reviewer gave last."""
    with _open(as_job(job)) as store:
        if which is None:
            own = [review for review in read_reviews(store).values() if review.reviewer == _reviewer(reviewing)]
            if not own:
                raise InputError(f"{_reviewer(reviewing)} has given no verdict; name predictions, or a --reviewer")
            last = max(review.time for review in own)
            reviews = [review for review in own if review.time == last]
        else:
            iris = list(dict.fromkeys(map(_prediction, [which] if isinstance(which, str) else which)))
            found = read_reviews(store, iris)
            if missing := [each for each in iris if each not in found]:
                raise InputError(f"<{missing[0]}> has no verdict to undo; `kgc query STORE reviews` lists them")
            reviews = [found[each] for each in iris]
        if not dry_run:
            take_back(store, reviews)
    return reviews


@contextmanager
def _open(job: Job) -> Iterator[Store]:
    if job.output.output_file:
        raise InputError("verdicts need a store to live in, and these predictions are in a file; use --output-store")
    with job.open_output() as store:
        yield store


def _reviewer(reviewing: Reviewing) -> str:
    try:
        return reviewing.reviewer or getpass.getuser()
    except (KeyError, OSError):
        raise InputError("this account has no name to sign verdicts with; give one with --reviewer") from None


def _record(store: Store, job: Job, verdicts: list[Verdict], reviewing: Reviewing, dry_run: bool) -> list[Review]:
    into = Names(prefixes(store)).expand(str(reviewing.into))
    return judge(store, job.output.output_graph, verdicts, _reviewer(reviewing), into, dry_run=dry_run)


def _triple(named: Any) -> Triple:
    s, p, o = (iri(term).value for term in getattr(named, "triple", named))
    return s, p, o


def _prediction(named: Named) -> str:
    if not isinstance(named, str):
        return prediction_iri(_triple(named))
    if not (prediction := prediction_named(named)):
        raise InputError(f"{str(named)!r} is not the IRI of a prediction; `kgc query STORE best` lists them")
    return prediction


def _known(store: Store, iris: list[str]) -> dict[str, Triple]:
    """The triples of those predictions that are judged, or published by any job."""
    known = {prediction: review.triple for prediction, review in read_reviews(store, iris).items()}
    for graph in published_runs(store) if iris else ():
        records = read_predictions(store, graph, (each for each in iris if each not in known))
        known |= {prediction: record.triple for prediction, record in records.items()}
    return known


def triples_named(store: Store, which: Iterable[Named]) -> list[Triple]:
    wanted = {_prediction(each): None if isinstance(each, str) else _triple(each) for each in which}
    known = _known(store, [prediction for prediction, triple in wanted.items() if not triple])
    if missing := [prediction for prediction, triple in wanted.items() if not triple and prediction not in known]:
        raise InputError(f"the store has no prediction <{missing[0]}>; `kgc query STORE best` lists those it has")
    return [triple or known[prediction] for prediction, triple in wanted.items()]


def _in_band(job: Job, band: Band) -> list[Triple]:
    with _open(job) as store:
        records = read_records(store, job.output.output_graph)
    if records and all(record.confidence is None for record in records):
        raise InputError("these predictions have no confidence to compare; name them, or sync without --no-rerank")
    predicates = find_predicates(job, band.predicates, {record.predicate for record in records})
    records = [record for record in records if band.holds(record.confidence) and record.predicate in predicates]
    return [record.triple for record in sorted(records, key=lambda record: (-(record.confidence or 0), record.triple))]


def find_predicates(job: Job, wanted: Sequence[str], predicted: set[str]) -> set[str]:
    """Those of the `predicted` predicates that are wanted, or all."""
    if not wanted:
        return predicted
    with job.open_source() as store:
        names = Names(prefixes(store))
        return {find_term(store, names, text, predicted, "predicate with predictions") for text in wanted}
