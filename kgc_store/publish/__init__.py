"""Predictions, runs and reviews as RDF, and the safe replacement of the graphs that hold them."""
