"""Scoring items by their cosine with each class's prototype."""

import numpy as np

from fewsight.embeddings import unit
from fewsight.heads.affine import Affine
from fewsight.heads.examples import Examples

#: From cosines to logits, before calibration.
SCALE = 50.0


def prototypes(examples: Examples, text_weight: float) -> Affine:
    """normalise((1 - α)·mean of the examples + α·name), in each half of [image ; text]."""
    halves = {}
    for part in examples.parts:
        if part in examples.views:
            mean = unit(examples.one_hot.T @ examples.training_copies(part).mean(axis=0))
            blend = unit((1 - text_weight) * mean + text_weight * examples.names)
            halves[part] = np.where(mean.any(axis=1, keepdims=True), blend, examples.names).T
    weights = {part: half * SCALE / len(halves) for part, half in halves.items()}
    return Affine(weights, np.zeros(len(examples.names)))
