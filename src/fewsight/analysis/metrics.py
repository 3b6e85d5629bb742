"""How right, and how honest, a set of predictions is."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fewsight.embeddings import Array
from fewsight.heads.estimate import wilson
from fewsight.items.item import Label

BINS = 10
CONFIDENT = 0.8


def reliability(confidence: Array, right: Array) -> tuple[Array, Array, Array]:
    """The count, mean confidence and accuracy in each of ten equal bins of confidence."""
    bins = np.clip(np.ceil(confidence * BINS).astype(int) - 1, 0, BINS - 1)
    counts = np.bincount(bins, minlength=BINS)
    stated, actual = (
        np.bincount(bins, v, BINS) / np.maximum(counts, 1) for v in (confidence, right)
    )
    return counts, stated, actual


def calibration_error(confidence: Array, right: Array) -> float:
    counts, stated, actual = reliability(confidence, right)
    return float(np.average(np.abs(stated - actual), weights=counts))


def share(mask: Array) -> dict[str, Any]:
    """How many of some items something is true for, with a 95% interval."""
    rate = float(mask.mean()) if len(mask) else 0.0
    interval = list(wilson(rate, len(mask)))
    return {"count": int(mask.sum()), "of": len(mask), "rate": rate, "interval": interval}


def summarise(
    truth: Array, predicted: Array, confidence: Array, classes: Sequence[Label]
) -> dict[str, Any]:
    """The metrics of `evaluate`, from class indices."""
    from sklearn.metrics import precision_recall_fscore_support

    right = truth == predicted
    precision, recall, f1, support = precision_recall_fscore_support(
        truth, predicted, labels=np.arange(len(classes)), zero_division=0
    )
    scores = {"precision": precision, "recall": recall, "f1": f1}
    return {
        "n": len(truth),
        "accuracy": float(right.mean()),
        "accuracy_interval": share(right)["interval"],
        "balanced_accuracy": float(recall[support > 0].mean()),
        **{name: float(np.average(values, weights=support)) for name, values in scores.items()},
        "ece": calibration_error(confidence, right),
        "confidently_correct": float((right & (confidence >= CONFIDENT)).mean()),
        "per_class": {
            str(label): {"n": int(support[i])} | {k: float(v[i]) for k, v in scores.items()}
            for i, label in enumerate(classes)
        },
    }
