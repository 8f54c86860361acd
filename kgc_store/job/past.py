"""Where a job stands. The store says which run is published; the state knows the rest."""

from dataclasses import dataclass

from kgc_store.job.state import History, State
from kgc_store.publish.graphs import graphs_to_fill, read_records, read_runs
from kgc_store.publish.judging import take_out_judged
from kgc_store.publish.output import Graphs
from kgc_store.publish.publication import Publication, Run
from kgc_store.publish.staging import is_intact, recover
from kgc_store.store import Store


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
