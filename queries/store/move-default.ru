# Give the triples of an output file their graph back.
MOVE DEFAULT TO <urn:kgc:graph>
