"""The table of models. A model is an operator, the sides it applies to, and its default settings."""

from dataclasses import dataclass

IDENTITY, TRANSLATE, SCALE, COMPLEX_PRODUCT = range(4)
L1, L2, DOT = range(3)
COMPARATORS = {"l1": L1, "l2": L2, "dot": DOT}


@dataclass(frozen=True)
class Architecture:
    """f(s, p, o) = -δ(operator(e_s, r_p), e_o), or with `both_sides` -δ(operator(e_s, r_p1), operator(e_o, r_p2))."""

    operator: int
    distance: str
    dim: int
    learning_rate: float = 0.1
    both_sides: bool = False
    softmax: bool = False
    """Train with a softmax over inverse predicates too, and not with the paper's margin loss."""


MODELS = {
    "unstructured": Architecture(IDENTITY, "l1", 100),
    "transe": Architecture(TRANSLATE, "l1", 100),
    "transe+": Architecture(TRANSLATE, "l1", 100, learning_rate=0.05, both_sides=True),
    "scale": Architecture(SCALE, "dot", 200),
    "scale+": Architecture(SCALE, "dot", 200, both_sides=True),
    "complex": Architecture(COMPLEX_PRODUCT, "dot", 128, learning_rate=0.15, softmax=True),
}
