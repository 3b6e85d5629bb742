"""Learning from unlabelled items: fit again with the first fit's surer guesses as examples.

Nothing here assumes that the classes are equally common among those items.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fewsight.embeddings import Embeddings
from fewsight.heads.affine import softmax
from fewsight.heads.examples import Examples, Expert

SURE_ENOUGH = 0.5


def self_train(fit: Callable[[Examples], Expert], examples: Examples, pool: Embeddings) -> Expert:
    from scipy.optimize import minimize_scalar

    first = fit(examples)
    kind = examples.kind
    pool = pool[
        pool.has(kind) & ~np.isin(pool.identities(kind), examples.embeddings.identities(kind))
    ]
    if not len(pool):
        return first
    guesses = softmax(first.scores(pool.views))
    sure = guesses.max(axis=1) > SURE_ENOUGH
    second = fit(
        replace(
            examples,
            embeddings=Embeddings.join([examples.embeddings, pool[sure].only(kind)]),
            labels=np.r_[examples.labels, guesses.argmax(axis=1)[sure]],
        )
    )
    # Guesses agree with themselves, so the second fit is too sure. It takes on the first one's
    # mean confidence, and the first one's held-out scores remain the evidence.
    unseen = second.scores(pool.views)
    unseen[sure] = second.held_out[len(examples) :]
    target = guesses.max(axis=1).mean()
    factor = minimize_scalar(
        lambda f: abs(softmax(f * unseen).max(axis=1).mean() - target), bounds=(0.1, 2)
    ).x
    return replace(first, scores=second.scores * factor)
