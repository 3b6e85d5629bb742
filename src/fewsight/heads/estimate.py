"""What to expect of a model, judged from its own held-out examples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fewsight.embeddings import Array

#: An example is suspect when fits without it give another class at least this much.
SUSPECT = 0.75


@dataclass(frozen=True)
class Estimate:
    #: The mean over classes of the held-out accuracy, with its 95% interval.
    accuracy: float
    low: float
    high: float
    examples: int
    #: True class, predicted class and count, the commonest first.
    confusions: list[tuple[Any, Any, int]] = field(default_factory=list)


def wilson(share: float, count: float) -> tuple[float, float]:
    """The 95% Wilson interval of a share."""
    if not count:
        return 0.0, 1.0
    pull = 1.96**2 / count
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = ((share + pull / 2 + side * half) / (1 + pull) for side in (-1, 1))
    return max(0.0, float(low)), min(1.0, float(high))


def estimate(probabilities: Array, labels: Array, classes: Sequence[Any]) -> Estimate:
    predicted = probabilities.argmax(axis=1)
    weights = 1 / np.bincount(labels)[labels]
    accuracy = float(np.average(predicted == labels, weights=weights))
    low, high = wilson(accuracy, weights.sum() ** 2 / (weights**2).sum())
    wrong = Counter((int(a), int(b)) for a, b in zip(labels, predicted, strict=True) if a != b)
    pairs = sorted(wrong, key=lambda pair: (-wrong[pair], pair))[:5]
    confusions = [(classes[a], classes[b], wrong[a, b]) for a, b in pairs]
    return Estimate(accuracy, low, high, len(labels), confusions)


def suspects(probabilities: Array, labels: Array) -> Array:
    """The rows that look mislabelled, the most suspect first."""
    confidence = probabilities.max(axis=1)
    rows = np.flatnonzero((probabilities.argmax(axis=1) != labels) & (confidence >= SUSPECT))
    return rows[np.argsort(-confidence[rows], kind="stable")]
