"""The one operation that every head is made of."""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewsight.embeddings import Array


@dataclass(frozen=True)
class Affine:
    """Scores as a sum of one matrix product per view, plus a bias."""

    weights: dict[str, Array]
    bias: Array

    def __call__(self, views: Mapping[str, Any]) -> Any:
        """Works on NumPy arrays and on torch tensors. A missing view adds nothing."""
        rows = next(iter(views.values()))[:, :1] * 0
        products = (views[name] @ w for name, w in self.weights.items() if name in views)
        return sum(products, rows + self.bias)

    def __add__(self, other: "Affine") -> "Affine":
        names = self.weights | other.weights
        weights = {name: self.weights.get(name, 0) + other.weights.get(name, 0) for name in names}
        return Affine({name: np.asarray(w) for name, w in weights.items()}, self.bias + other.bias)

    def __mul__(self, factor: float) -> "Affine":
        factor = float(factor)
        return Affine({name: w * factor for name, w in self.weights.items()}, self.bias * factor)

    def reading(self, views: Container[str]) -> "Affine":
        """The same scores from some of the views alone."""
        return Affine({name: w for name, w in self.weights.items() if name in views}, self.bias)

    def tensors(self) -> dict[str, Array]:
        named = {**self.weights, "bias": self.bias}
        return {name: np.ascontiguousarray(t, np.float32) for name, t in named.items()}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Array]) -> "Affine":
        return cls(
            {name: tensors[name] for name in sorted(tensors) if name != "bias"}, tensors["bias"]
        )


def softmax(scores: Array) -> Array:
    shifted = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return shifted / shifted.sum(axis=-1, keepdims=True)


def leads(scores: Array) -> Array:
    """How far each row's top class is ahead of the next."""
    second, first = np.partition(scores, -2, axis=1)[:, -2:].T
    return first - second
