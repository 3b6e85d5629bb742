"""The class names as an expert, believed as far as the examples bear them out."""

import numpy as np

from fewsight.embeddings import IMAGE, TEXT, Array
from fewsight.heads.affine import Affine, softmax
from fewsight.heads.examples import Examples, Expert

SCALE = 115.0
#: Directions that many names share count less. The larger this is, the gentler the effect.
SHARPENING = 5.0
#: Some names score high on everything. This much of a class's mean score is taken off.
DEBIAS = {IMAGE: 0.5, TEXT: 1.0}
#: How far names may deserve trust, from meaningless to telling, and the prior odds of each.
TRUSTS = np.array([0, 1 / 8, 1 / 4, 1 / 2, 1])
ODDS = np.array([1, 1 / 8, 1 / 4, 1 / 2, 1])


def name_expert(examples: Examples, part: str) -> Expert:
    """Zero-shot scores for the image or the text. The examples without that part score zero."""
    present = examples.embeddings.has(part)
    seen = examples[present]
    weights = SCALE * _sharpened(examples.names).T
    raw = seen.views[part] @ weights
    bias = -DEBIAS[part] * _mean_scores(raw, seen)
    trust = _trust(raw + bias, seen.labels)
    scores = Affine({part: weights}, bias) * trust
    return Expert(scores, scores(examples.views) * present[:, None], trust)


def _sharpened(names: Array) -> Array:
    centred = names - names.mean(axis=0)
    penalty = SHARPENING * np.square(centred).sum(axis=1).mean() + 1e-12
    left, values, right = np.linalg.svd(centred, full_matrices=False)
    return left * (values / (1 + values**2 / penalty)) @ right


def _mean_scores(scores: Array, examples: Examples) -> Array:
    """Each class's mean score, as it would be if every class had examples."""
    bare = examples.counts == 0
    own = examples.balance @ scores[np.arange(len(scores)), examples.labels]
    # The classes with no example would have scored their own name as high as the others do.
    return examples.balance @ scores * (1 - bare.mean()) + (bare - bare.mean()) * own / len(bare)


def _trust(scores: Array, labels: Array) -> float:
    """The posterior mean of the factor by which the scores should be scaled."""
    rows = np.arange(len(labels))
    fits = [np.log(softmax(trust * scores)[rows, labels] + 1e-30).sum() for trust in TRUSTS]
    return float(softmax(fits + np.log(ODDS)) @ TRUSTS)
