"""Which of a model's candidates become predictions."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import numpy as np
from rdflib import URIRef

from kgc_store.arrays import Bools, Floats, Ints, pack
from kgc_store.errors import InputError
from kgc_store.graph import Entailment, consistent, consistent_classes, consistent_types
from kgc_store.learn.effort import Effort
from kgc_store.model.naming import Triple, id_of, known_rows
from kgc_store.model.results import Prediction
from kgc_store.predict.missing_types import most_specific
from kgc_store.predict.plain import best_by_score
from kgc_store.predict.weighing import among
from kgc_store.settings import Selection

if TYPE_CHECKING:
    from kgc_store.model.model import Model

Adjust = Callable[[Floats], Floats]
_LIMIT, _PLAIN_LIMIT = 100_000, 1000
_HYSTERESIS = 0.1  # how far an earlier prediction's confidence may fall below the threshold, as a share of it


def _wanted(model: "Model", selection: Selection) -> Bools:
    """By predicate, and last for types."""
    terms = model.knowledge.terms
    ids = {**terms.predicate_ids, terms.type_predicate: len(terms.predicates)}
    wanted = np.full(len(terms.predicates) + 1, not selection.predicates)
    wanted[[id_of(iri, ids, "predicate") for iri in selection.predicates]] = True
    wanted[[id_of(iri, ids, "predicate") for iri in selection.skip_predicates]] = False
    return wanted


def _firsts(keys: Ints, excluded: Ints) -> Ints:
    """The positions at which the keys that are not excluded first occur, in order."""
    at = np.sort(np.unique(keys, return_index=True)[1])
    return at[~np.isin(keys[at], excluded)]


def _compatible(model: "Model", triples: Ints, excluded: Ints) -> Ints:
    """Of triples ordered best first, the positions of those that neither repeat nor contradict a better one."""
    graph = model.knowledge.graph
    canonical = Entailment(graph).canonical
    at = _firsts(canonical(triples), canonical(excluded))
    return at[consistent(graph, model.penalties.typing, triples[at])]


def _least(selection: Selection) -> float:
    return (
        selection.min_confidence if selection.min_confidence is not None else 0.5 if selection.precision is None else 0
    )


def _cut(confidences: Floats, earlier: Bools, selection: Selection) -> Ints:
    """The positions that the selection keeps, best first."""
    standing = confidences / np.where(earlier, 1 - _HYSTERESIS, 1)
    order = np.argsort(-standing, kind="stable")[: np.count_nonzero(standing >= _least(selection))]
    order = order[: _LIMIT if selection.limit is None else selection.limit]
    if selection.precision is not None:
        precise = np.cumsum(confidences[order]) >= selection.precision * np.arange(1, len(order) + 1)
        order = order[: np.flatnonzero(precise).max(initial=-1) + 1]
    return order[np.argsort(-confidences[order], kind="stable")]


def _by_score(model: "Model", selection: Selection, wanted: Bools, excluded: Ints, effort: Effort) -> list[Prediction]:
    limit = _PLAIN_LIMIT if selection.limit is None else selection.limit
    count, graph = 3 * limit + len(excluded), model.knowledge.graph
    triples, _ = best_by_score(graph, model.embeddings, model.penalties, np.flatnonzero(wanted[:-1]), count, effort)
    return model.predictions_of(triples[_compatible(model, triples, excluded)[:limit]])


def _types(model: "Model", least: float, excluded: Ints, adjust: Adjust, effort: Effort) -> tuple[Ints, Floats, Floats]:
    graph = model.knowledge.graph
    pairs, scores, confidences = model.type_candidates(effort)
    confidences = adjust(confidences)
    at = np.argsort(-confidences, kind="stable")[: np.count_nonzero(confidences >= least)]
    # Names that `owl:sameAs` joins share their types, so one prediction serves them all.
    shared, excluded = (np.column_stack([graph.same[rows[:, 0]], rows[:, 1]]) for rows in (pairs, excluded))
    sizes = graph.n_entities, graph.n_classes
    at = at[_firsts(pack(shared[at], sizes), pack(excluded, sizes))]
    at = at[consistent_types(graph, model.penalties.typing, pairs[at])]
    # A doubtful subclass must not push out a class that is likely right.
    likely = confidences[at] >= max(least, 0.5 * (1 - _HYSTERESIS))
    at = np.concatenate([part[most_specific(graph, shared[part])] for part in (at[likely], at[~likely])])
    return pairs[at], scores[at], confidences[at]


def select(
    model: "Model",
    selection: Selection,
    exclude: Iterable[Triple],
    keep: Iterable[Triple],
    adjust: Adjust,
    effort: Effort,
) -> list[Prediction]:
    terms, reranking, wanted = model.knowledge.terms, model.completion.reranking, _wanted(model, selection)

    def ids(triples: Iterable[Triple]) -> tuple[Ints, Ints]:
        triples = list(triples)
        typed = ((s, o) for s, p, o in triples if str(p) == terms.type_predicate)
        entities = terms.entity_ids
        return known_rows(triples, entities, terms.predicate_ids, entities), known_rows(
            typed, entities, terms.class_ids
        )

    (excluded, excluded_types), (earlier, earlier_types) = ids(exclude), ids(keep)
    if not model.learning.rerank and selection.predicates and wanted[-1] and not wanted[:-1].any():
        raise InputError("--no-rerank predicts no types; leave it out, or name another --predicate")
    if reranking is None:
        # Without a confidence nothing can be called likely right, so only a request for guesses gets any.
        guess = not model.learning.rerank or (not selection.precision and selection.min_confidence == 0)
        return _by_score(model, selection, wanted, excluded, effort) if guess else []

    scored, least = reranking.scored, _least(selection) * (1 - _HYSTERESIS)
    confidences = adjust(reranking.judge.calibration.confidence(scored.scores))
    links = np.flatnonzero(wanted[scored.triples[:, 1]] & (confidences >= least))
    links = links[_compatible(model, scored.triples[links], excluded)]
    pairs, type_scores, type_confidences = np.empty((0, 2), np.int32), confidences[:0], confidences[:0]
    if wanted[-1]:
        pairs, type_scores, type_confidences = _types(model, least, excluded_types, adjust, effort)

    seen = np.append(among(scored.triples[links], earlier), among(pairs, earlier_types))
    together = np.append(confidences[links], type_confidences)
    places = np.argsort(np.argsort(-together, kind="stable"))
    graph, typing = model.knowledge.graph, model.penalties.typing
    fine = np.flatnonzero(consistent_classes(graph, typing, scored.triples[links], pairs, places))
    order = fine[_cut(together[fine], seen[fine], selection)]
    is_link = order < len(links)
    at, typed = links[order[is_link]], order[~is_link] - len(links)
    of_links = iter(model.predictions_of(scored.triples[at], confidences[at], scored.rules[at]))
    of_types = (
        Prediction(URIRef(terms.entities[e]), URIRef(terms.type_predicate), URIRef(terms.classes[c]), score, confidence)
        for (e, c), score, confidence in zip(
            *(x[typed].tolist() for x in (pairs, type_scores, type_confidences)), strict=True
        )
    )
    return [next(of_links if link else of_types) for link in is_link.tolist()]
