"""Find the triples that a triple store is missing."""
