"""From probabilities to decisions: other class frequencies, candidate sets, and review."""

import math

import numpy as np

from fewsight.embeddings import Array
from fewsight.heads.head import HeldOut


def reweigh(probabilities: Array, priors: Array) -> Array:
    """Bayes' rule, from equally common classes to classes as common as `priors`."""
    weighted = probabilities * priors + 1e-300
    return weighted / weighted.sum(axis=1, keepdims=True)


def examples_needed(share: float) -> int:
    """The fewest held-out examples on which a promise about `share` of the items can rest."""
    return math.ceil(share / (1 - share) - 1e-9)


def conformal_floor(scores: Array, share: float, weights: Array | None = None) -> float | None:
    """The score that a new item reaches with probability `share`, or None from too few."""
    if len(scores) < examples_needed(share):
        return None
    order = np.argsort(scores)
    weights = np.ones(len(scores)) if weights is None else weights[order] / weights.mean()
    below = np.searchsorted(np.cumsum(weights), (1 - share) * (len(scores) + 1) + 1e-9, "right")
    return float(scores[order[max(int(below) - 1, 0)]])


def candidate_floor(held_out: HeldOut, coverage: float, priors: Array) -> float | None:
    """The probability above which a class must be listed for sets to reach `coverage`."""
    probabilities, labels = reweigh(held_out.probabilities, priors), held_out.labels
    rows = np.arange(len(labels))
    # The top class is always listed, so those examples need no help from the floor.
    scores = np.where(probabilities.argmax(axis=1) == labels, 1, probabilities[rows, labels])
    return conformal_floor(scores, coverage, priors[labels] / np.bincount(labels)[labels])


def candidates(probabilities: Array, coverage: float, floor: float | None) -> Array:
    """One item's candidate classes, the likeliest first.

    Without a floor, they are the fewest classes whose probabilities add up to `coverage`.
    """
    order = np.argsort(-probabilities, kind="stable")
    if floor is None:
        return order[: np.searchsorted(np.cumsum(probabilities[order]), coverage) + 1]
    return order[: max(1, np.count_nonzero(probabilities >= floor))]


def review_floor(held_out: HeldOut, background: int, recall: float) -> float | None:
    """The probability of not being background above which `recall` of the rest lie."""
    rest = held_out.probabilities[held_out.labels != background].astype(np.float64)
    return conformal_floor(1 - rest[:, background], recall)


def needs_review(
    probabilities: Array, unfamiliar: Array, priors: Array, background: int, floor: float
) -> Array:
    """The items that reach the floor, are taken for another class, or are like no class at all."""
    other = reweigh(probabilities, priors).argmax(axis=1) != background
    return (1 - probabilities[:, background] >= floor) | other | unfamiliar
