"""What a head learns from, and how it is split to test itself."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fewsight.embeddings import IMAGE, KINDS, Array, Embeddings
from fewsight.heads.affine import Affine


@dataclass(frozen=True)
class Examples:
    embeddings: Embeddings
    #: Each example's class, as an index.
    labels: Array
    #: One embedding per class, of its name or description.
    names: Array
    kind: str = "image+text"
    #: Image embeddings of augmented copies, as copies × examples × width.
    augmented: Array | None = None
    #: For a tuned encoder, the mask of the examples that it was not tuned on.
    unseen: Array | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Any) -> "Examples":
        return replace(
            self,
            embeddings=self.embeddings[rows],
            labels=self.labels[rows],
            augmented=None if self.augmented is None else self.augmented[:, rows],
            unseen=None if self.unseen is None else self.unseen[rows],
        )

    @property
    def views(self) -> dict[str, Array]:
        return self.embeddings.views

    @property
    def parts(self) -> tuple[str, ...]:
        return KINDS[self.kind]

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.labels, minlength=len(self.names))

    @cached_property
    def balance(self) -> Array:
        """Weights that sum to one, and give each class that has examples the same share."""
        return 1 / self.counts[self.labels] / np.count_nonzero(self.counts)

    @cached_property
    def one_hot(self) -> Array:
        return (self.labels[:, None] == np.arange(len(self.names))).astype(np.float32)

    @cached_property
    def ranks(self) -> Array:
        """Each example's place within its class. Copies share a place, whatever their labels."""
        _, first, copy_of = np.unique(
            self.embeddings.identities(self.kind), return_index=True, return_inverse=True
        )
        return ranks_within(self.labels[first])[copy_of]

    @cached_property
    def testable(self) -> Array:
        """The examples whose class has another, and which the encoder was not tuned on."""
        varied = np.zeros(len(self.names), bool)
        first = np.zeros(len(self.names), int)
        first[self.labels] = self.ranks
        varied[self.labels[self.ranks != first[self.labels]]] = True
        return varied[self.labels] & (True if self.unseen is None else self.unseen)

    def training_copies(self, part: str) -> Array:
        """A view as copies × examples × width: the augmented copies, or the view alone."""
        has_copies = part == IMAGE and self.augmented is not None
        return np.asarray(self.augmented) if has_copies else self.views[part][None]

    def folds(self, most: int) -> list[Array]:
        """Masks that each hold out an equal share of every class."""
        fold = self.ranks % most
        return [fold == index for index in np.unique(fold)]

    def of_kind(self, kind: str) -> tuple["Examples", Array]:
        """The examples as items of one kind, and the mask of those that have any part of it."""
        rows = np.any([self.embeddings.has(part) for part in KINDS[kind]], axis=0)
        views = self.embeddings.only(kind)
        views = Embeddings({n: v for n, v in views.views.items() if views.has(n).any()}, views.keys)
        seen = replace(self, embeddings=views, kind=kind)
        return (seen if rows.all() else seen[rows]), rows


@dataclass(frozen=True)
class Expert:
    """A way of scoring classes, with the scores that it gives examples it has not seen."""

    scores: Affine
    held_out: Array
    #: From 0 to 1, how far the class names proved to describe the examples, if that was tested.
    name_trust: float | None = None


def ranks_within(labels: Array) -> Array:
    """0 for the first row of each label, 1 for the second, and so on."""
    order = np.argsort(labels, kind="stable")
    ranks = np.empty(len(labels), int)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks
