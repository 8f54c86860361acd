"""The paper's method alone: the new triples with the highest f_S."""

import numpy as np

from kgc_store.arrays import Floats, Ints, blocks, distinct
from kgc_store.graph import Entailment, Graph
from kgc_store.learn.adjacency import Adjacency
from kgc_store.learn.effort import Effort
from kgc_store.learn.embeddings import Embeddings, both_ways
from kgc_store.learn.nearest import nearest
from kgc_store.learn.penalties import Penalties, outside
from kgc_store.predict.survey import admissible

_PER_SUBJECT = 8
_OTHERS, _BEST_KNOWN = 5000, 100_000


def f_s(embeddings: Embeddings, penalties: Penalties, triples: Ints) -> Floats:
    """Eq. 3. Where a model scores a triple's two directions apart, f is their mean."""
    return np.asarray(embeddings.score(both_ways(triples)).reshape(2, -1).mean(axis=0) - penalties.of(triples))


def best_by_score(
    graph: Graph, embeddings: Embeddings, penalties: Penalties, predicates: Ints, count: int, effort: Effort
) -> tuple[Ints, Floats]:
    """Up to `count` admissible triples and their f_S, unordered, from a few for each subject and predicate.

    An end is an entity that has been that end of the predicate, or else one of the best-known in its domain or range.
    """
    adjacency, entailment = Adjacency.of(graph.facts, graph.n_entities, graph.n_predicates), Entailment(graph)
    degrees = adjacency.degrees
    by_degree = np.argsort(-degrees, kind="stable")[: min(np.count_nonzero(degrees), _BEST_KNOWN)]

    typing, slots = penalties.typing, np.argsort(adjacency.slot_relation, kind="stable")
    starts = np.searchsorted(adjacency.slot_relation[slots], np.arange(adjacency.n_relations + 1))

    def ends(relation: int) -> Ints:
        seen = adjacency.slot_key[slots[starts[relation] : starts[relation + 1]]] // adjacency.n_relations
        others = by_degree[outside(typing, relation ^ 1, by_degree) == 0][:_OTHERS]
        entities = distinct(np.append(seen, others)).astype(np.int32)
        return entities[~graph.anonymous[entities]]

    def best_of(triples: Ints, scores: Floats) -> tuple[Ints, Floats]:
        best = np.argsort(-scores, kind="stable")[:count]
        return triples[best], scores[best]

    def propose(predicate: int) -> tuple[Ints, Floats]:
        relation, found = 2 * predicate, [np.empty((0, 3), np.int32)]
        subjects, objects = ends(relation), ends(relation + 1)
        bias = -penalties.of_answers(relation, objects)
        for block in blocks(len(subjects), max(len(objects), 4096)):
            if block.start and effort.seconds_left <= 0:
                break
            best = nearest(embeddings, adjacency, relation, subjects[block], objects, bias, _PER_SUBJECT)[0]
            rows, columns = np.nonzero(best >= 0)
            found.append(np.column_stack([subjects[block][rows], np.full(len(rows), predicate), best[rows, columns]]))
        new = np.concatenate(found, dtype=np.int32)
        new = new[admissible(entailment, new)]
        return best_of(new, f_s(embeddings, penalties, new))

    kept = np.empty((0, 3), np.int32), np.empty(0, np.float32)
    for part in blocks(len(predicates), 16 * effort.threads):
        parts = [kept, *effort.map(propose, predicates[part].tolist())]
        kept = best_of(*map(np.concatenate, zip(*parts, strict=True)))
        effort.progress("candidates", part.stop, len(predicates))
    return kept
