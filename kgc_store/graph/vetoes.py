"""Predictions that would contradict the store, or each other, under its OWL axioms.

Entities count as different unless `owl:sameAs` says otherwise. A contradiction that the store already holds
vetoes nothing: only what a prediction adds is checked.
"""

from itertools import groupby
from operator import itemgetter

import numpy as np

from kgc_store.arrays import Bools, Ints, Sparse, contains, distinct, flagged, related, relates, relation
from kgc_store.graph.entailment import Entailment, implied, implied_among, only, oriented
from kgc_store.graph.indexed import Graph
from kgc_store.graph.types import Typing

Claims = tuple[Ints, Ints, Ints]
"""(index of the prediction, slot, value). Two predictions clash if they give one slot different values."""


def vetoed(graph: Graph, typing: Typing, triples: Ints, entailment: Entailment | None = None) -> Bools:
    """Which triples contradict the store. Pass the graph's `Entailment` to share its work between calls."""
    schema, entailment = graph.schema, entailment or Entailment(graph)
    veto = _disjoint(graph, typing, len(triples), *_types_of_ends(graph, typing, triples))

    index, s, _, o = implied(graph, triples, only(schema.implies, np.repeat(schema.irreflexive, 2)))
    veto[index[s == o]] = True

    index, s, roles, o = implied(graph, triples, only(schema.implies, np.repeat(schema.asymmetric, 2)))
    if len(index):
        own = index * 2 * schema.n_properties + roles  # a symmetric sub-property implies its own reverse
        veto[index[entailment.holds(oriented(o, roles, s)) | contains(np.sort(own), own ^ 1)]] = True

    index, s, roles, o = implied_among(graph, triples, schema.functional)
    if len(index):
        veto[index[entailment.filled(s, roles) & ~entailment.holds(oriented(s, roles, o))]] = True
    return veto


def consistent(graph: Graph, typing: Typing, triples: Ints) -> Bools:
    """Of triples ordered best first, False for those that clash with an earlier one that was kept."""
    schema = graph.schema
    index, s, roles, o = implied_among(graph, triples, schema.functional)
    functional = index, _slots(graph, s, roles), o

    index, s, roles, o = implied(graph, triples, only(schema.implies, np.repeat(schema.asymmetric, 2)))
    s, p, o = oriented(s, roles, o).T
    asymmetric = index, _slots(graph, np.minimum(s, o), p) * graph.n_entities + np.maximum(s, o), s

    disjoint = _class_claims(graph, *_types_of_ends(graph, typing, triples))
    return _first_come(len(triples), functional, asymmetric, disjoint)


def vetoed_types(graph: Graph, typing: Typing, pairs: Ints) -> Bools:
    """Which (entity, class) would put an entity into disjoint classes."""
    return _disjoint(graph, typing, len(pairs), *_new_types(graph, typing, pairs, graph.schema.superclasses))


def consistent_types(graph: Graph, typing: Typing, pairs: Ints) -> Bools:
    """Of (entity, class) ordered best first, False for those disjoint with an earlier one that was kept."""
    return consistent_classes(graph, typing, graph.facts[:0], pairs, np.arange(len(pairs)))


def consistent_classes(graph: Graph, typing: Typing, triples: Ints, pairs: Ints, places: Ints) -> Bools:
    """Of triples followed by (entity, class), False for those that add a class disjoint with what a better one adds.

    `places` is a permutation that gives each one's place, 0 for the best.
    """
    of_links = _types_of_ends(graph, typing, triples)
    index, *of_types = _new_types(graph, typing, pairs, graph.schema.superclasses)
    index, entities, classes = map(np.append, of_links, (index + len(triples), *of_types))
    return _first_come(len(places), _class_claims(graph, places[index], entities, classes))[places]


def _slots(graph: Graph, entities: Ints, roles: Ints) -> Ints:
    return roles.astype(np.int64) * graph.n_entities + entities


def _new_types(graph: Graph, typing: Typing, pairs: Ints, entails: Sparse) -> tuple[Ints, Ints, Ints]:
    """(index, entity, class) that (entity, row of `entails`) would add, for classes that are disjoint with any."""
    index, classes = related(only(entails, np.diff(graph.schema.disjoint.indptr) > 0), pairs[:, 1])
    entities = graph.same[pairs[index, 0]]
    new = ~relates(typing.classes, entities, classes)
    return index[new], entities[new], classes[new]


def _types_of_ends(graph: Graph, typing: Typing, triples: Ints) -> tuple[Ints, Ints, Ints]:
    """(index, entity, class) that the domains and ranges of the triples would add."""
    ends = np.column_stack([triples[:, ::2].ravel(), (2 * triples[:, 1:2] + np.arange(2)).ravel()])
    index, entities, classes = _new_types(graph, typing, ends, graph.schema.domains)
    return index // 2, entities, classes


def _disjoint(graph: Graph, typing: Typing, n: int, index: Ints, entities: Ints, classes: Ints) -> Bools:
    """Which of n predictions add a class that is disjoint with one the entity has, or gains from the same one."""
    subjects, subject = np.unique(index * graph.n_entities + entities, return_inverse=True)
    index, entities = np.divmod(subjects, graph.n_entities)
    new = relation(subject, classes, (len(subjects), graph.n_classes))
    clashes = (new @ graph.schema.disjoint).multiply(typing.classes[entities] + new)
    return flagged(n, index[clashes.nonzero()[0]])


def _class_claims(graph: Graph, index: Ints, entities: Ints, classes: Ints) -> Claims:
    """A pair of disjoint classes is a slot of each entity, which takes one of the two."""
    which, others = related(graph.schema.disjoint, classes)
    classes = classes[which]
    pairs = np.minimum(classes, others).astype(np.int64) * graph.n_classes + np.maximum(classes, others)
    return index[which], _slots(graph, entities[which], pairs), classes


def _first_come(n: int, *kinds: Claims) -> Bools:
    """Keep each prediction whose claims agree with those of all that were kept before it."""
    contested = []
    for kind, (index, slots, values) in enumerate(kinds):
        order = np.lexsort((values, slots))
        differs = (np.diff(slots[order]) == 0) & (np.diff(values[order]) != 0)
        rows = contains(distinct(slots[order][1:][differs]), slots)
        contested += np.column_stack([index, np.full(len(index), kind), slots, values])[rows].tolist()
    kept = np.ones(n, np.bool_)
    granted: dict[tuple[int, int], int] = {}
    for prediction, rows_of_one in groupby(sorted(contested), itemgetter(0)):
        claims = [((kind, slot), value) for _, kind, slot, value in rows_of_one]
        kept[prediction] = all(granted.get(slot, value) == value for slot, value in claims)
        if kept[prediction]:
            granted.update(claims)
    return kept
