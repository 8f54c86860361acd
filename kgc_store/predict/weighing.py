"""From a graph and what was learned on it to the evidence for every candidate."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kgc_store.arrays import Bools, Floats, Ints, contains, pack
from kgc_store.graph import Entailment, Graph, Typing, close_types, vetoed
from kgc_store.learn.effort import Effort, blocks
from kgc_store.learn.embeddings import forward
from kgc_store.learn.paths import PathRules, mine_paths
from kgc_store.learn.penalties import Penalties
from kgc_store.learn.recipe import Fitted
from kgc_store.learn.slots import SlotModel, fit_slots
from kgc_store.predict.evidence import Evidence
from kgc_store.predict.survey import Survey, with_attributes

_CHUNK = 400_000


@dataclass(frozen=True)
class Learned:
    """All that is learned from a graph's facts before any candidate is looked at."""

    fitted: Fitted
    rules: PathRules
    slots: SlotModel

    def evidence(self, graph: Graph, kept: float = 1.0) -> Evidence:
        typing = close_types(graph)
        penalties = Penalties(typing, self.fitted.weights)
        survey = Survey(graph, with_attributes(graph, typing), self.fitted.embeddings, penalties, self.slots)
        return Evidence(survey, self.rules, kept)


def learn_beside(fitted: Fitted, graph: Graph, seed: int, effort: Effort, shortest: int = 1) -> Learned:
    """Add a slot model and rules to the embeddings."""
    typing = close_types(graph)
    adjacency, rng = with_attributes(graph, typing), np.random.default_rng(seed)
    slots = effort.begin(lambda: fit_slots(adjacency, typing.asserted, 2 * graph.n_predicates, rng, effort))
    rules = mine_paths(adjacency, graph.facts, graph.n_predicates, seed, effort.share(0.8), shortest)
    return Learned(fitted, rules, slots())


def among(triples: Ints, others: Ints) -> Bools:
    """Which triples, or queries, are in `others`."""
    sizes = np.maximum(triples.max(axis=0, initial=0), others.max(axis=0, initial=0)) + 1
    return contains(np.sort(pack(others, sizes.tolist())), pack(triples, sizes.tolist()))


def admissible(graph: Graph, typing: Typing, entailment: Entailment, triples: Ints) -> Bools:
    """Which triples may be predictions: new, not entailed, against no axiom, and about no blank node."""
    fine: Bools = ~graph.anonymous[triples[:, ::2]].any(axis=1) & ~entailment.holds(triples)
    fine &= (graph.same[triples[:, 0]] != graph.same[triples[:, 2]]) | graph.looping()[triples[:, 1]]
    fine[fine] = ~vetoed(graph, typing, triples[fine], entailment)
    return fine


def weigh(evidence: Evidence, triples: Ints, effort: Effort) -> Iterator[tuple[Ints, Floats, Ints]]:
    """The admissible triples with their rows and rules, in bounded chunks, for as long as there is time."""
    survey = evidence.survey
    triples = triples[admissible(survey.graph, survey.penalties.typing, Entailment(survey.graph), triples)]
    triples = triples[np.argsort(triples[:, 1], kind="stable")]
    chunks = blocks(len(triples), _CHUNK if effort.deadline == np.inf else _CHUNK // 4) or [slice(0, 0)]
    for done, chunk in enumerate(chunks):
        if done and effort.seconds_left <= 0:
            return
        effort.progress("evidence", done, len(chunks))
        yield triples[chunk], *evidence.describe(forward(triples[chunk]), effort)
    effort.progress("evidence", len(chunks), len(chunks))
