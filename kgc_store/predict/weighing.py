"""From a graph and what was learned on it to the evidence for every candidate."""

from dataclasses import dataclass

import numpy as np

from kgc_store.arrays import Bools, Floats, Ints, contains, pack
from kgc_store.graph import Graph, close_types
from kgc_store.learn.effort import Effort
from kgc_store.learn.embeddings import as_triples, forward
from kgc_store.learn.paths import PathRules, mine_paths
from kgc_store.learn.recipe import Fitted
from kgc_store.learn.slots import SlotModel, fit_slots
from kgc_store.predict.evidence import Evidence
from kgc_store.predict.survey import Survey, with_attributes


@dataclass(frozen=True)
class Learned:
    """All that is learned from a graph's facts before any candidate is looked at."""

    fitted: Fitted
    rules: PathRules
    slots: SlotModel

    def evidence(self, graph: Graph, effort: Effort, kept: float = 1.0) -> Evidence:
        return Evidence(Survey(graph, self.fitted, self.slots, effort), self.rules, kept)


def learn_beside(fitted: Fitted, graph: Graph, seed: int, effort: Effort, shortest: int = 1) -> Learned:
    """Add a slot model and rules to the embeddings."""
    typing, adjacency, rng = close_types(graph), with_attributes(graph), np.random.default_rng(seed)
    slots = effort.begin(lambda: fit_slots(adjacency, typing.asserted, 2 * graph.n_predicates, rng, effort))
    rules = mine_paths(adjacency, graph.facts, graph.n_predicates, seed, effort.share(0.8), shortest)
    return Learned(fitted, rules, slots())


def among(triples: Ints, others: Ints) -> Bools:
    """Which triples, or queries, are in `others`."""
    sizes = np.maximum(triples.max(axis=0, initial=0), others.max(axis=0, initial=0)) + 1
    return contains(np.sort(pack(others, sizes.tolist())), pack(triples, sizes.tolist()))


def weigh(evidence: Evidence, triples: Ints, effort: Effort) -> tuple[Ints, Floats, Ints]:
    """Admissible triples with their rows and rules, as many as there is time for."""
    queries, rows, rules = evidence.describe(forward(triples), effort, "evidence")
    return as_triples(queries), rows, rules
