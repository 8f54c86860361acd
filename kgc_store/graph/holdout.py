"""Hide facts so that nothing that stays gives them away by logic alone."""

from dataclasses import replace

import numpy as np

from kgc_store.arrays import Ints
from kgc_store.graph.entailment import Entailment, keys_under
from kgc_store.graph.indexed import Graph
from kgc_store.graph.reach import lowest_linked


def hold_out(graph: Graph, share: float, rng: np.random.Generator, fold: int = 0) -> tuple[Graph, Ints]:
    """The graph without about `share` of its facts, and those facts, sorted.

    A fact goes together with the copies that the axioms imply. Folds 0, 1, ... are disjoint if each is given a
    generator in the same state.
    """
    roles = 2 * graph.n_predicates
    family = lowest_linked(graph.schema.implies[:roles, :roles], "weak")
    groups, group = np.unique(keys_under(graph, family, graph.facts), return_inverse=True)
    place = rng.permutation(len(groups))[group]
    held = (place >= round(fold * share * len(groups))) & (place < round((fold + 1) * share * len(groups)))
    if graph.schema.transitive.any():
        # What a remaining chain entails is no test of anything. Putting it back entails nothing new.
        held[held] = ~Entailment(replace(graph, facts=graph.facts[~held])).holds(graph.facts[held])
    return replace(graph, facts=graph.facts[~held]), graph.facts[held]
