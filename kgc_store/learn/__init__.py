"""Embeddings, schema weights and rules, learned from integer arrays."""
