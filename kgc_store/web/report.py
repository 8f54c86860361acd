"""One self-contained HTML file about a job's last run."""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import Element, tostring

import numpy as np

from kgc_store.errors import StateError
from kgc_store.files import replacing
from kgc_store.job.definition import Job
from kgc_store.job.models import as_job, saved_model
from kgc_store.job.past import current_run
from kgc_store.job.queries import labels_for
from kgc_store.publish.names import Names
from kgc_store.publish.publication import Publication, Record
from kgc_store.review.summary import review_summary, sample_text
from kgc_store.web.markup import chart, table, tag

if TYPE_CHECKING:
    from kgc_store.model import Model
    from kgc_store.store.opening import Location

_LISTED = 15
_LEAST_IN_A_BAND = 10
Parts = Iterator[Element]


def write_report(job: "Job | Location", path: str | Path) -> None:
    job = as_job(job)
    model, state, run = saved_model(job), job.state, current_run(job)
    if not (publication := state and run and state.publication(run.id)):
        raise StateError("this job's state has lost the last run's predictions; run `kgc sync --force`")
    changed = {"new": publication.new, **publication.gone}
    listed = (term for records in changed.values() for record in records[:_LISTED] for term in record.triple)
    names = labels_for(job, [*model.knowledge.terms.predicates, *listed])
    backtest = model.summary["backtest"]
    body = [
        *_heading(publication),
        *_precision(publication, backtest, review_summary(job)),
        *_cards(publication, backtest, names),
        *_training(model.summary),
        *_schema(model, names),
        *_changes(publication, changed, names),
    ]
    styles = (Path(__file__).with_name("static") / name for name in ("base.css", "report.css"))
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"Predictions of {publication.run.started[:10]} · kgc"),
        tag("style", *(style.read_text(encoding="utf-8") for style in styles)),
    )
    page = tostring(tag("html", head, tag("body", *body), lang="en"), "unicode", method="html")
    with replacing(Path(path)) as file:
        file.write(f"<!doctype html>\n{page}\n".encode())


def _heading(publication: Publication) -> Parts:
    run, learned = publication.run, publication.run.learned
    yield tag("h1", "Predictions of ", run.started[:10])
    when = run.started[11:16]
    yield tag(
        "p", f"Run {run.id}, {run.status} at {when} UTC. {learned['model']}, k = {learned['dim']}.", class_="quiet"
    )
    confidences = [record.confidence for record in publication.records if record.confidence is not None]
    figures = {"facts read": f"{run.facts:,}", "predictions written": f"{run.written:,}"}
    if confidences:
        figures["expected to be right"] = f"{np.mean(confidences):.0%}"
    if "missing_share" in learned:
        figures[f"of facts missing ({learned['missing_share_source']})"] = f"{learned['missing_share']:.1%}"
    yield tag("div", *(tag("p", tag("strong", value), name) for name, value in figures.items()), class_="figures")


def _precision(publication: Publication, backtest: dict[str, Any] | None, reviews: dict[str, Any]) -> Parts:
    yield tag("h2", "Precision and calibration")
    if reviews["sample"]:
        yield tag("p", sample_text(reviews["sample"]))
    if not backtest:
        reason = publication.run.learned.get("no_confidence", "the run was made with --no-rerank")
        yield tag("p", f"No confidence is claimed: {reason}.")
        return
    charts = []
    if sums := list(accumulate(record.confidence or 0 for record in publication.records)):
        sizes = np.unique(np.linspace(1, len(sums), 100).astype(int)).tolist()
        note = "The mean confidence of the best so many predictions of this run."
        points = [(n, sums[n - 1] / n) for n in sizes]
        charts.append(chart("Expected precision", "predictions written", points, note, shares="y"))
    points = [(point["candidates"], point["precision"]) for point in backtest["precision_curve"]]
    note = f"With {backtest['held_out']:,} facts hidden, allowing for those that the store really lacks."
    charts.append(chart("Precision in the backtest", "best candidates", points, note, shares="y"))
    bands = [(b["confidence"], b["observed"]) for b in backtest["calibration"] if b["count"] >= _LEAST_IN_A_BAND]
    if bands:
        note = "The share that was right in the backtest. On the dashed line, confidence means what it says."
        charts.append(chart("Calibration", "confidence", bands, note, shares="xy"))
    yield tag("div", *charts, class_="charts")


def _cards(publication: Publication, backtest: dict[str, Any] | None, names: Names) -> Parts:
    if not backtest:
        return
    yield tag("h2", "Report card by predicate")
    yield tag(
        "p",
        "From the backtest, where only a hidden fact counts as right. A fact that the store really lacks counts as "
        "wrong, so these figures are floors. Top is the precision of the best candidates, a tenth as many as were "
        "hidden; all, of as many as were hidden. Yield is the share of hidden facts found at that precision.",
        class_="quiet",
    )
    written = Counter(record.predicate for record in publication.records)
    shares = ("top", "all", "yield_at_80", "yield_at_90")
    rows = (
        (names.label(iri), f"{written[iri]:,}", f"{card['hidden']:,}", *(f"{card[name]:.0%}" for name in shares))
        for iri, card in sorted(backtest["by_predicate"].items(), key=lambda item: -item[1]["hidden"])
    )
    yield table(("predicate", "written", "hidden", "top", "all", "yield at 80%", "yield at 90%"), rows)


def _training(summary: dict[str, Any]) -> Parts:
    yield tag("h2", "Training")
    losses = [(epoch, loss) for epoch, loss, _ in summary["curve"]]
    ranks = [(epoch, mrr) for epoch, _, mrr in summary["curve"] if mrr is not None]
    charts = [chart("Loss", "epoch", losses, "The mean over the training facts.")] if losses else []
    charts += [chart("Filtered MRR", "epoch", ranks, "Of the embeddings alone, on held-out facts.")] if ranks else []
    yield tag("div", *charts, class_="charts")


def _schema(model: "Model", names: Names) -> Parts:
    graph, typing = model.knowledge.graph, model.penalties.typing
    declared, typed = typing.constraint >= 0, np.diff(typing.asserted.indptr) > 0
    yield tag("h2", "Schema and λ")
    yield tag(
        "p",
        f"Of {graph.n_predicates:,} predicates, {declared[:, 0].sum():,} have a domain and {declared[:, 1].sum():,} "
        f"a range. {declared.max(axis=1)[graph.facts[:, 1]].mean():.0%} of the facts use one of these, and "
        f"{typed.mean():.0%} of the entities have a stated class. λ is what a triple's score loses outside the "
        "domain or range.",
    )
    sizes = np.bincount(graph.facts[:, 1], minlength=graph.n_predicates)
    rows = [
        (names.label(iri), f"{size:,}", *(f"{w:.2f}" if has else "none" for w, has in zip(weights, sides, strict=True)))
        for size, sides, (iri, weights) in sorted(
            zip(sizes.tolist(), declared.tolist(), model.schema_weights.items(), strict=True), key=lambda row: -row[0]
        )
        if any(sides)
    ]
    if rows:
        yield table(("predicate", "facts", "λ domain", "λ range"), rows)


def _changes(publication: Publication, changed: dict[str, list[Record]], names: Names) -> Parts:
    run = publication.run
    yield tag("h2", "Since the last run")
    counts = ", ".join(f"{count:,} {fate}" for fate, count in run.changes.items())
    yield tag(
        "p", f"{counts}." if run.previous or run.restores else "This is the first run, so all predictions are new."
    )
    for fate, records in changed.items():
        if records:
            measure = "score" if records[0].confidence is None else "confidence"
            yield tag("h3", fate.title() + (f": the first {_LISTED}" if len(records) > _LISTED else ""))
            rows = ((*map(names.label, each.triple), f"{getattr(each, measure):.2f}") for each in records[:_LISTED])
            yield table(("subject", "predicate", "object", measure), rows, texts=3)
