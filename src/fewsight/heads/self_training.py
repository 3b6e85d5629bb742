"""Learning from unlabelled items: fit again with the last fit's surer guesses as examples.

Nothing here assumes that the classes are equally common among those items.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fewsight.embeddings import Array, Embeddings
from fewsight.heads.affine import softmax
from fewsight.heads.examples import Examples, Expert

SURE_ENOUGH, ROUNDS = 0.6, 2


def self_train(fit: Callable[[Examples], Expert], examples: Examples, pool: Embeddings) -> Expert:
    first = fit(examples)
    kind = examples.kind
    pool = pool[
        pool.has(kind) & ~np.isin(pool.identities(kind), examples.embeddings.identities(kind))
    ]
    if not len(pool):
        return first
    guesses = softmax(first.scores(pool.views))
    confidence = guesses.max(axis=1).mean()
    for _ in range(ROUNDS):
        sure = guesses.max(axis=1) > SURE_ENOUGH
        embeddings = Embeddings.join([examples.embeddings, pool[sure].only(kind)])
        labels = np.r_[examples.labels, guesses.argmax(axis=1)[sure]]
        latest = fit(replace(examples, embeddings=embeddings, labels=labels))
        unseen = latest.scores(pool.views)
        unseen[sure] = latest.held_out[len(examples) :]
        # Guesses agree with themselves, so a later fit is too sure. It takes on the first one's
        # mean confidence, and the first one's held-out scores remain the evidence.
        factor = _factor_for(unseen, confidence)
        guesses = softmax(factor * unseen)
    return replace(first, scores=latest.scores * factor)


def _factor_for(scores: Array, confidence: float) -> float:
    from scipy.optimize import minimize_scalar

    def gap(factor: float) -> float:
        return float(abs(softmax(factor * scores).max(axis=1).mean() - confidence))

    return float(minimize_scalar(gap, bounds=(0.1, 2)).x)
