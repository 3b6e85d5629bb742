"""Which items are most worth labelling next.

Each pick is the item that best stands for others that are far from every labelled item. Those
others count by how unsure the model is of them, so picks go from typical to doubtful as it learns.
Classes that are short of labels come first, so that rare ones are not left behind.
"""

import numpy as np

from fewsight.embeddings import Array, Embeddings, unit
from fewsight.heads.affine import leads
from fewsight.heads.head import Head

#: Similarity falls by a factor e for each this much of cosine distance. Before there are guesses
#: to tell the classes apart, it must fall faster.
REACH, FIRST_REACH = 1.0, 0.25
#: A class's need for labels falls with their number to this power.
EVENNESS = 4


def suggest(pool: Embeddings, labelled: Embeddings, head: Head | None, count: int) -> list[int]:
    """Rows of `pool`, the most useful first."""
    everything, size = Embeddings.join([pool, labelled]), len(pool)
    features = _features(everything)
    if head and len(labelled):
        beliefs, reach = _beliefs(head, everything), REACH
        doubts = np.sqrt(1 - leads(beliefs[:size]))
    else:
        beliefs, reach = np.ones((len(everything), 1), np.float32), FIRST_REACH
        doubts = np.ones(size, np.float32)
    # Items are alike if they look alike and may be of the same classes.
    similarity = np.exp((features @ features[:size].T - 1) / reach)
    similarity *= np.sqrt(beliefs) @ np.sqrt(beliefs[:size]).T
    covered, counts = similarity[size:].max(axis=0, initial=0), beliefs[size:].sum(axis=0)
    picks: list[int] = []
    for _ in range(min(count, size)):
        # The mean bounds the pull of a class that the pool may not hold at all.
        needs = (counts + counts.mean() / 2 + 0.5) ** -EVENNESS
        gains = np.maximum(similarity[:size] - covered, 0) @ doubts * (beliefs[:size] @ needs)
        gains[picks] = -1
        picks.append(int(gains.argmax()))
        covered, counts = np.maximum(covered, similarity[picks[-1]]), counts + beliefs[picks[-1]]
    return picks


def _beliefs(head: Head, embeddings: Embeddings) -> Array:
    """The head's probabilities, believed only by half for an unfamiliar item."""
    probabilities, unfamiliar = head.judge(embeddings)
    probabilities[unfamiliar] = (probabilities[unfamiliar] + 1 / head.class_count) / 2
    return probabilities.astype(np.float32)


def _features(embeddings: Embeddings) -> Array:
    """All views side by side, each less its mean and of equal length."""
    centred = []
    for name, view in embeddings.views.items():
        present = embeddings.has(name)[:, None]
        centred.append(unit((view - view.sum(axis=0) / max(int(present.sum()), 1)) * present))
    return unit(np.hstack(centred))
