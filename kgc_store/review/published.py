"""The predictions that a store shows now."""

from dataclasses import dataclass

from kgc_store.errors import InputError
from kgc_store.job.definition import Job
from kgc_store.publish.described import published_runs, read_predictions
from kgc_store.publish.publication import Record
from kgc_store.publish.reviews import Review, read_reviews
from kgc_store.store import Store


@dataclass(frozen=True)
class Published:
    run: str
    records: list[Record]
    """Best first. Some may have been judged since."""
    reviews: dict[str, Review]

    @property
    def open(self) -> list[Record]:
        """The records that await a verdict."""
        judged = {review.triple for review in self.reviews.values()}
        return [record for record in self.records if record.triple not in judged]


def published_run(job: Job, store: Store) -> str:
    if not (run := published_runs(store).get(job.output.output_graph)):
        raise InputError(f"{store.location} has no predictions in <{job.output.output_graph}>; run `kgc sync` first")
    return run


def read_published(job: Job, store: Store) -> Published:
    """From the job's state where that has the store's run, as it is many times quicker than asking the store."""
    run = published_run(job, store)
    saved = job.state and job.state.publication(run)
    records = saved.records if saved else read_predictions(store, job.output.output_graph).values()
    best_first = sorted(records, key=lambda record: (-(record.confidence or 0), -record.score, record.triple))
    return Published(run, best_first, read_reviews(store))
