"""λ as an expert fixed it (Sect. 4), in the terms in which a run writes it."""

import math
from contextlib import closing
from pathlib import Path

import numpy as np
from pyoxigraph import Literal, RdfFormat, parse

from kgc_store.arrays import Floats
from kgc_store.errors import InputError
from kgc_store.graph import Terms
from kgc_store.model.naming import id_of
from kgc_store.store.files import Spool
from kgc_store.vocabulary import KGC

_SIDES = {f"{KGC}domainWeight": 0, f"{KGC}rangeWeight": 1}


def read_weights(path: Path, terms: Terms) -> Floats:
    """(predicates, 2), NaN where the file says nothing."""
    weights = np.full((len(terms.predicates), 2), np.nan, np.float32)
    with closing(Spool(graphs=False)) as spool:
        spool.add(path)
        quads = list(parse(b"".join(spool.blocks()), RdfFormat.N_QUADS))
    for quad in quads:
        if quad.predicate.value not in _SIDES:
            if quad.predicate.value.startswith(KGC) and quad.predicate.value.lower().endswith(("weight", "weights")):
                raise InputError(f"{path} uses {quad.predicate}; write kgc:domainWeight or kgc:rangeWeight")
            continue
        iri, complaint = str(quad.subject).strip("<>"), f"{path} has a weight, but no fact has the"
        at = id_of(iri, terms.predicate_ids, "predicate", complaint), _SIDES[quad.predicate.value]
        try:
            value = float(quad.object.value) if isinstance(quad.object, Literal) else math.nan
        except ValueError:
            value = math.nan
        if not 0 <= value <= 1e6:
            raise InputError(f"{path} gives {quad.subject} the weight {quad.object}; write a number from 0 to 1000000")
        if weights[at] >= 0 and weights[at] != np.float32(value):
            raise InputError(f"{path} gives {quad.subject} two values of {quad.predicate}; keep one")
        weights[at] = value
    if np.isnan(weights).all():
        raise InputError(f"{path} fixes no weight; write lines such as `<predicate> <{KGC}rangeWeight> 2.5 .`")
    return weights
