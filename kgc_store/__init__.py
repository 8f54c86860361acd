"""Find the triples that a triple store is missing."""

__version__ = "0.1.0"
