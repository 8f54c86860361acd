# For servers without COPY.
DELETE WHERE { GRAPH <urn:kgc:target> { ?s ?p ?o } } ;
INSERT { GRAPH <urn:kgc:target> { ?s ?p ?o } } WHERE { GRAPH <urn:kgc:source> { ?s ?p ?o } }
