"""Which slots of one graph are open, and how the embeddings would fill them."""

from dataclasses import dataclass

import numpy as np

from kgc_store.arrays import Bools, Floats, Ints
from kgc_store.graph import Graph, Typing
from kgc_store.learn.adjacency import Adjacency
from kgc_store.learn.effort import Effort, blocks
from kgc_store.learn.embeddings import Embeddings
from kgc_store.learn.penalties import Penalties
from kgc_store.learn.ranks import block_height
from kgc_store.learn.slots import Profiles, SlotModel, slot_counts
from kgc_store.predict.selection import top_columns

OPEN = np.log(0.02)  # at 5% missing, a slot below this rate lacks a value less than once in a thousand
_POOL = 16_384
_TILT = 0.5


def with_attributes(graph: Graph, typing: Typing) -> Adjacency:
    """The facts, and as two more predicates the words of names and the stated types.

    The classes follow the entities as nodes, and the words follow the classes.
    """
    parts, first_word = [graph.facts], graph.n_entities + graph.n_classes
    attributes = (graph.words.T, first_word), (typing.asserted.nonzero(), graph.n_entities)
    for predicate, ((entities, values), first) in enumerate(attributes, graph.n_predicates):
        parts.append(np.column_stack([entities, np.full(len(entities), predicate), first + values]))
    nodes = first_word + int(graph.words[:, 1].max(initial=-1)) + 1
    return Adjacency.of(np.concatenate(parts, dtype=np.int32), nodes, graph.n_predicates + 2)


@dataclass(frozen=True)
class Pool:
    """The entities whose slot for a relation is filled or open: the likely answers of the inverse relation."""

    entities: Ints
    log_rates: Floats
    counts: Ints


class Survey:
    def __init__(
        self, graph: Graph, adjacency: Adjacency, embeddings: Embeddings, penalties: Penalties, slots: SlotModel
    ) -> None:
        self.graph, self.adjacency, self.embeddings, self.penalties = graph, adjacency, embeddings, penalties
        counts = slot_counts(graph.facts, graph.n_entities, graph.n_predicates)
        self.degrees: Floats = counts.sum(axis=1)
        self._slots, self._summaries = slots, Profiles(slots, adjacency, penalties.typing.asserted).summaries(Effort())
        self.norms: Floats = np.sqrt(np.einsum("ij,ij->i", embeddings.entities, embeddings.entities)) + np.float32(1e-9)
        self.renown: Floats = np.log1p(self.degrees)
        self.looping = graph.looping()
        self._counts = counts.tocsc()
        # An entity without facts or types is only in this graph because it is in one that was held out from.
        self.present = (self.degrees > 0) | (np.diff(penalties.typing.asserted.indptr) > 0)
        marks = np.random.default_rng(0).integers(2**40, size=graph.n_classes)
        self.kinds: Ints = penalties.typing.asserted @ marks  # equal for entities of the very same classes
        self._pools: dict[int, Pool] = {}
        self._scanned: dict[int, list[tuple[Ints, Floats]]] = {}

    def having(self, relation: int) -> tuple[Ints, Ints]:
        """The entities with values for a relation, and how many each has."""
        column = slice(*self._counts.indptr[relation : relation + 2])
        return self._counts.indices[column], self._counts.data[column]

    def log_rates(self, entities: Ints, relation: int) -> Floats:
        return self._slots.log_rates(self._summaries[entities], relation, self.adjacency.counts(entities, relation))

    def log_odds(self, queries: Ints) -> tuple[Floats, Bools]:
        """The slot model's opinion of queries of one relation, and whether it has one."""
        return self._slots.log_odds(self._summaries[queries[:, 2]], int(queries[0, 1]), queries[:, 0])

    def pool(self, relation: int) -> Pool:
        if relation not in self._pools:
            counts = np.zeros(self.graph.n_entities, np.int32)
            np.put(counts, *self.having(relation))
            rates = self._slots.log_rates(self._summaries, relation, counts)
            entities = np.flatnonzero(((counts > 0) | (rates > OPEN - 1)) & self.present).astype(np.int32)
            self._pools[relation] = Pool(entities, rates[entities], counts[entities])
        return self._pools[relation]

    def tilt(self, answers: Ints, relation: int, log_rates: Floats, counts: Ints) -> Floats:
        """What is added to f: the schema penalty, and whether the answer lacks such a link, given how many it has."""
        tilt = _TILT * (log_rates - np.log(counts + 0.5)) - self.penalties.of_answers(relation, answers)
        return np.asarray(tilt, np.float32)

    def scan(self, relation: int, sources: Ints, count: int) -> tuple[Ints, Floats, Floats]:
        """Each source's best new answers (-1 where there are fewer), their log probabilities, and its `normalisers`."""
        pool = self.pool(relation ^ 1)
        chosen = np.sort(np.argsort(-pool.log_rates, kind="stable")[:_POOL])
        answers = pool.entities[chosen]
        tilt = self.tilt(answers, relation, pool.log_rates[chosen], pool.counts[chosen])
        column = np.full(self.graph.n_entities, -1, np.int32)
        column[answers] = np.arange(len(answers))
        score = self.embeddings.against(answers)(relation)
        best, values = np.empty((len(sources), count), np.int32), np.empty((len(sources), count), np.float32)
        normalisers = np.empty((len(sources), 3), np.float32)
        for block in blocks(len(sources), block_height(len(answers)) // 2 + 96):
            scores = score(sources[block])
            scores += tilt
            rows, known = self.adjacency.known(sources[block], relation)
            rows, known = np.append(rows, np.arange(len(scores))), column[np.append(known, sources[block])]
            scores[rows[known >= 0], known[known >= 0]] = -np.inf
            best[block], values[block] = top_columns(scores, count)
            top = np.maximum(values[block, :2], -100)
            scores -= top[:, :1]
            total = np.exp(scores, out=scores) @ np.ones(len(answers), np.float32)
            normalisers[block] = np.column_stack([top[:, 0] + np.log(np.maximum(total, 1)), top])
        return np.append(answers, -1)[best], values - normalisers[:, :1], normalisers

    def remember(self, relation: int, sources: Ints, normalisers: Floats) -> None:
        self._scanned.setdefault(relation, []).append((sources, normalisers))

    def normalisers(self, relation: int, sources: Ints) -> Floats:
        """For sorted distinct sources: the log-sum-exp of the scores of all new answers, the best, and the second."""
        out = np.full((len(sources), 3), np.nan, np.float32)
        for scanned, normalisers in self._scanned.get(relation, []):
            _, here, there = np.intersect1d(sources, scanned, assume_unique=True, return_indices=True)
            out[here] = normalisers[there]
        if (missing := np.isnan(out[:, 0])).any():
            out[missing] = self.scan(relation, sources[missing], 2)[2]
        return out
