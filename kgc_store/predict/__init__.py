"""Open slots, candidates, evidence, the ranker and its confidence; evaluation."""
