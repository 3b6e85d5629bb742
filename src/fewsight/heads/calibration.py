"""Cross-validating any way of scoring, and giving it the temperature that makes it honest."""

from collections.abc import Callable

import numpy as np

from fewsight.embeddings import Array
from fewsight.heads.affine import Affine
from fewsight.heads.examples import Examples, Expert
from fewsight.heads.mixture import fit_weights, mix

FOLDS = 5
#: The prior variance of the temperature's logarithm: wide, so that the examples decide.
SPREAD = 2.0


def cross_validate(fit: Callable[[Examples], Affine], examples: Examples) -> Expert:
    """Fit on all the examples, and on all but each fold."""
    held_out = np.zeros(examples.one_hot.shape, np.float32)
    if examples.testable.any():
        for fold in examples.folds(FOLDS):
            held_out[fold] = fit(examples[~fold])(examples[fold].views)
    return Expert(fit(examples), held_out)


def calibrate(expert: Expert, examples: Examples, rows: Array, prior: float = 1.0) -> Expert:
    """Scale an expert's scores by the factor that suits its held-out scores on `rows`."""
    scores = [expert.held_out[rows]]
    return mix([expert], fit_weights(scores, examples[rows], np.array([prior]), np.eye(1) * SPREAD))


def margin(scores: Affine, examples: Examples) -> float:
    """How far, on average, an example's own class scores above the mean class."""
    values = scores(examples.views)
    own = values[np.arange(len(examples)), examples.labels] - values.mean(axis=1)
    return max(float(examples.balance @ own), 1e-9)
