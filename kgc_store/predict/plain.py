"""The paper's method alone: the new triples with the highest f_S."""

import numpy as np

from kgc_store.arrays import Floats, Ints, flagged
from kgc_store.graph import Entailment, Graph
from kgc_store.learn.adjacency import Adjacency
from kgc_store.learn.effort import Effort, blocks
from kgc_store.learn.embeddings import Embeddings, both_ways
from kgc_store.learn.penalties import Penalties
from kgc_store.learn.ranks import block_height
from kgc_store.predict.selection import top_columns
from kgc_store.predict.weighing import admissible

_PER_SUBJECT = 8
_OTHERS = 5000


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
    by_degree = np.argsort(-degrees, kind="stable")[: np.count_nonzero(degrees)]

    def ends(predicate: int, side: int) -> Ints:
        seen = adjacency.slot_key[adjacency.slot_relation == 2 * predicate + side] // adjacency.n_relations
        members = penalties.typing.members(predicate, side)
        others = by_degree if members is None else by_degree[flagged(graph.n_entities, members)[by_degree]]
        return np.flatnonzero(flagged(graph.n_entities, seen, others[:_OTHERS]) & ~graph.anonymous)

    def best_of(triples: Ints, scores: Floats) -> tuple[Ints, Floats]:
        best = np.argsort(-scores, kind="stable")[:count]
        return triples[best], scores[best]

    def propose(predicate: int) -> tuple[Ints, Floats]:
        subjects, objects, relation = ends(predicate, 0), ends(predicate, 1), 2 * predicate
        score, penalty = embeddings.against(objects)(relation), penalties.of_answers(relation, objects)
        column = np.full(graph.n_entities, len(objects))
        column[objects] = np.arange(len(objects))
        found = [np.empty((0, 3), np.int32)]
        for block in blocks(len(subjects), block_height(len(objects))):
            if block.start and effort.seconds_left <= 0:
                break
            scores = score(subjects[block])
            scores -= penalty
            rows, known = adjacency.known(subjects[block], relation)
            listed = column[known] < len(objects)
            scores[rows[listed], column[known[listed]]] = -np.inf
            best = top_columns(scores, _PER_SUBJECT)[0]
            rows, columns = np.nonzero(best >= 0)
            triples = [subjects[block][rows], np.full(len(rows), predicate), objects[best[rows, columns]]]
            found.append(np.column_stack(triples).astype(np.int32))
        new = np.concatenate(found)
        new = new[admissible(graph, penalties.typing, entailment, new)]
        return best_of(new, f_s(embeddings, penalties, new))

    kept = np.empty((0, 3), np.int32), np.empty(0, np.float32)
    for part in blocks(len(predicates), 16 * effort.threads):
        parts = [kept, *effort.map(propose, predicates[part].tolist())]
        kept = best_of(*map(np.concatenate, zip(*parts, strict=True)))
        effort.progress("candidates", part.stop, len(predicates))
    return kept
