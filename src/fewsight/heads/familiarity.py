"""Telling items that belong to none of the classes.

A landmark is an example moved halfway to its class's centre. An item is unfamiliar when its
nearest landmark is further away than held-out examples find theirs.
"""

import numpy as np

from fewsight.embeddings import Array, unit
from fewsight.heads.affine import Affine
from fewsight.heads.examples import Examples

#: The share of a task's own items that may be marked.
FALSE_ALARMS = 0.03
MOST_LANDMARKS = 1024
FOLDS = 16


def fit_familiarity(examples: Examples, views: list[str] | None = None) -> Affine | None:
    """Margins for one modality, or None where the examples are too few to set a limit."""
    folds = examples.folds(FOLDS)
    if len(folds) < 2:
        # With one example a class, the distance between classes is the only yardstick.
        folds = [examples.labels % FOLDS == i for i in np.unique(examples.labels % FOLDS)]
    if len(folds) < 2:
        return None
    names = [name for name in examples.views if name in (views or ())] or list(examples.views)
    features = np.hstack([examples.views[name] for name in names]) / len(names) ** 0.5
    nearest = np.empty(len(examples))
    for fold in folds:
        nearest[fold] = (features[fold] @ _landmarks(examples, features, ~fold).T).max(axis=1)
    limit = _low_end(nearest[examples.testable] if examples.testable.any() else nearest)

    landmarks = _landmarks(examples, features, np.ones(len(examples), bool)) / len(names) ** 0.5
    edges = np.cumsum([examples.views[name].shape[1] for name in names])[:-1]
    weights = dict(zip(names, np.split(landmarks.T, edges), strict=True))
    return _with_names(Affine(weights, np.full(len(landmarks), -limit)), examples)


def _landmarks(examples: Examples, features: Array, rows: Array) -> Array:
    centres = unit(examples.one_hot.T[:, rows] @ features[rows])
    first = np.flatnonzero(rows)[np.argsort(examples.ranks[rows], kind="stable")]
    kept = first[: max(MOST_LANDMARKS, len(centres))]
    return unit(features[kept] + centres[examples.labels[kept]])


def _with_names(margins: Affine, examples: Examples) -> Affine:
    """A class with no example gets its name as a landmark, held to how well names fit others."""
    if examples.counts.all() or not examples.names.any():
        return margins
    bare = examples.names[examples.counts == 0].T
    fits = (examples.views[examples.kind] * examples.names[examples.labels]).sum(axis=1)
    weights = {
        name: np.hstack([w, bare if name == examples.kind else np.zeros((len(w), bare.shape[1]))])
        for name, w in margins.weights.items()
    }
    return Affine(weights, np.r_[margins.bias, np.full(bare.shape[1], -_low_end(fits))])


def _low_end(values: Array) -> float:
    """The value that a new draw falls below with probability `FALSE_ALARMS`."""
    values = np.sort(values)
    rank = FALSE_ALARMS * (len(values) + 1)
    if rank >= 1:
        return float(np.interp(rank - 1, np.arange(len(values)), values))
    # The lowest of so few values is still too high: go on down an exponential tail.
    return float(values[0] + np.log(rank) * max(values.std(), 0.02))
