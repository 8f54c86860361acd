"""The report card of an evaluation: how many test facts a completion finds, when nobody says which slots lack one."""

from dataclasses import dataclass

import numpy as np

from kgc_store.arrays import Floats, Ints, spans
from kgc_store.graph import Graph
from kgc_store.learn.adjacency import Adjacency
from kgc_store.learn.effort import Effort
from kgc_store.predict.backtest import LEAST_FOUND, run_trial
from kgc_store.predict.quality import cards_by_predicate, report_card
from kgc_store.predict.weighing import Learned, among

_PAIRS = 4000


@dataclass(frozen=True)
class Cards:
    overall: dict[str, float]
    by_predicate: dict[int, dict[str, float]]


def by_frequency(graph: Graph) -> tuple[Ints, Floats]:
    """The baseline: links between a predicate's most frequent ends, scored by the count that independence expects."""
    adjacency = Adjacency.of(graph.facts, graph.n_entities, graph.n_predicates)
    sizes, entities = np.diff(adjacency.slot_start), adjacency.slot_key // adjacency.n_relations
    order = np.lexsort((-sizes, adjacency.slot_relation))
    starts = np.searchsorted(adjacency.slot_relation[order], np.arange(adjacency.n_relations + 1))
    totals = np.bincount(graph.facts[:, 1], minlength=graph.n_predicates)
    triples, scores = [], []
    for p in range(graph.n_predicates):
        subjects, objects = (order[starts[r] : starts[r + 1]] for r in (2 * p, 2 * p + 1))
        # The best products pair a frequent end with any other, or two fairly frequent ones.
        widths = np.minimum(min(_PAIRS, totals[p]) // np.arange(1, len(subjects) + 1), len(objects))
        s, o = spans(np.zeros_like(widths), widths)
        triples.append(np.column_stack([entities[subjects[s]], np.full(len(s), p), entities[objects[o]]]))
        scores.append(sizes[subjects[s]] / max(totals[p], 1) * sizes[objects[o]])
    return np.concatenate(triples), np.concatenate(scores)


def report_cards(graph: Graph, learned: Learned, valid: Ints, test: Ints, seed: int, effort: Effort) -> Cards | None:
    """The ranker is fitted to `valid`. Those facts and the graph's count as known, neither right nor wrong.

    None if there are too few facts or too little time: a card from some of the candidates would mislead.
    """
    if effort.seconds_left <= 0:
        return None
    part = effort.share(0.8)
    trial = run_trial(graph, learned, valid, part, share=1)
    if trial.labels.sum() < LEAST_FOUND or part.seconds_left <= 0:
        return None
    scores = trial.judge(graph, None, seed, effort)[1]
    cards = Cards({}, {p: {} for p in np.unique(test[:, 1]).tolist()})
    known = np.concatenate([graph.facts, valid])
    for prefix, (triples, values) in (("", (trial.triples, scores)), ("baseline_", by_frequency(graph))):
        new = ~among(triples, known)
        triples, values, hits = triples[new], values[new], among(triples[new], test)
        cards.overall.update({prefix + name: x for name, x in report_card(values, hits, len(test)).items()})
        for p, card in cards_by_predicate(triples, values, hits, test).items():
            cards.by_predicate[p] |= {prefix + name: x for name, x in card.items() if name != "hidden"}
    return cards
