# For servers without DROP.
DELETE WHERE { GRAPH <urn:kgc:graph> { ?s ?p ?o } }
