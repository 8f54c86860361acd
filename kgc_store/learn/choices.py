"""Making a recipe's choices from the data: size, comparator and regularisation."""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from kgc_store.arrays import Ints
from kgc_store.errors import LearningError
from kgc_store.graph import Graph
from kgc_store.learn.checkpoint import Checkpoint
from kgc_store.learn.effort import Effort
from kgc_store.learn.models import COMPARATORS, MODELS
from kgc_store.learn.recipe import Fitted, Recipe
from kgc_store.learn.training import Validation, train_embeddings, with_weights
from kgc_store.progress import silent

PAPER_DIMS = (20, 50, 100, 200)
_N3_WEIGHTS = (0.001, 0.003, 0.01, 0.03, 0.09, 0.27)
_PROBE_DIM, _PROBE_NEGATIVES, _PROBE_EPOCHS, _PROBE_FACTS = 48, 128, 4, 1_000_000
_WORK = 345_000_000  # facts × dimensions
_TABLE_BYTES = 600_000_000


def _most_epochs(graph: Graph, recipe: Recipe, effort: Effort) -> int:
    """A bound on the work, which early stopping usually undercuts. A time budget takes its place."""
    if recipe.softmax:
        passes = _WORK // (max(recipe.dim or 0, 86) * len(graph.facts))  # narrower vectors save little more
        return 100 if effort.deadline < math.inf else int(np.clip(passes, 5, 60))
    return int(np.clip(500_000_000 // len(graph.facts), 30, 500))


def _choose_n3(graph: Graph, validation: Validation, recipe: Recipe, seed: int, effort: Effort) -> tuple[float, float]:
    """The N3 weight, by climbing from the middle with short trainings; and their seconds for each epoch."""
    most = _PROBE_FACTS * (4 if effort.deadline < math.inf else 1)
    if len(graph.facts) > most:  # one short pass tells the weights apart no better than chance
        return _N3_WEIGHTS[2], 0.0
    probe = replace(recipe, dim=_PROBE_DIM, epochs=int(np.clip(most // len(graph.facts), 2, _PROBE_EPOCHS)))
    quiet, scores, seconds = replace(effort, progress=silent), {}, 0.0
    if len(graph.facts) < 50_000:
        probe = replace(probe, epochs=3 * _PROBE_EPOCHS)
    todo = [2, 3]
    while todo and validation.usable and quiet.seconds_left > 0:
        at = todo.pop()
        trial = replace(probe, n3=_N3_WEIGHTS[at])
        fitted = train_embeddings(graph, validation, trial, 0, seed, quiet, negatives=_PROBE_NEGATIVES)
        if quiet.seconds_left > 0:
            scores[at], seconds = validation.mrr(fitted.embeddings, quiet), fitted.seconds / (probe.epochs or 1)
        effort.progress("regularisation", len(scores), 0)
        if scores and not todo:
            best = max(scores, key=scores.__getitem__)
            todo = [at for at in (best - 1, best + 1) if 1 <= at < len(_N3_WEIGHTS) - 1 and at not in scores]
    return _N3_WEIGHTS[max(scores, key=scores.__getitem__, default=3)], seconds


def usual_dim(graph: Graph, recipe: Recipe, affordable: int | None = None) -> int:
    """The model's usual size, or the one that a time budget can afford; less where facts or memory are scarce."""
    dim = MODELS[recipe.model].dim
    if not recipe.softmax:
        return dim
    if len(graph.facts) < 4 * graph.n_entities:  # a few facts cannot fill a wide vector
        dim //= 2
    return max(32, min(affordable or dim, len(graph.facts) // 64, _TABLE_BYTES // (8 * graph.n_entities)) // 16 * 16)


def _affordable_dim(probe_seconds: float, effort: Effort) -> int | None:
    if not probe_seconds or effort.deadline == math.inf:
        return None
    # An epoch costs about 1.6 times as much for each dimension as a probe's, and a model needs about 20.
    return int(np.clip(_PROBE_DIM * effort.seconds_left / (32 * probe_seconds), 32, 256))


def tuned(graph: Graph, validation: Validation, recipe: Recipe, seed: int, effort: Effort) -> Recipe:
    """The best of the paper's grid (Sect. 6.2) after a shorter training, for the choices that are still open."""
    if not validation.usable:
        raise LearningError("there are too few validation facts to tune on; leave out --tune")
    distances = [recipe.distance] if recipe.distance else ["dot"] if recipe.softmax else list(COMPARATORS)
    grid = [
        replace(recipe, dim=k, distance=d) for k, d in product([recipe.dim] if recipe.dim else PAPER_DIMS, distances)
    ]
    grid.reverse()  # the long trainings first, so that workers finish together
    tasks = [(trial, max(3, _most_epochs(graph, trial, Effort()) // 5), seed) for trial in grid]
    return grid[int(np.argmax(effort.delegate(_tried, tasks, graph, validation, stage="tuning")))]


def _tried(graph: Graph, validation: Validation, task: tuple[Recipe, int, int], effort: Effort) -> float:
    return validation.mrr(train_embeddings(graph, validation, *task, effort).embeddings, effort)


def fit(
    graph: Graph, held: Ints, recipe: Recipe, seed: int, effort: Effort, checkpoint: Checkpoint | None = None
) -> Fitted:
    """Embeddings and λ. `held` are facts outside the graph, on which every choice is made."""
    validation, model, seconds = Validation(graph, held, seed), MODELS[recipe.model], 0.0
    recipe = checkpoint.saved.get("recipe", recipe) if checkpoint else recipe
    recipe = replace(recipe, rate=recipe.rate or model.learning_rate)
    if recipe.softmax and recipe.n3 is None:
        n3, seconds = _choose_n3(graph, validation, replace(recipe, distance="dot"), seed, effort.share(0.3))
        recipe = replace(recipe, n3=n3)
    if recipe.tune:
        recipe = tuned(graph, validation, recipe, seed, effort.share(0.6))
    dim = recipe.dim or usual_dim(graph, recipe, _affordable_dim(seconds, effort))
    recipe = replace(recipe, dim=dim, distance=recipe.distance or model.distance, tune=False)
    most = _most_epochs(graph, recipe, effort)
    fitted = train_embeddings(graph, validation, recipe, most, seed, effort.share(0.95), checkpoint)
    return with_weights(fitted, graph, validation, seed, effort)
