"""From what was read and the settings to a model."""

from pathlib import Path

import numpy as np

from kgc_store.graph import Knowledge
from kgc_store.learn.checkpoint import Checkpoint
from kgc_store.learn.effort import working
from kgc_store.learn.recipe import Recipe
from kgc_store.learn.renumbering import Renumbering
from kgc_store.model.expert import read_weights
from kgc_store.model.memory import require_room
from kgc_store.model.model import Model
from kgc_store.predict.completion import learn_completion, learn_embeddings, require_facts
from kgc_store.predict.update import update
from kgc_store.progress import Progress, silent
from kgc_store.settings import Learning

DEFAULTS = Learning()


def recipe_of(knowledge: Knowledge, learning: Learning) -> Recipe:
    return Recipe(
        model=learning.model or ("complex" if learning.rerank else "scale"),
        distance=learning.distance,
        dim=learning.dim,
        rate=learning.learning_rate,
        epochs=learning.epochs,
        joint=learning.schema_weights == "joint",
        tune=learning.tune,
        fixed=read_weights(Path(learning.weights_file), knowledge.terms) if learning.weights_file else None,
    )


def _renumbering(before: Knowledge, now: Knowledge) -> Renumbering:
    old, new = before.terms, now.terms
    pairs = (old.entities, new.entity_ids), (old.predicates, new.predicate_ids), (old.classes, new.class_ids)
    return Renumbering(*(np.array([ids.get(term, -1) for term in terms], np.int32) for terms, ids in pairs))


def train(
    knowledge: Knowledge,
    learning: Learning = DEFAULTS,
    *,
    previous: Model | None = None,
    checkpoint: Path | None = None,
    progress: Progress = silent,
) -> Model:
    """Learn a graph. A `previous` model of the same settings is brought up to date, if the change is small.

    A `checkpoint` file is written during a long training, and an interrupted one goes on from it.
    """
    graph, seed, budget = knowledge.worded, learning.seed, learning.time_budget
    require_facts(graph)
    recipe, settings = recipe_of(knowledge, learning), learning.anywhere()
    require_room(graph, recipe, learning.rerank)
    with working(learning.threads, budget and 0.85 * budget, progress, learning.cluster) as effort:
        if previous and previous.learning.anywhere() == settings:
            numbers = _renumbering(previous.knowledge, knowledge)
            if updated := update(
                previous.completion, previous.knowledge.graph, graph, numbers, recipe.fixed, seed, effort
            ):
                return Model(knowledge, learning, updated, previous.types and previous.types.renumbered(numbers, graph))
        saved = Checkpoint(checkpoint, f"{knowledge.fingerprint} {settings} {recipe}") if checkpoint else None
        if learning.rerank:
            completion = learn_completion(graph, recipe, learning.missing_share, seed, effort, saved)
        else:
            completion = learn_embeddings(graph, recipe, seed, effort, saved)
    if completion.reranking:  # ids change from night to night, and the report outlives them
        report = completion.reranking.report
        report["by_predicate"] = {knowledge.terms.predicates[p]: card for p, card in report["by_predicate"].items()}
    return Model(knowledge, learning, completion)
