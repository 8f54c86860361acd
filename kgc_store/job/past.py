"""Where a job stands. The store says which run is published; the state knows the rest."""

from dataclasses import dataclass, replace

from kgc_store.errors import StoreError
from kgc_store.job.definition import Job
from kgc_store.job.state import History, State
from kgc_store.publish.graphs import graphs_to_fill, read_records, read_runs
from kgc_store.publish.judging import take_out_judged
from kgc_store.publish.output import Graphs
from kgc_store.publish.publication import Publication, Run
from kgc_store.publish.staging import is_intact, recover
from kgc_store.store import Store

_SECONDS_TO_CHECK = 5


@dataclass(frozen=True)
class Past:
    history: History
    """Its current run is the one to compare with."""
    complete: bool
    """That run ended, and its graphs are as it left them."""
    set_aside: bool = False
    """The state had runs, and the store knows none of them."""

    def publication(self, state: State, store: Store, graphs: Graphs) -> Publication | None:
        """The current run's predictions. Only the state still has those that reviews have since taken out."""
        if (run := self.history.current) is None:
            return None
        return state.publication(run.id) or Publication(run=run, records=read_records(store, graphs.predictions))


def recall(state: State, store: Store, graphs: Graphs, *, repair: bool) -> Past:
    """Match the state with the store. With `repair`, first finish or clear what a crash left there."""
    history = state.history()
    for graph in graphs if repair else ():
        recover(store, graph)
    published = next(iter(read_runs(store, graphs.predictions)), None)
    if published and history.current and published.id == history.current.id:
        return Past(history, all(is_intact(store, graph) for graph in graphs_to_fill(store, graphs, published)))
    # A crash came before the state was saved, the state was lost, or the store is not the one it was.
    recorded: list[Run] = read_runs(store, graphs.history)
    if published and repair:  # what a crash left may be older than the latest verdicts
        take_out_judged(store, graphs)
    in_store = {published and published.previous, *(run.id for run in recorded)}
    if set_aside := bool(history.runs) and in_store.isdisjoint(run.id for run in history.runs):
        history = History()
    for run in (*recorded, *([published] if published else [])):
        if run is published or run.id not in {known.id for known in history.runs}:
            history = history.adding(run)
    return Past(history, False, set_aside)


def current_run(job: Job) -> Run | None:
    """The run that the store shows. A state cannot tell, since another store may have shared it."""
    graphs = job.output.graphs
    with job.open_output() as store:
        return History(read_runs(store, graphs.predictions) or read_runs(store, graphs.history)).current


def checked_history(job: Job) -> tuple[History, str | None]:
    """The job's last runs, and any doubt about its state. A store that is busy or down does not hold this up."""
    state = job.state
    if not state or not (history := state.history()).current:
        return job.history(), None
    connection = replace(job.connection, retries=0, timeout=min(job.connection.timeout, _SECONDS_TO_CHECK))
    graphs = job.output.graphs
    try:
        with replace(job, running=replace(job.running, wait=0), connection=connection).open_output() as store:
            published, recorded = read_runs(store, graphs.predictions), read_runs(store, graphs.history)
    except StoreError as error:
        return history, f"These runs are from the state, and could not be checked against the store: {error}"
    stored = History(recorded).adding(published[0]) if published else History(recorded)
    if stored.current and stored.current.id == history.current.id:
        return history, None
    return stored, (
        f"The state in {state.folder} is not that of this store's last run, so it is passed over. "
        "If two stores share it, give each its own --state."
    )
