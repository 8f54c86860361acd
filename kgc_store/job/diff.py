"""The morning diff: what became of the last run's predictions, and the track record that this adds up to."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from kgc_store.publish.publication import Publication, Record, Triple
from kgc_store.store.links import Links

BANDS = 10
_TALLIES = ("proposed", "confirmed", "rejected")


def asserted_among(records: Iterable[Record], links: Links) -> set[Triple]:
    """The triples of those records that the source now states."""
    return links.stated({record.triple for record in records})


def compare(
    publication: Publication,
    before: Publication | None,
    asserted: Collection[Triple],
    rejected: Collection[Triple],
    unseen: Collection[Triple] = (),
) -> Publication:
    """The publication with its changes since `before`, and with the first-seen time of each record that stays.

    The track record passes over what became of the `unseen`: a threshold would otherwise confirm itself.
    """
    earlier = {record.triple: record for record in before.records} if before else {}
    records, new = [], []
    for record in publication.records:
        if kept := earlier.pop(record.triple, None):
            record = record._replace(first_seen=kept.first_seen, first_confidence=kept.first_confidence)
        else:
            new.append(record)
        records.append(record)
    gone: dict[str, list[Record]] = {"withdrawn": [], "confirmed": [], "rejected": []}
    for triple, record in earlier.items():
        gone["confirmed" if triple in asserted else "rejected" if triple in rejected else "withdrawn"].append(record)
    # A record that a rollback brings back was counted when it was first proposed.
    proposed = [record for record in new if record.first_seen == publication.run.started]
    seen = {fate: [record for record in group if record.triple not in unseen] for fate, group in gone.items()}
    run = replace(
        publication.run,
        written=len(records),
        changes={"new": len(new)} | {fate: len(group) for fate, group in gone.items()},
        track_record=tally(before.run.track_record if before else [], proposed=proposed, **seen),
    )
    return replace(publication, run=run, records=records, gone=gone)


def tally(track_record: list[dict[str, Any]], **records: list[Record]) -> list[dict[str, Any]]:
    """Add proposed, confirmed and rejected records to the band of the confidence they were first proposed with."""
    counts = Counter({(round(BANDS * band["from"]), name): band[name] for band in track_record for name in _TALLIES})
    for name in _TALLIES:
        confidences = (record.first_confidence for record in records.get(name, ()))
        counts.update((min(int(BANDS * value), BANDS - 1), name) for value in confidences if value is not None)
    return [
        {"from": band / BANDS, "to": (band + 1) / BANDS} | {name: counts[band, name] for name in _TALLIES}
        for band in sorted({band for band, _ in counts}, reverse=True)
    ]
