"""Finding examples whose labels are so unlikely that a head is better off without them."""

import numpy as np

from fewsight.embeddings import Array
from fewsight.heads.affine import softmax
from fewsight.heads.examples import Examples

#: Wrong labels make calibration timid, so sharper scores are tried along with each rate.
SHARPNESS = (1.0, 1.25, 1.5, 2.0)
RATES = (0.02, 0.05, 0.1, 0.2)
#: The gain in log-likelihood that shows some labels to be random, and not just hard.
EVIDENCE = 1.5


def wrong_labels(held_out: Array, examples: Examples) -> Array:
    """The mask of the examples that are likelier mislabelled than not. No class loses all."""
    rows = np.flatnonzero(examples.testable)
    classes = len(examples.names)
    own = [
        softmax(s * held_out[rows])[np.arange(len(rows)), examples.labels[rows]] for s in SHARPNESS
    ]
    stories = [((1 - rate) * p, rate / classes) for p in own for rate in RATES]
    honest, random = max(stories, key=lambda story: np.log(story[0] + story[1]).sum())
    wrong = np.zeros(len(examples), bool)
    if np.log(honest + random).sum() > np.log(own[0] + 1e-30).sum() + EVIDENCE:
        wrong[rows] = honest < random
    if not all(examples.embeddings.has(part)[~wrong].any() for part in examples.parts):
        return np.zeros_like(wrong)
    return wrong & np.isin(examples.labels, examples.labels[~wrong])
