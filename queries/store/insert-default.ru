# Add triples to the default graph.
INSERT DATA {
  #{triples}
}
