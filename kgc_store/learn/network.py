"""A small feed-forward network. Callers bring the loss, as its gradient."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from kgc_store.arrays import Floats
from kgc_store.learn.compiled import kernel


@dataclass(frozen=True)
class Network:
    """Rectified layers. The first takes several matrices side by side, each dense or sparse."""

    entries: list[Floats]
    weights: list[Floats]
    biases: list[Floats]

    @staticmethod
    def random(inputs: Sequence[tuple[int, float]], layers: Sequence[int], rng: np.random.Generator) -> "Network":
        """`inputs` gives each matrix's width, and the spread of its first weights."""

        def normal(rows: int, columns: int, spread: float) -> Floats:
            return rng.standard_normal((rows, columns), np.float32) * np.float32(spread)

        return Network(
            [normal(width, layers[0], spread) for width, spread in inputs],
            [normal(before, after, before**-0.5) for before, after in pairwise(layers)],
            [np.zeros(size, np.float32) for size in layers],
        )

    @property
    def parameters(self) -> list[Floats]:
        return [*self.entries, *self.weights, *self.biases]

    def hidden(self, inputs: Sequence[Any]) -> list[Floats]:
        """The activations of every layer but the last."""
        layers = [sum((x @ entry for x, entry in zip(inputs, self.entries, strict=True)), self.biases[0])]
        for weight, bias in zip(self.weights[:-1], self.biases[1:], strict=False):
            layers.append(np.maximum(layers[-1], 0, out=layers[-1]) @ weight + bias)
        np.maximum(layers[-1], 0, out=layers[-1])
        return layers

    def output(self, hidden: Sequence[Floats]) -> Floats:
        return hidden[-1] @ self.weights[-1] + self.biases[-1]

    def gradients(self, inputs: Sequence[Any], hidden: Sequence[Floats], slope: Floats) -> list[Floats]:
        """The gradients of `parameters`, given that of the output."""
        weights, biases = [], [slope.sum(axis=0)]
        for layer, weight in zip(hidden[::-1], self.weights[::-1], strict=True):
            weights.append(layer.T @ slope)
            slope = (slope @ weight.T if slope.shape[1] > 1 else slope * weight.T) * (layer > 0)
            biases.append(slope.sum(axis=0))
        return [*(x.T @ slope for x in inputs), *weights[::-1], *biases[::-1]]


@kernel
def _adam(x: Floats, gradient: Floats, means: Floats, squares: Floats, rate: np.float32, shrink: np.float32) -> None:
    for i in range(len(x)):
        slope = gradient[i] + np.float32(1e-12)  # keeps idle moments from decaying into slow denormals
        means[i] += np.float32(0.1) * (slope - means[i])
        squares[i] += np.float32(0.01) * (slope * slope - squares[i])
        x[i] = shrink * x[i] - rate * means[i] / (np.sqrt(squares[i]) + np.float32(1e-7))


class Adam:
    """AdamW over a known number of steps: the rate rises briefly, then falls to zero."""

    def __init__(self, parameters: Sequence[Floats], steps: int, rate: float, decay: float) -> None:
        self._parameters, self._steps, self._rate, self._decay, self._done = parameters, steps, rate, decay, 0
        self._moments = [np.zeros((2, x.size), x.dtype) for x in parameters]

    def step(self, gradients: Sequence[Floats]) -> None:
        self._done += 1
        rate = self._rate * min(self._done / 30, 1) * (1 - self._done / (self._steps + 1))
        for x, gradient, (means, squares) in zip(self._parameters, gradients, self._moments, strict=True):
            shrink = np.float32(1 - rate * self._decay if x.ndim > 1 else 1)
            _adam(
                x.reshape(-1), np.ravel(gradient).astype(x.dtype, copy=False), means, squares, np.float32(rate), shrink
            )
