"""Evaluation from what users have: files of a standard split, or a store."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kgc_store.graph import Reading, build_splits
from kgc_store.job.definition import Job
from kgc_store.job.source import read_knowledge, spelled_out
from kgc_store.progress import Progress, silent
from kgc_store.publish.names import Names
from kgc_store.settings import Learning
from kgc_store.store import read_file_links
from kgc_store.store.labels import USUAL_PREFIXES

Files = Sequence[str | Path]


def evaluate_files(
    train: Files,
    valid: Files,
    test: Files,
    schema: Files = (),
    learning: Learning | None = None,
    reading: Reading | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Learn from `train` and `schema`, choose settings on `valid`, and rank the facts of `test`."""
    progress("reading", 0, 0)
    train_links, valid_links, test_links, axioms = map(read_file_links, (train, valid, test, schema))
    reading = spelled_out(reading or Reading(), Names(USUAL_PREFIXES))
    knowledge, valid_facts, test_facts = build_splits(train_links, valid_links, test_links, axioms, reading)
    from kgc_store.model import evaluate

    return evaluate(knowledge, valid_facts, test_facts, learning or Learning(), progress=progress)


def evaluate_store(job: Job, progress: Progress = silent) -> dict[str, Any]:
    """The same on a seeded split of a store, which is open only while it is read."""
    with job.open_source() as store:
        knowledge = read_knowledge(store, job.reading, progress)
    from kgc_store.model import evaluate_split

    return evaluate_split(knowledge, job.learning, progress=progress)
