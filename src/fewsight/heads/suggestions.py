"""Which items are most worth labelling next.

Each pick is the item that best stands for others that are far from every labelled item. Those
others count by how unsure the model is of them, so picks go from typical to doubtful as it learns.
"""

import numpy as np

from fewsight.embeddings import Array, Embeddings, unit

#: Similarity falls by a factor e for each this much of cosine distance.
REACH = 0.25


def doubt(probabilities: Array, unfamiliar: Array) -> Array:
    """From 0 to 1: how close the two likeliest classes are. An unfamiliar item counts half."""
    second, first = np.sort(probabilities, axis=1)[:, -2:].T
    return np.maximum(1 - (first - second), 0.5 * unfamiliar)


def suggest(pool: Embeddings, labelled: Embeddings, doubts: Array, count: int) -> list[int]:
    """Rows of `pool`, the most useful first."""
    features = _features(Embeddings.join([pool, labelled]))
    similarity = np.exp((features @ features[: len(pool)].T - 1) / REACH)
    covered = similarity[len(pool) :].max(axis=0, initial=0)
    picks: list[int] = []
    for _ in range(min(count, len(pool))):
        gains = np.maximum(similarity[: len(pool)] - covered, 0) @ doubts.astype(np.float32)
        gains[picks] = -1
        picks.append(int(gains.argmax()))
        covered = np.maximum(covered, similarity[picks[-1]])
    return picks


def _features(embeddings: Embeddings) -> Array:
    """All views side by side, each less its mean and of equal length."""
    centred = []
    for name, view in embeddings.views.items():
        present = embeddings.has(name)[:, None]
        centred.append(unit((view - view.sum(axis=0) / max(int(present.sum()), 1)) * present))
    return unit(np.hstack(centred))
