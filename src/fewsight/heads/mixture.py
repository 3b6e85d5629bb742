"""Weighing experts by how well they score held-out examples. This is also the calibration."""

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np

from fewsight.embeddings import Array
from fewsight.heads.affine import softmax
from fewsight.heads.examples import Examples, Expert

#: Held-out scores beyond this many add time and no accuracy.
MOST_SCORES = 2_000_000


def mix(experts: Sequence[Expert], weights: Array) -> Expert:
    pairs = list(zip(experts, map(float, weights), strict=True))
    return Expert(
        reduce(add, (expert.scores * weight for expert, weight in pairs)),
        reduce(add, (expert.held_out * weight for expert, weight in pairs)),
    )


def fit_weights(scores: Sequence[Array], examples: Examples, prior: Array, spread: Array) -> Array:
    """The weights with the least log-loss, each class counting alike.

    Their logarithms have a normal prior, with mean `log(prior)` and covariance `spread`.
    """
    if not len(examples):
        return prior
    from scipy.optimize import minimize

    rows = np.argsort(examples.ranks, kind="stable")[: MOST_SCORES // len(examples.names)]
    stacked = np.stack([score[rows] for score in scores]).astype(np.float64)
    kept = examples[rows]
    importance = len(rows) * kept.balance
    precision, centre = np.linalg.inv(spread), np.log(prior)

    def loss(logs: Array) -> tuple[float, Array]:
        probabilities = softmax(np.tensordot(np.exp(logs), stacked, 1))
        right = probabilities[np.arange(len(rows)), kept.labels] + 1e-30
        slopes = (probabilities - kept.one_hot) * importance[:, None]
        pull = precision @ (logs - centre)
        value = -importance @ np.log(right) + (logs - centre) @ pull / 2
        return value, np.tensordot(stacked, slopes, 2) * np.exp(logs) + pull

    bounds = [(middle - 12, middle + 8) for middle in centre]
    return np.exp(minimize(loss, centre, jac=True, bounds=bounds, method="L-BFGS-B").x)
