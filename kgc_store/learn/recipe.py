"""How embeddings are to be trained, and what training gives."""

from dataclasses import dataclass, field

from kgc_store.arrays import Floats
from kgc_store.errors import InputError
from kgc_store.learn.embeddings import Embeddings
from kgc_store.learn.models import MODELS

Curve = list[tuple[int, float, float | None]]
"""Epoch, mean loss, and filtered MRR on validation facts where it was checked."""


@dataclass(frozen=True)
class Recipe:
    """What is None is chosen from the data."""

    model: str
    distance: str | None = None
    dim: int | None = None
    rate: float | None = None
    epochs: int | None = None
    n3: float | None = None
    joint: bool = False
    tune: bool = False
    fixed: Floats | None = None
    """(predicates, 2): an expert's λ, NaN where it is to be learned."""

    def __post_init__(self) -> None:
        if self.softmax and self.distance not in (None, "dot"):
            raise InputError(f"{self.model} compares by dot only; leave out --distance, or choose another --model")
        if self.softmax and self.joint:
            raise InputError(f"joint λ needs the margin loss, which {self.model} lacks; add --model scale or another")

    @property
    def softmax(self) -> bool:
        return MODELS[self.model].softmax


@dataclass(frozen=True)
class Fitted:
    recipe: Recipe
    """With every choice made."""
    embeddings: Embeddings
    weights: Floats
    """(predicates, 2): λ."""
    squares: Floats
    """AdaGrad's state, as one mean for each row: enough to go on training."""
    curve: Curve = field(default_factory=list)
    seconds: float = 0.0
    """In the epochs alone."""
