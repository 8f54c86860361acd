"""Train on some facts and measure on others."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from kgc_store.arrays import Ints
from kgc_store.errors import LearningError
from kgc_store.graph import Knowledge, hold_out
from kgc_store.learn.choices import fit
from kgc_store.learn.effort import working
from kgc_store.model.memory import require_room
from kgc_store.model.training import DEFAULTS, recipe_of
from kgc_store.predict.cards import report_cards
from kgc_store.predict.completion import require_facts
from kgc_store.predict.evaluation import breakdown, rank_test, rerank, shortlisted, unseen
from kgc_store.predict.judge import HELD_SHARE
from kgc_store.predict.weighing import among, learn_beside
from kgc_store.progress import Progress, silent
from kgc_store.settings import Learning

_MOST_COMPARISONS = 10**10
"""Of a test fact with an entity. Past this, a sample of the test facts is ranked."""


def evaluate(
    knowledge: Knowledge, valid: Ints, test: Ints, learning: Learning = DEFAULTS, progress: Progress = silent
) -> dict[str, Any]:
    """Rank the `test` facts. `valid` makes every choice, and fits λ and the ranker; if empty, it is split off."""
    graph, seed, recipe = knowledge.worded, learning.seed, recipe_of(knowledge, learning)
    require_facts(graph)
    require_room(graph, recipe, learning.rerank)
    if not len(test):
        raise LearningError("there are no test facts: give --test a file whose triples link two entities")
    # A fact that is learned from cannot also judge the learning.
    valid = valid[~among(valid, graph.facts)]
    leaked = int(among(test, np.concatenate([graph.facts, valid])).sum())
    if not len(valid):
        graph, valid = hold_out(graph, HELD_SHARE, np.random.default_rng(seed))
    valid, hidden = np.random.default_rng(seed).permutation(valid), test
    if len(test) * graph.n_entities > _MOST_COMPARISONS:
        test = np.random.default_rng(seed).permutation(test)[: _MOST_COMPARISONS // graph.n_entities]
    shortlists, cards = None, None
    with working(learning.threads, learning.time_budget, progress, learning.cluster) as effort:
        fitted = fit(graph, valid, recipe, seed, effort.share(0.35 if learning.rerank else 0.9))
        if learning.rerank:
            learned = learn_beside(fitted, graph, seed, effort.share(0.3))
            usable = valid[~unseen(graph, valid)]
            queries, rows = shortlisted(learned.evidence(graph, effort), usable, test, effort.share(0.75))
            shortlists = rerank(queries, rows, usable, 2 * graph.n_predicates, seed, effort)
            del queries, rows
            cards = report_cards(graph, learned, valid, hidden, seed, effort.share(0.6))
        started = time.perf_counter()
        overall, by_predicate = breakdown(
            rank_test(graph, fitted, np.concatenate([valid, hidden]), test, shortlists, effort), test
        )
    for p, row in by_predicate.items():
        row |= {f"{name}_mrr": row[name]["filtered"]["mrr"] for name in overall}
        row |= cards.by_predicate[p] if cards else {}
    return {
        **{name: getattr(fitted.recipe, name) for name in ("model", "dim", "distance", "epochs")},
        "entities": graph.n_entities,
        "train_facts": len(graph.facts),
        "test_facts": len(test),
        "unseen_test_facts": int(unseen(graph, test).sum()),
        "leaked_test_facts": leaked,
        "train_seconds": fitted.seconds,
        "rank_seconds": time.perf_counter() - started,
        **overall,
        **({"report_card": cards.overall} if cards else {}),
        "by_predicate": {knowledge.terms.predicates[p]: row for p, row in by_predicate.items()},
    }


def evaluate_split(knowledge: Knowledge, learning: Learning = DEFAULTS, progress: Progress = silent) -> dict[str, Any]:
    """The same with a seeded 5% of the facts to validate on, and 5% to test on."""
    require_facts(knowledge.graph)
    graph, test = hold_out(knowledge.graph, HELD_SHARE, np.random.default_rng([learning.seed, 1]))
    if not len(test):
        raise LearningError("the graph has too few facts that do not entail each other to split; load more data")
    return evaluate(replace(knowledge, graph=graph), test[:0], test, learning, progress)
