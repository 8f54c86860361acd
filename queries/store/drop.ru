# Without SILENT, Virtuoso refuses to drop a graph that was never CREATEd.
DROP SILENT GRAPH <urn:kgc:graph>
