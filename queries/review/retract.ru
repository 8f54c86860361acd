# Remove triples from a named graph.
DELETE DATA { GRAPH <urn:kgc:graph> {
  #{triples}
} }
