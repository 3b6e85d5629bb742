"""Scoring items against the class names."""

import numpy as np

from fewsight.embeddings import IMAGE, TEXT
from fewsight.heads.affine import Affine
from fewsight.heads.examples import Examples, Expert

#: From cosines to logits. Texts lie much closer to each other than to images, and vary more.
SCALES = {IMAGE: 90.0, TEXT: 50.0, "image+text": 110.0}


def zero_shot(examples: Examples) -> Expert:
    """The cosine of each name with the mean of an item's image and text embeddings."""
    names = (examples.names - examples.names.mean(axis=0)).T
    factor = SCALES[examples.kind] / len(examples.parts)
    scores = Affine(dict.fromkeys(examples.parts, names * factor), np.zeros(names.shape[1]))
    return Expert(scores, scores(examples.views) if len(examples) else examples.one_hot)
