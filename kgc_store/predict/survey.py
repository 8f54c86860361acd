"""Which slots of one graph are open, and how the embeddings would fill them."""

from dataclasses import dataclass

import numpy as np

from kgc_store.arrays import Bools, Floats, Ints, Sparse, blocks
from kgc_store.graph import Entailment, Graph, close_types, once_per_graph, vetoed
from kgc_store.learn.adjacency import Adjacency
from kgc_store.learn.effort import Effort
from kgc_store.learn.nearest import Best, Scan, merged, nearest
from kgc_store.learn.penalties import Penalties
from kgc_store.learn.recipe import Fitted
from kgc_store.learn.selection import top_columns
from kgc_store.learn.slots import Profiles, SlotModel, slot_counts

OPEN = -3.9  # at 5% missing, a slot below this log rate lacks a value less than once in a thousand
LEAST_RATE = OPEN - 1
_EMPTY_SLOTS = 48  # of one entity
_RELATIONS = 1024
_HEAD = (1024, 16_384)
_SCANNED = 2.5e9  # facts × the answers that each slot is compared with one by one
_TILT = 0.5
_FROM_THE_REST = 8


@once_per_graph
def with_attributes(graph: Graph) -> Adjacency:
    """The facts, and as two more predicates the words of names and the stated types.

    The classes follow the entities as nodes, and the words follow the classes.
    """
    parts, first_word = [graph.facts], graph.n_entities + graph.n_classes
    attributes = (graph.words.T, first_word), (close_types(graph).asserted.nonzero(), graph.n_entities)
    for predicate, ((entities, values), first) in enumerate(attributes, graph.n_predicates):
        parts.append(np.column_stack([entities, np.full(len(entities), predicate, np.int32), first + values]))
    nodes = first_word + int(graph.words[:, 1].max(initial=-1)) + 1
    return Adjacency.of(np.concatenate(parts, dtype=np.int32), nodes, graph.n_predicates + 2)


def admissible(entailment: Entailment, triples: Ints) -> Bools:
    """Which triples may be predictions: new, not entailed, against no axiom, and about no blank node."""
    graph = entailment.graph
    fine: Bools = ~graph.anonymous[triples[:, ::2]].any(axis=1) & ~entailment.holds(triples)
    fine &= (graph.same[triples[:, 0]] != graph.same[triples[:, 2]]) | graph.looping[triples[:, 1]]
    fine[fine] = ~vetoed(graph, close_types(graph), triples[fine], entailment)
    return fine


@dataclass(frozen=True)
class Pool:
    """The sorted entities whose slot for a relation is filled or open: the likely answers of the inverse relation."""

    entities: Ints
    log_rates: Floats
    counts: Ints

    def __getitem__(self, chosen: Ints | Bools | slice) -> "Pool":
        return Pool(self.entities[chosen], self.log_rates[chosen], self.counts[chosen])


class Survey:
    """Nothing here changes once it is made, so any thread or worker gives the same answers."""

    def __init__(self, graph: Graph, fitted: Fitted, slots: SlotModel, effort: Effort) -> None:
        typing, vectors = close_types(graph), fitted.embeddings.entities
        self.graph, self.adjacency, self.entailment = graph, with_attributes(graph), Entailment(graph)
        self.embeddings, self.penalties = fitted.embeddings, Penalties(typing, fitted.weights)
        self._slots, self._summaries = slots, Profiles(slots, self.adjacency, typing.asserted).summaries(effort)
        counts = slot_counts(graph.facts, graph.n_entities, graph.n_predicates)
        self.norms: Floats = np.sqrt(np.einsum("ij,ij->i", vectors, vectors)) + np.float32(1e-9)
        self.renown: Floats = np.log1p(counts.sum(axis=1))
        marks = np.random.default_rng(0).integers(2**40, size=graph.n_classes)
        self.kinds: Ints = typing.asserted @ marks  # equal for entities of the very same classes
        # An entity without facts or types is only in this graph because it is in one that was held out from.
        present = np.flatnonzero((self.renown > 0) | (np.diff(typing.asserted.indptr) > 0)).astype(np.int32)
        present = present[np.argsort(self.kinds[present], kind="stable")]
        groups = [present[block] for block in blocks(len(present), 4096)]
        keys, rates, sizes = map(
            np.concatenate, zip(*effort.map(lambda e: self._open(e, counts[e]), groups), strict=True)
        )
        order = np.argsort(keys)
        keys = keys[order]
        self._starts = np.searchsorted(keys, np.arange(2 * graph.n_predicates + 1) * graph.n_entities)
        self._pools = Pool((keys % graph.n_entities).astype(np.int32), rates[order], sizes[order])
        self._head_size = int(np.clip(_SCANNED // len(graph.facts), *_HEAD))

    def _open(self, entities: Ints, counts: Sparse) -> tuple[Ints, Floats, Ints]:
        """The filled and the open slots of some similar entities: their keys by relation, log rates and counts."""
        uses = np.bincount(counts.indices, minlength=counts.shape[1])
        # Of very many relations, only those that one of these entities has are looked at.
        relations = np.sort(np.argsort(-uses, kind="stable")[: max(_RELATIONS, np.count_nonzero(uses))])
        rates = self._slots.empty_log_rates(self._summaries[entities], relations)
        rows = np.repeat(np.arange(len(entities)), np.diff(counts.indptr))
        filled = rows, np.searchsorted(relations, counts.indices)
        of_filled = rates[filled] + self._slots.gain(counts.indices, counts.data)
        rates[filled] = -np.inf
        best, of_empty = top_columns(rates, _EMPTY_SLOTS, LEAST_RATE)
        empty = np.nonzero(best >= 0)
        keys = np.append(counts.indices, relations[best[empty]]).astype(np.int64) * self.graph.n_entities
        sizes = np.concatenate([counts.data, np.zeros(len(empty[0]))]).astype(np.int32)
        return keys + entities[np.append(rows, empty[0])], np.append(of_filled, of_empty[empty]), sizes

    def pool(self, relation: int) -> Pool:
        return self._pools[self._starts[relation] : self._starts[relation + 1]]

    def having(self, relation: int) -> Pool:
        """The entities with values for a relation."""
        pool = self.pool(relation)
        return pool[pool.counts > 0]

    def rate_of_rank(self, rank: int) -> float:
        """The log rate that so many slots exceed."""
        rates = self._pools.log_rates
        return float(np.partition(rates, -rank)[-rank]) if len(rates) > rank else -np.inf

    def log_rates(self, entities: Ints, relation: int, counts: Ints) -> Floats:
        empty = self._slots.empty_log_rates(self._summaries[entities], np.array([relation]))[:, 0]
        return empty + self._slots.gain(relation, counts)

    def open_relations(self, entity: int) -> Ints:
        """Those for which the entity may lack a value, likeliest first; at least one."""
        relations = np.arange(2 * self.graph.n_predicates)
        rates = self._slots.empty_log_rates(self._summaries[[entity]], relations)[0]
        rates += self._slots.gain(relations, self.adjacency.counts(np.full(len(relations), entity), relations))
        return np.argsort(-rates)[: max(np.count_nonzero(rates > OPEN), 1)]

    def log_odds(self, queries: Ints) -> tuple[Floats, Bools]:
        """The slot model's opinion of queries of one relation, and whether it has one."""
        return self._slots.log_odds(self._summaries, queries)

    def tilt(self, answers: Pool, relation: int) -> Floats:
        """What is added to f: the schema penalty, and whether the answer lacks such a link, given how many it has."""
        lack = _TILT * (answers.log_rates - np.log(answers.counts + 0.5))
        return np.asarray(lack - self.penalties.of_answers(relation, answers.entities), np.float32)

    def _split(self, relation: int) -> tuple[Scan, Pool]:
        """A scan of the answers that most often lack a link, and the other likely ones."""
        pool = self.pool(relation ^ 1)
        order = np.argsort(-pool.log_rates, kind="stable")[: max(_HEAD[1], 2 * np.count_nonzero(pool.counts))]
        head, rest = (pool[np.sort(part)] for part in np.split(order, [self._head_size]))
        return Scan(self.embeddings, self.adjacency, relation, head.entities, self.tilt(head, relation)), rest

    def best_answers(self, relation: int, sources: Ints, count: int, depth: int = _FROM_THE_REST) -> Best:
        """Each source's best new answers and their log probabilities. At most `depth` are of little-known entities."""
        (head, rest), totals = self._split(relation), np.empty(len(sources), np.float32)
        best = head.best(sources, count, totals)
        if len(rest.entities):
            tilt = self.tilt(rest, relation)
            more = nearest(self.embeddings, self.adjacency, relation, sources, rest.entities, tilt, depth)
            best, totals = merged(best, more), np.logaddexp(totals, np.logaddexp.reduce(more[1], axis=1))
        return best[0], best[1] - totals[:, None]

    def normalisers(self, relation: int, sources: Ints) -> Floats:
        """What a score is set against: the log-sum-exp of the likeliest answers', the best, and the second."""
        totals = np.empty(len(sources), np.float32)
        values = self._split(relation)[0].best(sources, 2, totals)[1]
        return np.column_stack([totals, np.maximum(values, -100)])
