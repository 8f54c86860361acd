"""What a model answers with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from rdflib import URIRef

from kgc_store.graph import Axiom


@dataclass(frozen=True)
class Rule:
    """`head(x, y)` follows from its steps, each a predicate and whether it is followed backwards.

    The steps of a path rule lead from x to y. A rule with constants has one step, which leads from the end that
    `anchor` names to `body_constant`; the other end is `head_constant`.
    """

    head: URIRef
    steps: tuple[tuple[URIRef, bool], ...]
    support: int
    confidence: float
    head_constant: URIRef | None = None
    body_constant: URIRef | None = None
    anchor: Literal["subject", "object"] = "subject"

    def text(self, label: Callable[[str], str] = str) -> str:
        if self.head_constant is None or self.body_constant is None:
            ends, nodes = ["?x", "?y"], ["?x", *("?a", "?b")[: len(self.steps) - 1], "?y"]
        else:
            ends, nodes = ["?x", label(str(self.head_constant))], ["?x", label(str(self.body_constant))]
        s, o = ends if self.anchor == "subject" else ends[::-1]
        body = [
            f"{nodes[i + inverse]} {label(str(predicate))} {nodes[i + 1 - inverse]}"
            for i, (predicate, inverse) in enumerate(self.steps)
        ]
        return f"{s} {label(str(self.head))} {o} if {' and '.join(body)}"


@dataclass(frozen=True, slots=True)
class Prediction:
    subject: URIRef
    predicate: URIRef
    object: URIRef
    score: float
    """f_S; for a type, the log odds that the type model gives."""
    confidence: float | None = None
    outside_domain: bool = False
    outside_range: bool = False
    rules: tuple[Rule, ...] = ()

    @property
    def triple(self) -> tuple[URIRef, URIRef, URIRef]:
        return self.subject, self.predicate, self.object


@dataclass(frozen=True)
class Explanation:
    prediction: Prediction
    """Only a triple whose status is "new" has a confidence."""
    status: Literal["asserted", "entailed", "ruled out", "new"]
    f: float
    domain_penalty: float
    """λ·g: what the score loses because the subject is outside the domain."""
    range_penalty: float
    domain_axioms: list[Axiom]
    range_axioms: list[Axiom]
