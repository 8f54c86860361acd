"""Making a publication the current one, in an order that survives a crash at any step."""

from dataclasses import replace

from kgc_store.job.definition import WAIT_TO_PUBLISH, Job
from kgc_store.job.state import History, State
from kgc_store.progress import Progress
from kgc_store.publish.graphs import write_publication
from kgc_store.publish.publication import Publication, now


def commit(
    job: Job, state: State, history: History, publication: Publication, deductions: bytes | None, progress: Progress
) -> Publication:
    """The state gets the predictions before the store does, and learns last that they are published.

    So a full disk stops the run while the store is untouched, and whichever run the store shows, the state knows it.
    """
    progress("publishing", 0, 0)
    deduced = None if deductions is None else deductions.count(b"\n")
    publication = replace(publication, run=replace(publication.run, ended=now(), deductions=deduced))
    history = history.adding(publication.run)
    state.save_publication(publication)
    with job.open_output(WAIT_TO_PUBLISH) as store:
        write_publication(store, job.output.graphs, publication, history.runs, deductions)
    state.save_history(history)
    return publication
