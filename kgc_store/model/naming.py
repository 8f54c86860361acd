"""Between ids and RDF terms."""

import difflib
from collections.abc import Iterable, Mapping
from functools import cache

import numpy as np
from rdflib import BNode, URIRef

from kgc_store.arrays import Bools, Floats, Ints
from kgc_store.errors import InputError
from kgc_store.graph import Terms
from kgc_store.learn.adjacency import Adjacency
from kgc_store.learn.paths import PathRules, backwards
from kgc_store.model.results import Prediction, Rule
from kgc_store.vocabulary import BLANK

Triple = tuple[str, str, str]
_CITED = 3
_LEAST_CONFIDENCE = 0.05


def id_of(term: str, ids: Mapping[str, int], kind: str, complaint: str = "the model knows no") -> int:
    name = BLANK + str(term) if isinstance(term, BNode) else str(term)
    if name in ids:
        return ids[name]
    close = difflib.get_close_matches(name, ids, n=1, cutoff=0.8) if len(ids) <= 5000 else []
    remedy = f"did you mean <{close[0]}>?" if close else "check the IRI, or sync again once the store has it"
    raise InputError(f"{complaint} {kind} <{name}>; {remedy}")


def known_rows(rows: Iterable[tuple[str, ...]], *columns: Mapping[str, int]) -> Ints:
    """The ids of those rows whose terms are all known."""
    ids = [[column.get(str(term), -1) for term, column in zip(row, columns, strict=True)] for row in rows]
    found = np.array(ids, np.int32).reshape(-1, len(columns))
    return found[(found >= 0).all(axis=1)]


def cited_rules(
    terms: Terms, paths: PathRules, adjacency: Adjacency, triples: Ints, ids: Ints
) -> list[tuple[Rule, ...]]:
    """Each triple's surest rules, from the ids that `Evidence.describe` gives."""
    predicates = [URIRef(iri) for iri in (*terms.predicates, "", terms.type_predicate)]
    word = len(terms.predicates)  # words are in no triple, so nobody could look up the grounds of a rule that uses one
    n_entities = len(terms.entities)

    def node(entity: int) -> str:
        return terms.entities[entity] if entity < n_entities else terms.classes[entity - n_entities]

    def step(relation: int) -> tuple[URIRef, bool]:
        return predicates[relation >> 1], bool(relation & 1)

    @cache
    def path_rule(rule: int, predicate: int, side: int) -> Rule | None:
        body = (backwards(paths.bodies[[rule]]) if side else paths.bodies[[rule]])[0].tolist()
        if any(r >> 1 == word for r in body):
            return None
        support, predicted = paths.counts[rule].tolist()
        return Rule(predicates[predicate], tuple(step(r) for r in body if r >= 0), support, support / predicted)

    @cache
    def constant_rule(slot: int, support: int, source: int, predicate: int, side: int) -> Rule | None:
        constant, relation = divmod(int(adjacency.slot_key[slot]), adjacency.n_relations)
        size = int(adjacency.slot_start[slot + 1] - adjacency.slot_start[slot])
        if relation >> 1 == word or node(constant).startswith(BLANK) or node(source).startswith(BLANK):
            return None
        ends = URIRef(node(source)), URIRef(node(constant))
        return Rule(
            predicates[predicate],
            (step(relation ^ 1),),
            support,
            support / size,
            *ends,
            "subject" if side else "object",
        )

    def surest(triple: list[int], sides: list[list[int]]) -> tuple[Rule, ...]:
        found: list[Rule] = []
        for side, (first, second, slot, support) in enumerate(sides):
            found += filter(None, (path_rule(rule, triple[1], side) for rule in (first, second) if rule >= 0))
            if support >= 2 and (rule := constant_rule(slot, support, triple[2 * side], triple[1], side)):
                found.append(rule)
        # A path is measured from both ends: the better supported figure stands for it.
        found.sort(key=lambda rule: rule.support)
        distinct = {(rule.steps, rule.body_constant): rule for rule in found}.values()
        ranked = sorted(distinct, key=lambda rule: -rule.confidence * rule.support / (rule.support + 3))
        return tuple(rule for rule in ranked if rule.confidence >= _LEAST_CONFIDENCE)[:_CITED]

    return list(map(surest, triples.tolist(), ids.tolist()))


def named(
    terms: Terms,
    triples: Ints,
    scores: Floats,
    confidences: Floats | None,
    outside: Bools,
    rules: list[tuple[Rule, ...]] | None,
) -> list[Prediction]:
    iri = cache(URIRef)
    stated = [None] * len(triples) if confidences is None else confidences.tolist()
    rows = zip(triples.tolist(), scores.tolist(), stated, outside.tolist(), rules or [()] * len(triples), strict=True)
    return [
        Prediction(
            iri(terms.entities[s]), iri(terms.predicates[p]), iri(terms.entities[o]), score, confidence, g, h, cited
        )
        for (s, p, o), score, confidence, (g, h), cited in rows
    ]
