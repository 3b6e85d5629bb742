"""Ridge regression on some views, with its exact held-out predictions."""

from collections.abc import Sequence

import numpy as np

from fewsight.embeddings import Array
from fewsight.heads.affine import Affine
from fewsight.heads.examples import Examples, Expert

#: Channels are scaled to like variance, but a quiet one no further than this share of the mean.
VARIANCE_FLOOR = 0.1
#: Past the number of features, each fold costs a fit of its own.
FOLDS_WHEN_FEW, FOLDS_WHEN_MANY = 32, 8


def ridge(examples: Examples, views: Sequence[str], targets: Array, noise: Array) -> Expert:
    """Regress `targets` on some views, each scaled to an equal share of the variance.

    `noise` is each example's penalty: the larger, the less that example counts.
    """
    scalers = {name: _standardiser(examples, name, 1 / len(views)) for name in views}
    edges = np.cumsum([0, *(len(mean) for mean, _ in scalers.values())])
    features = np.ones((len(examples), edges[-1] + 1), np.float32)  # The last is the intercept.
    for (name, (mean, scale)), start, stop in zip(scalers.items(), edges, edges[1:], strict=False):
        # An example that lacks the view stands at its mean.
        features[:, start:stop] = (examples.views[name] - mean) * scale
        features[~examples.embeddings.has(name), start:stop] = 0

    solve = _dual if len(examples) <= features.shape[1] else _primal
    coefficients, held_out = solve(features, targets.astype(np.float32), noise, examples)
    parts = dict(zip(scalers, np.split(coefficients[:-1], edges[1:-1]), strict=True))
    weights = {name: parts[name] * scale[:, None] for name, (_, scale) in scalers.items()}
    bias = coefficients[-1] - sum(mean @ weights[name] for name, (mean, _) in scalers.items())
    return Expert(Affine(weights, bias), held_out)


def _standardiser(examples: Examples, view: str, share: float) -> tuple[Array, Array]:
    """The mean and scale that give a view the total variance `share`."""
    present = examples.embeddings.has(view)
    weights = (examples.balance * present / max(examples.balance @ present, 1e-12)).astype(
        np.float32
    )
    mean = weights @ examples.views[view]
    variance = weights @ np.square(examples.views[view] - mean)
    if variance.sum() < 1e-9:
        return mean, np.zeros_like(mean)
    scale = (variance + VARIANCE_FLOOR * variance.mean()) ** -0.5
    return mean, scale * np.float32(np.sqrt(share / (variance @ scale**2)))


def _dual(features: Array, targets: Array, noise: Array, examples: Examples) -> tuple[Array, Array]:
    inverse = np.linalg.inv((features @ features.T + np.diag(noise)).astype(np.float32))
    duals = inverse @ targets
    held_out = targets.copy()
    for fold in examples.folds(FOLDS_WHEN_FEW):
        held_out[fold] -= np.linalg.solve(inverse[np.ix_(fold, fold)], duals[fold])
    return features.T @ duals, held_out


def _primal(
    features: Array, targets: Array, noise: Array, examples: Examples
) -> tuple[Array, Array]:
    from scipy.linalg import cho_factor, cho_solve

    def moments(rows: Array) -> tuple[Array, Array]:
        scale = noise[rows, None].astype(np.float32) ** -0.5
        scaled = features[rows] * scale
        return scaled.T @ scaled, scaled.T @ (targets[rows] * scale)

    folds = examples.folds(FOLDS_WHEN_MANY)
    gram = np.eye(features.shape[1], dtype=np.float64)
    cross = np.zeros((features.shape[1], targets.shape[1]))
    for fold in folds:
        fold_gram, fold_cross = moments(fold)
        gram += fold_gram
        cross += fold_cross
    held_out = np.empty_like(targets)
    for fold in folds:
        fold_gram, fold_cross = moments(fold)
        others = cho_solve(cho_factor(gram - fold_gram), cross - fold_cross)
        held_out[fold] = features[fold] @ others.astype(np.float32)
    return cho_solve(cho_factor(gram), cross).astype(np.float32), held_out
