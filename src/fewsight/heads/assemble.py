"""From a way of scoring to a whole head, with a rule for each kind of item."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fewsight.embeddings import IMAGE, KINDS, TEXT, Array
from fewsight.heads.affine import Affine, softmax
from fewsight.heads.examples import Examples, Expert
from fewsight.heads.familiarity import fit_familiarity
from fewsight.heads.head import Head, HeldOut
from fewsight.heads.zero_shot import zero_shot

MOST_HELD_OUT = 2000
#: The weight of the names on a part of an item that no example had.
UNTESTED_WEIGHT = 0.5

Scorer = Callable[[Examples], Expert]


@dataclass(frozen=True)
class Assembly:
    head: Head
    #: Each example's held-out probabilities, NaN where it cannot be tested.
    held_out: Array


def assemble(scorer: Scorer, examples: Examples, familiar_by: list[str] | None = None) -> Assembly:
    """Fit `scorer` for each kind of item. A kind that no example informs is judged by name.

    `familiar_by` limits the views by which an image can be unfamiliar.
    """
    learnt: dict[str, Expert] = {}
    scores: dict[str, Affine] = {}
    familiarity, held_out = {}, {}
    overall = np.full(examples.one_hot.shape, np.nan, np.float32)
    for kind, parts in KINDS.items():
        seen, rows = examples.of_kind(kind)
        if not len(seen):
            scores[kind] = zero_shot(seen).scores
            continue
        if lacking := [part for part in parts if part not in seen.views]:
            (expert,) = learnt.values()
            if expert.name_trust is not None:
                # Names that said nothing about one part will say nothing about the other.
                scores[lacking[0]] *= expert.name_trust
                extra = scores[lacking[0]] * UNTESTED_WEIGHT
                expert = replace(expert, scores=expert.scores + extra)
        else:
            expert = learnt[kind] = scorer(seen)
        scores[kind] = expert.scores
        if kind in (IMAGE, TEXT) and (margins := fit_familiarity(seen, familiar_by)):
            familiarity[kind] = margins
        probabilities = softmax(expert.held_out).astype(np.float32)
        own = examples.embeddings.is_kind(kind)[rows] & seen.testable
        overall[np.flatnonzero(rows)[own]] = probabilities[own]
        order = np.argsort(seen.ranks, kind="stable")
        kept = order[seen.testable[order]][:MOST_HELD_OUT]
        held_out[kind] = HeldOut(probabilities[kept], seen.labels[kept].astype(np.int64))
    # Rounded as it is stored, so that saving and loading change nothing.
    return Assembly(Head.from_tensors(Head(scores, familiarity, held_out).tensors()), overall)
