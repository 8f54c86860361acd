"""A trained model, asked in RDF terms."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from rdflib import URIRef

from kgc_store.arrays import Floats, Ints, distinct_rows
from kgc_store.errors import InputError
from kgc_store.graph import Entailment, Graph, Knowledge, close_types, describe_constraint
from kgc_store.learn import archive
from kgc_store.learn.effort import Effort, working
from kgc_store.learn.embeddings import Embeddings, as_triples, forward
from kgc_store.learn.network import Network
from kgc_store.learn.paths import PathRules
from kgc_store.learn.penalties import Penalties
from kgc_store.learn.recipe import Fitted, Recipe
from kgc_store.learn.slots import SlotModel
from kgc_store.model.naming import Triple, cited_rules, id_of, named
from kgc_store.model.results import Explanation, Prediction
from kgc_store.model.selecting import Adjust, select
from kgc_store.predict.candidates import shortlist
from kgc_store.predict.completion import Completion, Reranking, Scored
from kgc_store.predict.confidence import Calibration
from kgc_store.predict.evidence import Evidence
from kgc_store.predict.judge import Judge
from kgc_store.predict.missing_types import TypeModel, learn_types
from kgc_store.predict.plain import f_s
from kgc_store.predict.ranker import Ranker
from kgc_store.predict.rivals import Rivals
from kgc_store.predict.survey import admissible, with_attributes
from kgc_store.predict.weighing import among
from kgc_store.progress import Progress, silent
from kgc_store.settings import Learning, Selection

_SAVED = (
    Completion,
    Fitted,
    Recipe,
    Embeddings,
    Reranking,
    PathRules,
    SlotModel,
    Network,
    Judge,
    Ranker,
    Calibration,
    Scored,
    Rivals,
    TypeModel,
)
_EVERYTHING = Selection()


class Model:
    """Embeddings and λ; by default also rules, a ranker and its confidence. Terms are rdflib terms or IRI strings."""

    def __init__(
        self, knowledge: Knowledge, learning: Learning, completion: Completion, types: TypeModel | None = None
    ) -> None:
        self.knowledge, self.learning, self.completion = knowledge, learning, completion
        self.types = types
        """Learned when types are first asked for."""
        self._typed: tuple[Ints, Floats, Floats] | None = None

    def save(self, path: str | Path) -> None:
        """One file, replaced atomically. It holds the facts too, which rules and slots are read from."""
        content = {"knowledge": self.knowledge.to_arrays(), "learning": asdict(replace(self.learning, cluster=None))}
        archive.write(Path(path), content | {"completion": self.completion, "types": self.types})

    @classmethod
    def load(cls, path: str | Path) -> "Model":
        content = archive.read(Path(path), _SAVED)
        expert = content["learning"]["weights_file"]
        learning = Learning(**content["learning"] | {"weights_file": expert and Path(expert)})
        return cls(Knowledge.from_arrays(content["knowledge"]), learning, content["completion"], content.get("types"))

    @property
    def summary(self) -> dict[str, Any]:
        """What was trained and how well it did, as JSON holds it."""
        completion, fitted, reranking = self.completion, self.completion.fitted, self.completion.reranking
        summary: dict[str, Any] = {
            name: getattr(fitted.recipe, name) for name in ("model", "dim", "distance", "epochs", "n3")
        }
        summary |= {
            "training": "incremental" if completion.changed else "full",
            "curve": fitted.curve,
            "quality": reranking.report["all"] if reranking else completion.mrr,
            "missing_share": reranking and round(reranking.judge.calibration.missing_share, 4),
            "missing_share_source": reranking and reranking.judge.calibration.source,
            "no_confidence": completion.no_confidence,
            "backtest": reranking and reranking.report,
        }
        return summary

    @property
    def schema_weights(self) -> dict[URIRef, tuple[float, float]]:
        """λ of each predicate's domain and range."""
        weights = self.completion.fitted.weights.tolist()
        return {URIRef(iri): (g, h) for iri, (g, h) in zip(self.knowledge.terms.predicates, weights, strict=True)}

    def complete(
        self,
        selection: Selection = _EVERYTHING,
        *,
        exclude: Iterable[Triple] = (),
        keep: Iterable[Triple] = (),
        adjust: Adjust | None = None,
        progress: Progress = silent,
    ) -> list[Prediction]:
        """The graph's missing triples, best first.

        Those in `exclude` are never proposed. Those in `keep` stay until they fall clearly below the threshold.
        `adjust` corrects the confidences, and must keep their order.
        """
        budget = self.learning.time_budget
        with working(self.learning.threads, budget and budget / 10, progress) as effort:
            return select(self, selection, exclude, keep, adjust or np.asarray, effort)

    def score(self, subject: str, predicate: str, object: str) -> float:
        """f_S."""
        return float(f_s(self.embeddings, self.penalties, self._ids(subject, predicate, object))[0])

    def predict(
        self, subject: str | None, predicate: str, object: str | None, limit: int = 10, of_class: str | None = None
    ) -> list[Prediction]:
        """The best new values for the end that is None, all of them instances of `of_class` if that is given."""
        if (subject is None) == (object is None) or limit < 1:
            raise InputError("give either a subject or an object, and a limit of at least 1")
        terms, graph = self.knowledge.terms, self.knowledge.graph
        source = self._entity(subject or object or "")
        relation, limit = 2 * self._predicate(predicate) + (subject is None), min(limit, graph.n_entities)
        answers = np.arange(graph.n_entities)
        if of_class is not None:
            answers = self.penalties.typing.classes[:, [id_of(of_class, terms.class_ids, "class")]].nonzero()[0]
        if self.completion.reranking and of_class is None:
            queries = shortlist(self.evidence, np.array([[source, relation]]), limit + 8, Effort())
        else:
            scores = self._against_all(relation)(np.array([source]))[0, answers] - self.penalties.of_answers(
                relation, answers
            )
            known = np.count_nonzero(graph.facts[:, 2 * (relation & 1)] == source)
            answers = answers[np.argsort(-scores, kind="stable")[: 2 * limit + 16 + known]]
            queries = np.column_stack([np.full((len(answers), 2), (source, relation)), answers])
        triples = distinct_rows(as_triples(queries))
        triples = triples[admissible(self._entailment, triples)]
        confidences, rules = self._weigh(triples)
        best = np.argsort(-(f_s(self.embeddings, self.penalties, triples) if confidences is None else confidences))[
            :limit
        ]
        if confidences is None or rules is None:
            return self.predictions_of(triples[best])
        return self.predictions_of(triples[best], confidences[best], rules[best])

    def explain(self, subject: str, predicate: str, object: str) -> Explanation:
        """Everything that goes into one triple's score and confidence."""
        triples, graph = self._ids(subject, predicate, object), self.knowledge.graph
        status: Literal["asserted", "entailed", "ruled out", "new"] = "new"
        if self._entailment.holds(triples)[0]:
            status = "asserted" if among(triples, graph.facts)[0] else "entailed"
        elif not admissible(self._entailment, triples)[0]:
            status = "ruled out"
        [prediction] = self.predictions_of(triples, *self._weigh(triples))
        if status != "new":
            prediction = replace(prediction, confidence=None)
        p = int(triples[0, 1])
        g, h = (self.penalties.weights[p] * (prediction.outside_domain, prediction.outside_range)).tolist()
        axioms = (describe_constraint(self.knowledge, p, side) for side in (0, 1))
        return Explanation(prediction, status, prediction.score + g + h, g, h, *axioms)

    def vector(self, entity: str) -> Floats:
        """An entity's embedding. That of ComplEx holds the real parts, then the imaginary ones."""
        return self.embeddings.table.take(self._entity(entity), axis=0).take(self.embeddings.columns)

    def similarity(self, a: str, b: str) -> float:
        """The cosine of two entities' embeddings."""
        x, y = (self.embeddings.table[self._entity(entity)] for entity in (a, b))
        return float(x @ y / (np.sqrt((x @ x) * (y @ y)) + 1e-20))

    # In ids, for the code that builds on a model.

    @property
    def embeddings(self) -> Embeddings:
        return self.completion.fitted.embeddings

    @cached_property
    def penalties(self) -> Penalties:
        return Penalties(close_types(self._graph), self.completion.fitted.weights)

    @cached_property
    def evidence(self) -> Evidence:
        with working(self.learning.threads) as effort:
            return self.completion.evidence(self._graph, effort)

    def predictions_of(
        self, triples: Ints, confidences: Floats | None = None, rules: Ints | None = None
    ) -> list[Prediction]:
        terms, cited = self.knowledge.terms, None
        if rules is not None and self.completion.reranking:
            cited = cited_rules(terms, self.completion.reranking.rules, with_attributes(self._graph), triples, rules)
        scores = f_s(self.embeddings, self.penalties, triples)
        return named(terms, triples, scores, confidences, self.penalties.typing.violations(triples), cited)

    def type_candidates(self, effort: Effort) -> tuple[Ints, Floats, Floats]:
        """(entity, class) pairs with their scores and confidences."""
        if self._typed is None:
            self.types = self.types or learn_types(self._graph, self.learning.missing_share, self.learning.seed, effort)
            none = np.empty((0, 2), np.int32), np.empty(0), np.empty(0)
            self._typed = self.types.candidates(self._graph, effort) if self.types else none
        return self._typed

    @property
    def _graph(self) -> Graph:
        """The one that training used, whose closure and index are kept with it."""
        return self.knowledge.worded if self.completion.reranking else self.knowledge.graph

    @cached_property
    def _entailment(self) -> Entailment:
        return Entailment(self._graph)

    @cached_property
    def _against_all(self) -> Any:
        return self.embeddings.against()

    def _entity(self, term: str) -> int:
        return id_of(term, self.knowledge.terms.entity_ids, "entity")

    def _predicate(self, term: str) -> int:
        terms = self.knowledge.terms
        if str(term) == terms.type_predicate:
            raise InputError(f"types are not scored one by one; `kgc sync --predicate {term}` or complete() lists them")
        return id_of(term, terms.predicate_ids, "predicate")

    def _ids(self, subject: str, predicate: str, object: str) -> Ints:
        p = self._predicate(predicate)
        return np.array([[self._entity(subject), p, self._entity(object)]], np.int32)

    def _weigh(self, triples: Ints) -> tuple[Floats | None, Ints | None]:
        if not self.completion.reranking:
            return None, None
        judge, rivals = self.completion.reranking.judge, self.completion.reranking.rivals
        _, rows, rules = self.evidence.describe(forward(triples), Effort())
        return judge.calibration.confidence(judge.scores(rows, triples, rivals, Effort())), rules
