"""Questions to a job's model, in the words that people use for things."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import ThreadpoolController

from kgc_store.errors import InputError
from kgc_store.graph import Entailment
from kgc_store.job.models import as_job, saved_model
from kgc_store.job.past import current_run
from kgc_store.predict.verdicts import Correction
from kgc_store.publish.described import CitedRule, read_predictions
from kgc_store.publish.grounds import Reason, grounds, reasons_json
from kgc_store.publish.lookup import find_term
from kgc_store.publish.names import Names
from kgc_store.publish.publication import Record, Triple
from kgc_store.publish.records import prediction_iri
from kgc_store.publish.reviews import Review, Verdicts, read_reviews
from kgc_store.publish.sheets import prediction_named
from kgc_store.review.verdicts import triples_named
from kgc_store.settings import Selection
from kgc_store.store import prefixes, read_labels

if TYPE_CHECKING:
    from kgc_store.job.definition import Job
    from kgc_store.model import Explanation, Model, Prediction, Rule
    from kgc_store.store.opening import Location

_MOST_SLOTS = 24
_LEAST_FOR_A_TYPE = 0.02


@dataclass(frozen=True)
class Account:
    """All that speaks for and against one triple."""

    triple: Triple
    explanation: "Explanation | None"
    """None for a type, which the embeddings do not score."""
    confidence: float | None
    reasons: list[Reason]
    record: Record | None
    """Its published prediction."""
    review: Review | None
    names: Names

    def to_json(self) -> dict[str, Any]:
        found: dict[str, Any] = dict(zip(("subject", "predicate", "object"), self.triple, strict=True))
        found |= {"prediction": prediction_iri(self.triple), "published": bool(self.record)}
        found |= {"confidence": self.confidence, "review": self.review and self.review.to_json()}
        if explanation := self.explanation:
            found |= {"status": explanation.status, "f": explanation.f, "f_s": explanation.prediction.score}
            for side in ("domain", "range"):
                found[side] = {
                    "outside": getattr(explanation.prediction, f"outside_{side}"),
                    "penalty": getattr(explanation, f"{side}_penalty"),
                    "axioms": [axiom._asdict() for axiom in getattr(explanation, f"{side}_axioms")],
                }
        return found | {"rules": reasons_json(self.reasons)}


def prediction_json(prediction: "Prediction") -> dict[str, Any]:
    s, p, o = map(str, prediction.triple)
    numbers = {"confidence": prediction.confidence, "score": prediction.score}
    return {"prediction": prediction_iri((s, p, o)), "subject": s, "predicate": p, "object": o, **numbers}


def _cited(rule: "Rule", names: Names) -> CitedRule:
    steps = tuple((str(step), backward) for step, backward in rule.steps)
    constant = rule.body_constant and str(rule.body_constant)
    return CitedRule(rule.text(names.label), steps, rule.support, rule.confidence, rule.anchor, constant)


class Advisor:
    """A job's saved model, asked by IRI, prefixed name or label.

    Unlike the model alone, it heeds the verdicts that the store held when the first question was asked: judged triples
    and their mirrors are not proposed, and confidences are corrected as the published ones are.
    """

    def __init__(self, job: "Job | Location", model: "Model | None" = None) -> None:
        self.job = as_job(job)
        with self.job.open_source() as store:
            self._names = Names(prefixes(store))
        self.model = model or saved_model(self.job)
        # For products this small, BLAS's own threads cost more than they save.
        self._one_thread = partial(ThreadpoolController().limit, limits=1, user_api="blas")

    def predict(
        self,
        subject: str | None = None,
        predicate: str | None = None,
        object: str | None = None,
        *,
        of_class: str | None = None,
        limit: int = 10,
    ) -> list["Prediction"]:
        """The best new values of (subject, predicate, ?) or (?, predicate, object).

        Without a predicate: the best new links of that entity, at either end. `of_class` narrows the other end.
        """
        if subject is None and object is None:
            raise InputError("name a subject or an object; `kgc query STORE predicate` lists a predicate's predictions")
        if subject is not None and object is not None:
            raise InputError("name a subject or an object, but not both; `kgc explain` weighs a whole triple")
        if limit < 1:
            raise InputError("the limit must be at least 1")
        terms = self.model.knowledge.terms
        p = predicate and self._find_predicate(predicate)
        of_class = of_class and self._find(of_class, terms.class_ids, "class")
        if p == terms.type_predicate:
            entity = self._find(subject, terms.entity_ids, "entity") if subject else None
            found = self._types(entity, object and self._find(object, terms.class_ids, "class"))
        else:
            entity = self._find(subject or object or "", terms.entity_ids, "entity")
            found = [] if p or of_class else self._types(entity, None)
            name = self._name_of(entity)
            spare = sum(name in (self._name_of(s), self._name_of(o)) for s, _, o in self._judged)
            for link, backward in [(p, subject is None)] if p else self._open_slots(terms.entity_ids[entity]):
                s, o = (None, entity) if backward else (entity, None)
                with self._one_thread():
                    found += self.model.predict(s, link, o, limit + spare, of_class)
        found.sort(key=lambda each: -(each.score if each.confidence is None else each.confidence))
        best: dict[Hashable, Prediction] = {}
        for each, meaning in zip(found, self._meanings([each.triple for each in found]), strict=True):
            if meaning not in self._judged_meanings:
                best.setdefault(meaning, each)
        return [replace(each, confidence=self._corrected(each.confidence)) for each in list(best.values())[:limit]]

    def explain(self, subject: str, predicate: str | None = None, object: str | None = None) -> Account:
        """The account of any triple, or of a prediction whose IRI is given alone."""
        triple = self.triple(subject, predicate, object) if predicate and object else self._triple_of(subject)
        prediction = prediction_iri(triple)
        with self.job.open_output() as store:
            record = read_predictions(store, self.job.output.output_graph, [prediction]).get(prediction)
            review = read_reviews(store, [prediction]).get(prediction)
        explanation, rules, confidence = None, [], None
        if triple[1] == self.model.knowledge.terms.type_predicate:
            confidence = next((each.confidence for each in self._types(triple[0], triple[2])), None)
        else:
            with self._one_thread():
                explanation = self.model.explain(*triple)
            rules, confidence = list(explanation.prediction.rules), explanation.prediction.confidence
        with self.job.open_source() as store:
            found = [grounds(store, _cited(rule, self._names), triple) for rule in rules]
            terms = {term for paths in found for path in paths for fact in path for term in fact}
            terms.update(triple, (str(step) for rule in rules for step, _ in rule.steps))
            names = replace(self._names, labels=read_labels(store, terms))
        reasons = [(_cited(rule, names), paths) for rule, paths in zip(rules, found, strict=True)]
        confidence = record.confidence if record else self._corrected(confidence)
        return Account(triple, explanation, confidence, reasons, record, review, names)

    def triple(self, subject: str, predicate: str, object: str) -> Triple:
        """The IRIs of a triple whose terms the model knows."""
        terms, p = self.model.knowledge.terms, self._find_predicate(predicate)
        objects = (terms.class_ids, "class") if p == terms.type_predicate else (terms.entity_ids, "entity")
        return self._find(subject, terms.entity_ids, "entity"), p, self._find(object, *objects)

    def _triple_of(self, text: str) -> Triple:
        if not prediction_named(text):
            raise InputError("name a subject, a predicate and an object, or the IRI of a prediction alone")
        with self.job.open_output() as store:
            return triples_named(store, [text])[0]

    def _find(self, text: str, known: Collection[str], what: str) -> str:
        if (iri := self._names.expand(str(text))) in known:
            return iri
        with self.job.open_source() as store:
            return find_term(store, self._names, text, known, what)

    def _find_predicate(self, text: str) -> str:
        terms = self.model.knowledge.terms
        return self._find(text, {*terms.predicates, terms.type_predicate}, "predicate")

    def _open_slots(self, entity: int) -> list[tuple[str, bool]]:
        """The predicates, each with a direction, for which the entity most likely lacks a value."""
        knowledge = self.model.knowledge
        if self.model.completion.reranking:
            chosen = self.model.evidence.survey.open_relations(entity)
        else:
            facts = knowledge.graph.facts
            chosen = np.unique(np.append(2 * facts[facts[:, 0] == entity, 1], 2 * facts[facts[:, 2] == entity, 1] + 1))
        return [(knowledge.terms.predicates[r >> 1], bool(r & 1)) for r in chosen[:_MOST_SLOTS].tolist()]

    def _types(self, entity: str | None, of_class: str | None) -> list["Prediction"]:
        return [
            each
            for each in self._missing_types
            if entity in (None, str(each.subject)) and of_class in (None, str(each.object))
        ]

    @cached_property
    def _missing_types(self) -> list["Prediction"]:
        if not self.model.completion.reranking or not len(self.model.knowledge.graph.types):
            return []
        predicates = (self.model.knowledge.terms.type_predicate,)
        return self.model.complete(Selection(predicates=predicates, min_confidence=_LEAST_FOR_A_TYPE))

    @cached_property
    def _judged(self) -> frozenset[Triple]:
        with self.job.open_both() as (source, output):
            return Verdicts.read(output, source).judged

    @cached_property
    def _judged_meanings(self) -> set[Hashable]:
        return set(self._meanings(list(self._judged)))

    def _meanings(self, triples: Sequence[Triple]) -> list[Hashable]:
        """Equal for triples that entail each other, as a link and its mirror do. A verdict on one covers them all."""
        terms = self.model.knowledge.terms
        entities, predicates = terms.entity_ids, terms.predicate_ids
        plain = [(str(s), str(p), str(o)) for s, p, o in triples]
        links = [(s, p, o) for s, p, o in plain if s in entities and p in predicates and o in entities]
        ids = np.array([(entities[s], predicates[p], entities[o]) for s, p, o in links], np.int32).reshape(-1, 3)
        keys = dict(zip(links, Entailment(self.model.knowledge.graph).canonical(ids).tolist(), strict=True))
        return [keys.get((s, p, o), (self._name_of(s), p, o)) for s, p, o in plain]

    def _name_of(self, entity: str) -> str:
        """The one name that stands for all those that `owl:sameAs` joins."""
        terms = self.model.knowledge.terms
        at = terms.entity_ids.get(entity)
        return entity if at is None else terms.entities[self.model.knowledge.graph.same[at]]

    @cached_property
    def _correction(self) -> Correction | None:
        run = current_run(self.job)
        if not run or "correction_slope" not in run.learned:
            return None
        return Correction(run.learned["correction_slope"], run.learned["correction_shift"])

    def _corrected(self, confidence: float | None) -> float | None:
        if confidence is None or self._correction is None:
            return confidence
        return float(self._correction(np.array(confidence)))
