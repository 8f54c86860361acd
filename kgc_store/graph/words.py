"""The words of entities' names, as their IRIs spell them. Where links are few, a shared word is evidence."""

import re
from collections import Counter
from urllib.parse import unquote

import numpy as np

from kgc_store.arrays import Ints
from kgc_store.vocabulary import BLANK

_WORD = re.compile(r"[^\W_]+")
_CAMEL = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")
_MOST_WORDS = 12


def words_of(entities: list[str]) -> Ints:
    """(n, 2) entity and word, for the words that several entities have, but no more than a quarter of them."""
    names = (
        "" if iri.startswith(BLANK) else unquote(iri.rstrip("/").replace("#", "/").replace(":", "/").rpartition("/")[2])
        for iri in entities
    )
    spelled = [set(_WORD.findall(_CAMEL.sub(" ", name).casefold())[:_MOST_WORDS]) for name in names]
    counts = Counter(word for words in spelled for word in words)
    ids = {word: n for n, word in enumerate(sorted(word for word, n in counts.items() if 2 <= n <= len(entities) / 4))}
    pairs = [(entity, ids[word]) for entity, words in enumerate(spelled) for word in words if word in ids]
    return np.array(sorted(pairs), np.int32).reshape(-1, 2)
