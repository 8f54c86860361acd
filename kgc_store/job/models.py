"""A job's saved model."""

from typing import TYPE_CHECKING

from kgc_store.errors import StateError
from kgc_store.job.definition import Job
from kgc_store.job.past import current_run

if TYPE_CHECKING:
    from pathlib import Path

    from kgc_store.model import Model
    from kgc_store.store.opening import Location


def model_file(job: Job) -> "Path":
    """The file of the model that the store's own record names."""
    state, run = job.state, current_run(job)
    if state and run and run.model_id and (path := state.model_file(run.model_id)).exists():
        return path
    if state and (last := state.history().current) and (not run or run.id != last.id):
        raise StateError(
            f"the model in {state.folder} is not that of this store's last run; "
            "run `kgc sync`, with a --state of its own if another store uses that one"
        )
    raise StateError("this job has no saved model; run `kgc sync` first, with the same --state")


def saved_model(job: "Job | Location") -> "Model":
    """The model behind a job's published predictions."""
    path = model_file(as_job(job))
    from kgc_store.model import Model

    return Model.load(path)


def as_job(job: "Job | Location") -> Job:
    return job if isinstance(job, Job) else Job(job)
