"""A way out of a cheap tower: class scores, and the rule for when they may stand."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewsight.embeddings import IMAGE, TEXT, Array
from fewsight.heads.affine import Affine, leads

#: The kinds of item that pass through an image tower.
PICTURED = (IMAGE, "image+text")


@dataclass(frozen=True)
class Exit:
    #: For each pictured kind.
    scores: dict[str, Affine]
    familiarity: Affine
    #: How far the top class must lead the next: for both kinds, or for each.
    lead: Array

    def judge(self, views: Mapping[str, Array]) -> tuple[Array, Array]:
        """Class scores, and the mask of the items for which they may stand."""
        has_text = np.asarray(views[TEXT].any(axis=1))
        scores = by_kind(has_text, [self.scores[kind](views) for kind in PICTURED])
        is_sure = leads(scores) >= np.where(has_text, self.lead[-1], self.lead[0])
        return scores, is_sure & (self.familiarity(views).max(axis=1) >= 0)

    def tensors(self) -> dict[str, Any]:
        scores = {kind: affine.tensors() for kind, affine in self.scores.items()}
        return {"scores": scores, "familiarity": self.familiarity.tensors(), "lead": self.lead}

    @classmethod
    def from_tensors(cls, tensors: dict[str, Any]) -> "Exit":
        scores = {kind: Affine.from_tensors(t) for kind, t in tensors["scores"].items()}
        return cls(scores, Affine.from_tensors(tensors["familiarity"]), tensors["lead"])


def by_kind(has_text: Array, values: list[Array]) -> Array:
    """Each item's row, from the values for the two pictured kinds."""
    return np.stack(values)[has_text.astype(int), np.arange(len(has_text))]
