# Add triples to a named graph.
INSERT DATA { GRAPH <urn:kgc:graph> {
  #{triples}
} }
