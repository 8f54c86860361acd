"""Which triples are facts, which are types or axioms, and which are plumbing."""

from enum import IntEnum

import numpy as np

from kgc_store.arrays import Bools, Ints, contains, distinct, pack
from kgc_store.graph.reading import Reading
from kgc_store.graph.table import Table
from kgc_store.vocabulary import KGC, OWL, RDF, RDFS, SCHEMA_ORG, SHACL, SWRL

TOP = (OWL + "Thing", RDFS + "Resource", OWL + "NamedIndividual", *(base + "Thing" for base in SCHEMA_ORG))
"""Classes that everything belongs to."""
INVERSE_OF = (OWL + "inverseOf", *(base + "inverseOf" for base in SCHEMA_ORG))
DOMAIN_INCLUDES = tuple(base + "domainIncludes" for base in SCHEMA_ORG)
RANGE_INCLUDES = tuple(base + "rangeIncludes" for base in SCHEMA_ORG)

_AXIOMS = (
    *(RDFS + name for name in ("subClassOf", "subPropertyOf", "domain", "range")),
    *(OWL + name for name in ("equivalentClass", "equivalentProperty", "disjointWith")),
    *(OWL + name for name in ("unionOf", "intersectionOf", "disjointUnionOf")),
    *INVERSE_OF,
    *DOMAIN_INCLUDES,
    *RANGE_INCLUDES,
)
_CHARACTERISTICS = tuple(
    f"{OWL}{name}Property"
    for name in ("Symmetric", "Transitive", "Functional", "InverseFunctional", "Irreflexive", "Asymmetric")
)
_DECLARATIONS = (
    *(RDFS + "Class", RDFS + "Datatype", OWL + "Class", RDF + "Property"),
    *(f"{OWL}{name}Property" for name in ("Object", "Datatype", "Annotation", "Reflexive")),
    *_CHARACTERISTICS,
)
_STANDARD = (RDF, RDFS, OWL, SHACL, SWRL)


class Kind(IntEnum):
    FACT = 0
    TYPE = 1
    AXIOM = 2
    SAME = 3
    TRIVIAL = 4
    HEADER = 5
    SHAPE = 6
    LIST = 7
    REIFICATION = 8
    ANNOTATION = 9
    PLUMBING = 10
    OWN = 11


REASONS = {
    Kind.TYPE: "types",
    Kind.AXIOM: "schema axioms",
    Kind.SAME: "owl:sameAs links",
    Kind.TRIVIAL: "types that everything has",
    Kind.HEADER: "ontology headers",
    Kind.SHAPE: "SHACL shapes",
    Kind.LIST: "RDF lists",
    Kind.REIFICATION: "reified statements",
    Kind.ANNOTATION: "annotations of classes and properties",
    Kind.PLUMBING: "other RDFS and OWL vocabulary",
    Kind.OWN: "records written by kgc-store",
}


def sort_triples(table: Table, reading: Reading) -> Ints:
    """The `Kind` of each triple."""
    s, p, o = table.triples.T
    typing = table.named(RDF + "type", reading.type_predicate)[p]
    typed, classes = s[typing], o[typing]

    def typed_as(wanted: Bools) -> Bools:
        return table.mask(typed[wanted[classes]])

    standard, top = table.under(*_STANDARD), table.named(*TOP)
    axiom = table.named(*_AXIOMS, reading.subclass_predicate)[p]
    shacl, own = table.under(SHACL), table.under(KGC)
    links_cells = table.named(RDF + "first", RDF + "rest") | table.under(RDF + "_")
    cells = table.mask(s[links_cells[p]]) | table.named(RDF + "nil")
    # A member of a container is linked by rdf:_1 and so on; a container with an IRI may well have facts too.
    cells[: table.n_named] &= ~table.mask(s[table.under(RDF + "_")[p]])[: table.n_named]
    reifying = table.named(RDF + "subject", RDF + "predicate", RDF + "object", OWL + "annotatedSource")
    # Merely being declared a class is not enough: data sets do say that of ordinary entities.
    in_use = table.mask(s[axiom], o[axiom], classes, p, s[shacl[p]], o[shacl[p]])
    properties = typed_as(table.named(*(name for name in _DECLARATIONS if name.endswith("Property"))))
    vocabulary = typed_as(table.named(*_DECLARATIONS)) & (in_use | properties) | table.under(*SCHEMA_ORG)
    expressions = typed_as(standard & ~top & ~table.named(*_DECLARATIONS) & ~table.under(RDF))

    kinds = np.zeros(len(s), np.int8)
    for kind, rows in (  # the first that matches wins
        (Kind.OWN, own[s] | own[p] | own[o]),
        (Kind.AXIOM, axiom | typing & table.named(*_CHARACTERISTICS)[o]),
        (Kind.SAME, table.named(OWL + "sameAs")[p]),
        (Kind.TRIVIAL, typing & top[o]),
        (Kind.LIST, links_cells[p] | cells[s] | cells[o] & ~standard[p]),
        (Kind.SHAPE, shacl[p] | typing & shacl[o]),
        (Kind.HEADER, typed_as(table.named(OWL + "Ontology"))[s]),
        (Kind.REIFICATION, table.mask(s[reifying[p]])[s]),
        (Kind.PLUMBING, np.where(typing, standard[o], standard[p])),
        (Kind.ANNOTATION, vocabulary[s]),
        (Kind.SHAPE, (typed_as(shacl) | table.mask(s[shacl[p]]))[s]),
        (Kind.PLUMBING, expressions[s]),
        (Kind.TYPE, typing),
    ):
        kinds[rows & (kinds == Kind.FACT)] = kind

    kinds[_extend_annotations(table, kinds, typing, vocabulary)] = Kind.ANNOTATION
    return kinds


def _extend_annotations(table: Table, kinds: Ints, typing: Bools, vocabulary: Bools) -> Bools:
    """The seeming facts and types that only serve the annotations of an ontology."""
    s, p, o = table.triples.T
    size = len(table.terms)
    annotations = table.triples[(kinds == Kind.ANNOTATION) & ~typing][:, ::2]

    # Tags, units and the like: classes most of whose instances are what annotations point to.
    typed, classes = s[kinds == Kind.TYPE], o[kinds == Kind.TYPE]
    cited = table.mask(annotations[:, 1])[typed]
    of_ontology = 2 * np.bincount(classes[cited], minlength=size) > np.bincount(classes, minlength=size)
    found: Bools = table.mask(typed[of_ontology[classes]])[s] & (kinds <= Kind.TYPE)

    # Retired terms lose their declaration, and keep only a note such as "replaced by".
    facts = kinds == Kind.FACT
    annotating = np.bincount(p[kinds == Kind.ANNOTATION], minlength=size) > np.bincount(p[facts], minlength=size)
    found |= facts & ~table.mask(typed, s[facts & ~annotating[p]], o[facts & ~annotating[p]])[s]

    # A link to a class is a fact (a patient's diagnosis), unless it only mirrors an annotation of that class.
    to_class = np.flatnonzero(facts & vocabulary[o])
    mirrors = contains(distinct(pack(annotations, (size, size))), pack(table.triples[to_class][:, ::-2], (size, size)))
    found[to_class[mirrors]] = True
    return found
