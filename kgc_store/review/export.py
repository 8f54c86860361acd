"""Predictions and embeddings as files for other tools."""

import csv
import io
import json
import random
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import pyoxigraph as ox

from kgc_store.errors import InputError
from kgc_store.files import replacing
from kgc_store.job.definition import Job
from kgc_store.job.models import as_job, saved_model
from kgc_store.job.queries import labels_for
from kgc_store.publish.described import read_rules
from kgc_store.publish.publication import Record
from kgc_store.publish.records import prediction_iri
from kgc_store.publish.reviews import CHOSEN, SAMPLED
from kgc_store.publish.sheets import holds_verdicts, spreadsheet_text
from kgc_store.review.published import read_published
from kgc_store.review.verdicts import Band, find_predicates
from kgc_store.store import prefixes, query_text
from kgc_store.vocabulary import BLANK, KGC

if TYPE_CHECKING:
    from kgc_store.store.opening import Location

Target = str | Path | BinaryIO
RDF_FORMATS = ("ttl", "nt", "rdf", "jsonld")
_UNWANTED = (KGC + "prediction:", KGC + "seal:")
_ENDS = ("subject", "predicate", "object")
_COLUMNS = ("verdict", *(f"{end}_label" for end in _ENDS), "confidence", "score", "rule", *_ENDS, "prediction", "basis")


def export_predictions(
    job: "Job | Location",
    target: Target,
    format: str | None = None,
    *,
    above: float | None = None,
    predicates: Sequence[str] = (),
    limit: int | None = None,
    sample: int | None = None,
    seed: int | None = None,
) -> int:
    """Write the predictions that await a verdict, best first, and return their number.

    The format is csv, jsonl or one of RDF; by default, the file's extension. A `sample` is drawn at random from all
    predictions and comes in random order, so verdicts on its first rows measure the precision.
    """
    job, format = as_job(job), _format(target, format, ("csv", "jsonl", *RDF_FORMATS))
    if sample is not None and (above is not None or predicates or limit is not None):
        raise InputError("a sample measures all predictions, so it takes no filter; drop --sample or the filters")
    if seed is not None and sample is None:
        raise InputError("--seed repeats a sample; give its size with --sample")
    with job.open_output() as store:
        records = read_published(job, store).open
    wanted = find_predicates(job, predicates, {each.predicate for each in records})
    band = None if above is None else Band(above=above)
    records = [each for each in records if each.predicate in wanted and (not band or band.holds(each.confidence))]
    records = records[:limit] if sample is None else random.Random(seed).sample(records, min(sample, len(records)))
    if format in RDF_FORMATS:
        _write_rdf(job, records, target, format)
    else:
        rows = _rows(job, records, CHOSEN if sample is None else SAMPLED)
        _write_rows(target, format, _COLUMNS[format == "jsonl" :], rows)
    return len(records)


def export_embeddings(job: "Job | Location", target: Target, format: str | None = None) -> int:
    """Write each entity's IRI and vector as csv, jsonl or npz, and return their number."""
    format, model = _format(target, format, ("csv", "jsonl", "npz")), saved_model(job)
    iris = [entity for entity in model.knowledge.terms.entities if not entity.startswith(BLANK)]
    vectors = model.embeddings.entities[: len(iris), model.embeddings.columns]  # blank nodes come last
    if format == "npz":
        with _writing(target) as file:
            np.savez(file, iris=np.array(iris), vectors=vectors)
        return len(iris)
    numbers = (vector.astype(np.float64).round(7).tolist() for vector in vectors)
    if format == "jsonl":
        rows = ({"iri": iri, "vector": vector} for iri, vector in zip(iris, numbers, strict=True))
        _write_rows(target, format, ("iri", "vector"), rows)
    else:
        columns = ["iri", *(f"x{at}" for at in range(vectors.shape[1]))]
        cells = ([iri, *vector] for iri, vector in zip(iris, numbers, strict=True))
        _write_rows(target, format, columns, (dict(zip(columns, row, strict=True)) for row in cells))
    return len(iris)


def _format(target: Target, format: str | None, known: Sequence[str]) -> str:
    name = (format or (Path(target).suffix[1:] if isinstance(target, str | Path) else known[0])).lower()
    if name not in known:
        raise InputError(f"cannot write this as {name or 'a file without an extension'}; use {', '.join(known)}")
    return name


@contextmanager
def _writing(target: Target) -> Iterator[BinaryIO]:
    if isinstance(target, str | Path):
        path = Path(target)
        if path.suffix[1:].lower() not in (*RDF_FORMATS, "jsonl", "npz") and path.is_file() and holds_verdicts(path):
            raise InputError(f"{target} holds verdicts; name another file, or import and then delete it")
        with replacing(path) as file:
            yield file
    else:
        yield target


def _rows(job: Job, records: list[Record], basis: str) -> Iterator[dict[str, Any]]:
    names = labels_for(job, (term for record in records for term in record.triple))
    with job.open_output() as store:
        rules = read_rules(store, job.output.output_graph, {rule for record in records for rule in record.rules})
    for record in records:
        surest = max((rules[rule] for rule in record.rules), key=lambda rule: rule.confidence, default=None)
        confidence = None if record.confidence is None else round(record.confidence, 6)
        values = None, *map(names.label, record.triple), confidence, round(record.score, 6), surest and surest.text
        yield dict(zip(_COLUMNS, (*values, *record.triple, prediction_iri(record.triple), basis), strict=True))


def _write_rows(target: Target, format: str, columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> None:
    # Without a byte-order mark, spreadsheets read a file as anything but UTF-8.
    marked = format == "csv" and "verdict" in columns and isinstance(target, str | Path)
    with _writing(target) as file:
        text = io.TextIOWrapper(file, "utf-8-sig" if marked else "utf-8", newline="")
        try:
            if format == "jsonl":
                text.writelines(json.dumps({name: row[name] for name in columns}) + "\n" for row in rows)
            else:
                writer = csv.writer(text)
                writer.writerow(columns)
                for row in rows:
                    writer.writerow(spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row.values())
        finally:
            text.detach()


def _write_rdf(job: Job, records: Collection[Record], target: Target, format: str) -> None:
    """The graph of predictions, without the other records and the seal."""
    wanted = {prediction_iri(record.triple) for record in records}
    with job.open_output() as store:
        rows, known = store.select(query_text("review/graph", graph=job.output.output_graph)), prefixes(store)
    kept = (row for row in rows if row[0].value in wanted or not row[0].value.startswith(_UNWANTED))
    triples = (ox.Triple(*row) for row in sorted(kept, key=lambda row: (row[0].value, row[1].value)))
    with _writing(target) as file:
        ox.serialize(triples, file, ox.RdfFormat.from_extension(format), prefixes=known)
