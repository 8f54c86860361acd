"""Namespaces of our own and the standard vocabularies, as plain strings."""

KGC = "urn:kgc:"
RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
OWL = "http://www.w3.org/2002/07/owl#"
SHACL = "http://www.w3.org/ns/shacl#"
SWRL = "http://www.w3.org/2003/11/swrl#"
SCHEMA_ORG = ("https://schema.org/", "http://schema.org/")
"""Both forms are in wide use, and name the same terms."""

BLANK = "_:"
"""What the label of a blank node starts with."""
