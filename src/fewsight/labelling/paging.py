"""Filling a page: mostly the items worth labelling, and a few at random to measure progress by."""

import numpy as np

from fewsight.embeddings import Embeddings
from fewsight.heads.head import Head
from fewsight.heads.suggestions import suggest

PAGE, SPOT_CHECKS = 12, 2


def next_page(
    pool: Embeddings, labelled: Embeddings, head: Head | None, rng: np.random.Generator
) -> tuple[list[int], list[int]]:
    """The picked rows of `pool`, and the random ones. Those start after the first two pages."""
    checks = SPOT_CHECKS if head and len(labelled) >= 2 * PAGE else 0
    random, rest = np.split(rng.permutation(len(pool)), [checks])
    if not len(rest):
        return [], random.tolist()
    return rest[suggest(pool[rest], labelled, head, PAGE - checks)].tolist(), random.tolist()
