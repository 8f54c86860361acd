"""The memory that learning a graph will take, from its counts."""

import numpy as np

from kgc_store.graph import Graph
from kgc_store.learn.choices import usual_dim
from kgc_store.learn.recipe import Recipe
from kgc_store.machine import require_memory
from kgc_store.predict.candidates import candidate_budget

# Bytes, as measured from 10 thousand to 10 million facts.
_PROGRAM = 300e6
_FACT, _ENTITY, _TYPE = 130, 400, 30
_SURVEYED_ENTITY, _CANDIDATE = 700, 500


def memory_needed(graph: Graph, recipe: Recipe, rerank: bool) -> float:
    """The peak, which comes either while the embeddings are trained or while the candidates are ranked."""
    dim = recipe.dim or (200 if recipe.tune else usual_dim(graph, recipe))
    table = 4 * dim * (2 if recipe.softmax else 1) * (graph.n_entities + 2 * graph.n_predicates)
    depths = np.diff(graph.schema.superclasses.indptr)[graph.types[:, 1]]
    deepest = np.zeros(graph.n_entities, depths.dtype)
    np.maximum.at(deepest, graph.types[:, 0], depths)
    entailed_types = len(graph.types) + int(deepest.sum())  # an entity's types mostly share their superclasses
    ranking = 2 * table + _SURVEYED_ENTITY * graph.n_entities + _CANDIDATE * candidate_budget(graph)
    held = _PROGRAM + _FACT * len(graph.facts) + _ENTITY * graph.n_entities + _TYPE * entailed_types
    return held + max(4 * table, ranking if rerank else 0)


def require_room(graph: Graph, recipe: Recipe, rerank: bool) -> None:
    work = f"learning {len(graph.facts):,} facts about {graph.n_entities:,} entities"
    require_memory(memory_needed(graph, recipe, rerank), work, "name fewer graphs with --graph, or lower --dim")
