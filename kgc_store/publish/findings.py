"""An audit's findings, and the graph that holds them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from kgc_store.publish.output import Graphs, digest
from kgc_store.publish.publication import Triple
from kgc_store.publish.records import PROV, TYPE, date_time, describe, iri, literal
from kgc_store.vocabulary import KGC

if TYPE_CHECKING:
    from kgc_store.graph import Axiom


class DoubtedFact(NamedTuple):
    triple: Triple
    plausibility: float
    """In standard deviations from the mean. It orders facts, and is no probability that one is true."""


class DoubtedAxiom(NamedTuple):
    axiom: "Axiom"
    typed: int
    """The entities that it applies to and that have a stated class."""
    outside: int
    """Those of them whose classes are unrelated to the axiom's."""
    disjoint: int
    """Those whose classes are even declared disjoint with it."""
    usual_class: str | None
    examples: tuple[str, ...]


@dataclass(frozen=True)
class Findings:
    time: str
    audited: int
    facts: list[DoubtedFact]
    """Least plausible first."""
    axioms: list[DoubtedAxiom]
    no_facts: str | None = None
    """Why the facts could not be audited."""

    def to_json(self) -> dict[str, Any]:
        names = ("subject", "predicate", "object", "plausibility")
        return vars(self) | {
            "facts": [dict(zip(names, (*fact.triple, fact.plausibility), strict=True)) for fact in self.facts],
            "axioms": [each._asdict() | {"axiom": each.axiom._asdict()} for each in self.axioms],
        }


def audit_graph(graphs: Graphs) -> str:
    """It has the suffix of the job's other graphs."""
    return KGC + "audit" + graphs.history.removeprefix(KGC + "runs")


def findings_graph(findings: Findings, graph: str) -> bytes:
    parts = [
        describe(graph, [(PROV + "generatedAtTime", date_time(findings.time)), ("facts", literal(findings.audited))])
    ]
    for position, (triple, plausibility) in enumerate(findings.facts, 1):
        pairs = [(TYPE, iri(KGC + "DoubtedFact")), ("position", literal(position))]
        pairs += [*zip(("subject", "predicate", "object"), map(iri, triple), strict=True)]
        parts.append(
            describe(f"{KGC}doubt:{digest(' '.join(triple))}", [*pairs, ("plausibility", literal(plausibility))])
        )
    for each in findings.axioms:
        pairs = [
            (TYPE, iri(KGC + "DoubtedAxiom")),
            ("subject", iri(each.axiom.property)),
            ("predicate", iri(each.axiom.predicate)),
            *(("object", iri(name)) for name in each.axiom.classes),
            *((f"{name}Count", literal(getattr(each, name))) for name in ("typed", "outside", "disjoint")),
            ("usualClass", iri(each.usual_class)),
            *(("example", iri(entity)) for entity in each.examples),
        ]
        parts.append(describe(f"{KGC}doubt:{digest(repr(tuple(each.axiom)))}", pairs))
    return "".join(parts).encode()
