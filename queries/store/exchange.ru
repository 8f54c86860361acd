# Remove and add triples in one transaction.
DELETE DATA { GRAPH <urn:kgc:graph> {
  #{gone}
} } ;
INSERT DATA { GRAPH <urn:kgc:graph> {
  #{come}
} }
