"""What the verdicts add up to."""

from statistics import fmean
from typing import TYPE_CHECKING, Any

from kgc_store.job.definition import Job
from kgc_store.job.models import as_job
from kgc_store.publish.reviews import ACCEPTED, REJECTED, SAMPLED, Review, Verdicts, read_reviews

if TYPE_CHECKING:
    from kgc_store.store.opening import Location


def review_summary(job: "Job | Location") -> dict[str, Any]:
    """How many verdicts there are, the precision that random samples show, and the correction that follows."""
    job = as_job(job)
    with job.open_output() as store:
        return summarise(list(read_reviews(store).values()), job.output.output_graph)


def summarise(reviews: list[Review], graph: str) -> dict[str, Any]:
    from kgc_store.predict.verdicts import wilson_interval

    sample = [review for review in reviews if review.basis == SAMPLED and review.from_graph == graph]
    hits, measured = sum(review.verdict == ACCEPTED for review in sample), None
    if sample:
        claimed = [review.confidence for review in sample if review.confidence is not None]
        measured = {"judged": len(sample), "accepted": hits, "precision": hits / len(sample)}
        measured |= dict(zip(("low", "high"), wilson_interval(hits, len(sample)), strict=True))
        measured |= {"claimed": fmean(claimed)} if claimed else {}
    correction = Verdicts(reviews).correction(graph)
    counts = {verdict: sum(review.verdict == verdict for review in reviews) for verdict in (ACCEPTED, REJECTED)}
    return counts | {"sample": measured, "correction": correction and vars(correction)}


def sample_text(sample: dict[str, Any]) -> str:
    claimed = f" Their mean confidence was {sample['claimed']:.0%}." if "claimed" in sample else ""
    return (
        f"Measured precision: {sample['precision']:.0%} (95% interval {sample['low']:.0%} to {sample['high']:.0%}),"
        f" from verdicts on {sample['judged']:,} predictions drawn at random.{claimed}"
    )
