"""A fitted head: the same few tensors, whichever method made them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewsight.embeddings import IMAGE, TEXT, Array, Embeddings
from fewsight.heads.affine import Affine, softmax


@dataclass(frozen=True)
class HeldOut:
    """The probabilities that examples got from fits that did not see them."""

    probabilities: Array
    labels: Array


@dataclass(frozen=True)
class Head:
    #: For each kind of item, class scores whose softmax takes the classes as equally common.
    scores: dict[str, Affine]
    #: For images and for texts, one margin per landmark. With none above zero, it is unfamiliar.
    familiarity: dict[str, Affine]
    #: For each kind, what candidate sets and review thresholds are measured on.
    held_out: dict[str, HeldOut]

    @property
    def class_count(self) -> int:
        return len(self.scores[IMAGE].bias)

    def familiarity_for(self, kind: str) -> Affine | None:
        """An item is judged by its image where it has one and the examples had some."""
        parts = [part for part in (IMAGE, TEXT) if part in kind and part in self.familiarity]
        return self.familiarity[parts[0]] if parts else None

    def judge(self, embeddings: Embeddings) -> tuple[Array, Array]:
        """Each item's probabilities, NaN where it has no view, and whether it is unfamiliar."""
        probabilities = np.full((len(embeddings), self.class_count), np.nan)
        unfamiliar = np.zeros(len(embeddings), bool)
        for kind, scores in self.scores.items():
            if (rows := embeddings.is_kind(kind)).any():
                # In float64, the size of the batch leaves no trace in the digits we print.
                views = {name: v[rows].astype(np.float64) for name, v in embeddings.views.items()}
                probabilities[rows] = softmax(scores(views))
                if familiarity := self.familiarity_for(kind):
                    unfamiliar[rows] = familiarity(embeddings[rows].views).max(axis=1) < 0
        return probabilities, unfamiliar

    def tensors(self) -> dict[str, Any]:
        return {
            "scores": {kind: affine.tensors() for kind, affine in self.scores.items()},
            "familiarity": {part: affine.tensors() for part, affine in self.familiarity.items()},
            "held_out": {kind: vars(held_out) for kind, held_out in self.held_out.items()},
        }

    @classmethod
    def from_tensors(cls, tensors: dict[str, Any]) -> "Head":
        return cls(
            {kind: Affine.from_tensors(t) for kind, t in tensors["scores"].items()},
            {part: Affine.from_tensors(t) for part, t in tensors.get("familiarity", {}).items()},
            {kind: HeldOut(**t) for kind, t in tensors.get("held_out", {}).items()},
        )
