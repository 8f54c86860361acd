"""Training embeddings and λ to a recipe, for as long as validation facts gain from it."""

import time
from dataclasses import replace

import numpy as np

from kgc_store.arrays import Floats, Ints, blocks, flagged
from kgc_store.errors import LearningError
from kgc_store.graph import Graph, close_types
from kgc_store.learn.adjacency import Adjacency
from kgc_store.learn.checkpoint import Checkpoint
from kgc_store.learn.effort import Effort
from kgc_store.learn.embeddings import Embeddings, both_ways
from kgc_store.learn.margin import MarginTrainer
from kgc_store.learn.penalties import Penalties, fit_weights
from kgc_store.learn.ranks import filtered_ranks
from kgc_store.learn.recipe import Curve, Fitted, Recipe
from kgc_store.learn.softmax import SoftmaxTrainer

_MEMORY = 0.6  # of the running average of the table, from one round to the next
_PATIENCE = 3
_LEAST_GAIN = 0.002
_RANK_SLACK, _LEAST_EPOCHS = 1.1, 40
_REHEARSED, _MOST_REHEARSED = 12, 2_000_000  # for each fresh fact, and in all
_RIVALS = 80_000  # the most entities that a validation fact is ranked among, but for those of the others
_TYPES_EACH = 2  # for each entity and epoch


class Validation:
    """Held-out facts to steer by: those whose entities the graph has facts about."""

    def __init__(self, graph: Graph, held: Ints, seed: int) -> None:
        self.held = held[graph.has_seen(held)]
        rng, n = np.random.default_rng(seed), graph.n_entities
        asked = rng.permutation(self.held)[: int(np.clip(3 * 10**7 // n, 400, 2000))]
        chosen = flagged(n, asked[:, ::2], rng.permutation(n)[:_RIVALS])
        self._rows = np.flatnonzero(np.append(chosen, np.ones(2 * graph.n_predicates, bool)))
        number, involved = np.cumsum(chosen, dtype=np.int32) - 1, flagged(n, asked[:, ::2])
        known = np.concatenate([part[involved[part[:, 0]] | involved[part[:, 2]]] for part in (graph.facts, held)])
        known = known[chosen[known[:, ::2]].all(axis=1)]
        for triples in (asked, known):
            triples[:, ::2] = number[triples[:, ::2]]
        self._queries, self._known = both_ways(asked), Adjacency.of(known, int(chosen.sum()), graph.n_predicates)

    @property
    def usable(self) -> bool:
        return len(self.held) >= 20

    def ranks(self, embeddings: Embeddings, effort: Effort) -> Floats:
        if len(self._rows) < len(embeddings.table):
            embeddings = replace(embeddings, n_entities=self._known.n_entities, table=embeddings.table[self._rows])
        return filtered_ranks(embeddings, self._queries, self._known, effort)

    def mrr(self, embeddings: Embeddings, effort: Effort) -> float:
        return float((1 / self.ranks(embeddings, effort)).mean())


class _Training:
    """A trainer, and the running average of its table, which ranks better than any single state of it."""

    def __init__(
        self, graph: Graph, recipe: Recipe, start: Embeddings, weights: Floats, negatives: int | None, types: Ints
    ) -> None:
        """`types` are learned too, as facts of one more predicate, whose objects are classes. That places entities
        with few facts. The vectors of those classes and that predicate are not kept."""
        assert recipe.rate is not None
        self.recipe, self.weights, self.average, self.seconds = recipe, weights, start, 0.0
        classes, objects = np.unique(types[:, 1], return_inverse=True)
        n, nodes, predicates = graph.n_entities, graph.n_entities + len(classes), graph.n_predicates + bool(len(types))
        self._types = np.column_stack([types[:, 0], np.full(len(types), predicates - 1), n + objects]).astype(np.int32)
        self._kept = np.r_[:n, nodes : nodes + 2 * graph.n_predicates]
        moving = Embeddings.random(start.model, start.distance, start.dim, nodes, predicates, np.random.default_rng(0))
        moving.table[self._kept] = start.table
        self.trainer: SoftmaxTrainer | MarginTrainer
        if recipe.softmax:
            self.trainer = SoftmaxTrainer(moving, recipe.rate, recipe.n3 or 0, negatives)
        else:
            self.trainer = MarginTrainer(moving, recipe.rate)
            if recipe.joint:
                free = np.ones(weights.shape, bool) if recipe.fixed is None else np.isnan(recipe.fixed)
                self.trainer.include(Penalties(close_types(graph), weights), free)
        self.trainer.compile()

    def round(self, facts: Ints, epochs: range, seed: int, memory: float, effort: Effort) -> float:
        started = time.perf_counter()
        with np.errstate(all="ignore"):
            for epoch in epochs:
                rng = np.random.default_rng([seed, epoch])
                types = rng.permutation(self._types)[: min(len(facts), _TYPES_EACH * self.average.n_entities)]
                loss = self.trainer.epoch(np.concatenate([facts, types]) if len(types) else facts, rng, effort)
            table, average = self.trainer.embeddings.table, self.average.table
            for block in blocks(len(average), 512):
                average[block] += np.float32(1 - memory) * (table[self._kept[block]] - average[block])
            if not self.recipe.softmax:
                entities = self.average.entities
                entities /= np.sqrt(np.einsum("ij,ij->i", entities, entities))[:, None]
            self.seconds += time.perf_counter() - started
            if not (np.isfinite(loss) and abs(max(average.max(), -average.min())) < 1e4):
                raise LearningError(
                    f"training diverged at a learning rate of {self.recipe.rate}; lower --learning-rate"
                )
        return loss

    def fitted(self, curve: Curve) -> Fitted:
        squares = self.trainer.squares.mean(axis=1)[self._kept]
        return Fitted(self.recipe, self.average, self.weights, squares, curve, self.seconds)


def _has_stalled(curve: Curve) -> bool:
    scores = [mrr for _, _, mrr in curve if mrr is not None]
    return len(scores) > _PATIENCE and max(scores[-_PATIENCE:]) < max(scores[:-_PATIENCE]) + _LEAST_GAIN


def train_embeddings(
    graph: Graph,
    validation: Validation,
    recipe: Recipe,
    most_epochs: int,
    seed: int,
    effort: Effort,
    checkpoint: Checkpoint | None = None,
    negatives: int | None = None,
) -> Fitted:
    """Train from nothing. The recipe's choices must be made, but for its epochs."""
    assert recipe.distance is not None
    assert recipe.dim is not None
    rng = np.random.default_rng(seed)
    start = Embeddings.random(recipe.model, recipe.distance, recipe.dim, graph.n_entities, graph.n_predicates, rng)
    weights = np.zeros((graph.n_predicates, 2)) if recipe.fixed is None else np.nan_to_num(recipe.fixed)
    types = graph.types if recipe.softmax else graph.types[:0]
    training = _Training(graph, recipe, start, weights.astype(np.float32), negatives, types)
    trainer, steered = training.trainer, recipe.epochs is None and validation.usable
    state = {"table": trainer.embeddings.table, "squares": trainer.squares, "average": start.table}
    least_rank = np.array([np.inf])
    state |= {"weights": training.weights, "least_rank": least_rank}
    curve: Curve = []
    if checkpoint and checkpoint.saved:
        curve = checkpoint.saved["curve"]
        for name, array in state.items():
            array[:] = checkpoint.saved.pop(name)
    done, most = curve[-1][0] if curve else 0, recipe.epochs or most_epochs
    while done < most and not _has_stalled(curve) and (effort.seconds_left > 0 or not curve):
        # A margin epoch costs far less than a check, and gains less.
        epochs = range(done, min(most, done + (1 + done // 12 if recipe.softmax else 5 + done // 6)))
        late = done > (0 if recipe.softmax else 10) and done >= min(most, 16) // 4
        loss = training.round(graph.facts, epochs, seed, _MEMORY * late, effort)
        done = epochs.stop
        ranks = validation.ranks(start, effort) if steered else None
        curve.append((done, loss, None if ranks is None else float((1 / ranks).mean())))
        effort.progress("embeddings", done, recipe.epochs or 0)
        # The margin loss goes on sharpening the top long after it has begun to lose the rest: the paper measures both.
        if ranks is not None and not recipe.softmax:
            if ranks.mean() > _RANK_SLACK * least_rank[0] and done >= _LEAST_EPOCHS:
                break
            least_rank[0] = min(least_rank[0], ranks.mean())
        if checkpoint:
            checkpoint.offer(state | {"recipe": recipe, "curve": curve})
    training.recipe = replace(recipe, epochs=done)
    return training.fitted(curve)


def with_weights(fitted: Fitted, graph: Graph, validation: Validation, seed: int, effort: Effort) -> Fitted:
    """Learn λ with the embeddings fixed, unless it was learned with them. An expert's values stand."""
    if fitted.recipe.joint:
        return fitted
    held = validation.held if validation.usable else graph.facts
    weights = fit_weights(fitted.embeddings, close_types(graph), held, np.random.default_rng(seed), effort)
    return with_expert_weights(replace(fitted, weights=weights))


def with_expert_weights(fitted: Fitted) -> Fitted:
    fixed = fitted.recipe.fixed
    if fixed is None:
        return fitted
    return replace(fitted, weights=np.where(np.isnan(fixed), fitted.weights, fixed).astype(np.float32))


def train_further(fitted: Fitted, graph: Graph, fresh: Ints, seed: int, effort: Effort) -> Fitted:
    """Go on training until the `fresh` facts are as well learned as the rest. Samples of the rest hold it in place."""
    recipe = fitted.recipe
    start = replace(fitted.embeddings, table=fitted.embeddings.table.copy())
    training = _Training(graph, recipe, start, fitted.weights.copy(), None, graph.types[:0])
    training.trainer.squares[:] = fitted.squares[:, None]
    rng, rehearsed = np.random.default_rng(seed), min(_REHEARSED * len(fresh), len(graph.facts), _MOST_REHEARSED)
    length = 1 if recipe.softmax else max(1, (recipe.epochs or 0) // 12)
    for turn in range(_PATIENCE if len(fresh) else 0):
        facts = np.concatenate([rng.choice(graph.facts, rehearsed), fresh, fresh, fresh])
        training.round(facts, range(turn * length, (turn + 1) * length), seed + 1, _MEMORY * (turn > 0), effort)
        effort.progress("embeddings, on all facts", turn + 1, _PATIENCE)
    return replace(training.fitted(fitted.curve), seconds=fitted.seconds)
