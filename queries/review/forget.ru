# Remove all that one of our own graphs says about some things.
DELETE { GRAPH $graph { ?s ?p ?o } } WHERE { VALUES ?s { <urn:kgc:things> } GRAPH $graph { ?s ?p ?o } }
