"""One epoch's batches. Both samplers use each example exactly once."""

import numpy as np

from fewsight.embeddings import Array
from fewsight.threads import batched


def random_batches(count: int, size: int, rng: np.random.Generator) -> list[Array]:
    return np.split(rng.permutation(count), range(size, count, size))


def stratified_batches(
    labels: Array, size: int, per_class: int, rng: np.random.Generator
) -> list[Array]:
    """Batches of a few examples from each of a few classes, so that positive pairs meet."""
    rounds: dict[int, list[Array]] = {}
    for label in np.unique(labels):
        rows = rng.permutation(np.flatnonzero(labels == label))
        for turn, group in enumerate(np.array_split(rows, -(-len(rows) // per_class))):
            rounds.setdefault(turn, []).append(group)
    groups = [each[i] for each in rounds.values() for i in rng.permutation(len(each))]
    return [np.concatenate(batch) for batch in batched(groups, max(1, size // per_class))]
