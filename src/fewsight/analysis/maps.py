"""Embeddings as a flat map, and a number for how compact their classes are."""

import numpy as np

from fewsight.embeddings import Array

MOST_POINTS = 1500


def flatten(embeddings: Array) -> Array:
    from sklearn.manifold import TSNE

    points = embeddings.astype(np.float32)
    if len(np.unique(points, axis=0)) < 4:
        return np.c_[np.arange(len(points)), np.zeros(len(points))]
    perplexity = min(30, (len(points) - 1) / 3)
    return TSNE(perplexity=perplexity, max_iter=500, random_state=0).fit_transform(points)


def compactness(embeddings: Array, labels: Array) -> float:
    """The mean silhouette under cosine distance, taken before flattening."""
    from sklearn.metrics import silhouette_score

    return float(silhouette_score(embeddings, labels, metric="cosine"))
