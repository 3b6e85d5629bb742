"""Embeddings: named views of items, with a mask for the items that lack one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

IMAGE, TEXT = "image", "text"
#: What an item can have. Heads keep a rule for each.
KINDS: dict[str, tuple[str, ...]] = {IMAGE: (IMAGE,), TEXT: (TEXT,), "image+text": (IMAGE, TEXT)}


def modality(view: str) -> str:
    """`image` for the view `image`, and for `image@33.mean`, taken a third of the way in."""
    return view.partition("@")[0]


def is_middle(view: str) -> bool:
    return view != modality(view)


def unit(vectors: Array) -> Array:
    """Scale each row to length one. A row of zeros stays as it is."""
    length = np.linalg.norm(vectors, axis=-1, keepdims=True)
    scaled: Array = vectors / np.maximum(length, 1e-12)
    return scaled


@dataclass(frozen=True)
class Embeddings:
    #: For each view, one row per item: of length one, or zeros where the item lacks the view.
    views: dict[str, Array]
    #: For each item, a digest of its image and one of its text, empty for a part that it lacks.
    keys: Array

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: Any) -> "Embeddings":
        return Embeddings({name: v[rows] for name, v in self.views.items()}, self.keys[rows])

    def has(self, name: str) -> Array:
        """The mask of the items that have a view, or all the parts of a kind."""
        mask = np.ones(len(self), dtype=bool)
        for view in KINDS.get(name, (name,)):
            mask &= self.views[view].any(axis=1) if view in self.views else False
        return mask

    def is_kind(self, kind: str) -> Array:
        """The mask of the items that have the parts of `kind` and no other."""
        image, text = (self.has(part) == (part in KINDS[kind]) for part in (IMAGE, TEXT))
        mask: Array = image & text
        return mask

    def identities(self, kind: str = "image+text") -> Array:
        """What copies of an item share: its image where `kind` reads one, or else its text."""
        image, text = self.keys.T
        return text if kind == TEXT else np.where(image != "", image, text)

    def only(self, kind: str) -> "Embeddings":
        """The same items, as if they had nothing but the parts of `kind`."""
        views = {name: v for name, v in self.views.items() if modality(name) in KINDS[kind]}
        return Embeddings(views, self.keys)

    @staticmethod
    def join(parts: Sequence["Embeddings"]) -> "Embeddings":
        widths = {name: v.shape[1] for part in parts for name, v in part.views.items()}
        views = {
            name: np.concatenate(
                [p.views.get(name, np.zeros((len(p), width), np.float32)) for p in parts]
            )
            for name, width in sorted(widths.items())
        }
        return Embeddings(views, np.concatenate([p.keys for p in parts] or [np.zeros((0, 2), str)]))
