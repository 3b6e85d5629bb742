"""An encoder and a head, which together turn items into probabilities."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from fewsight.embeddings import IMAGE, TEXT, Array, Embeddings
from fewsight.encoders.encoder import Encoder
from fewsight.encoders.pipeline import Batch
from fewsight.heads.affine import softmax
from fewsight.heads.estimate import Estimate
from fewsight.heads.head import Head
from fewsight.items.item import Item, Label
from fewsight.model.shortcut import SCORES, Shortcut
from fewsight.threads import one_blas_thread


@dataclass(frozen=True)
class Predictions:
    #: The items, with their row numbers, embeddings and errors.
    batch: Batch
    #: One row per item, of NaN where it could not be judged.
    probabilities: Array
    unfamiliar: Array


@dataclass(frozen=True)
class Model:
    classes: list[Label]
    #: For each class, what the text encoder read in place of its name, if anything.
    descriptions: list[str | None]
    encoder: Encoder
    head: Head
    method: str
    settings: dict[str, Any]
    #: The number of examples in each class.
    counts: list[int]
    #: Short digests of the examples, to notice them in test data.
    seen: Array
    estimate: Estimate | None = None
    history: list[dict[str, float]] = field(default_factory=list)
    shortcut: Shortcut | None = None

    @property
    def parts(self) -> list[str]:
        """What the examples had: images, texts or both. With no examples, images."""
        return [part for part in (IMAGE, TEXT) if part in self.head.held_out] or [IMAGE]

    def has_seen(self, embeddings: Embeddings) -> Array:
        """The mask of the items that were among the examples."""
        return np.isin(short_digests(embeddings), self.seen)

    def warm_up(self) -> None:
        """Convert and compile now, so that the first real item does not wait for it."""
        for part in self.parts:
            list(
                self.predict([Item(Image.new("RGB", (8, 8))) if part == IMAGE else Item(text="a")])
            )

    def predict(self, items: Iterable[Item]) -> Iterator[Predictions]:
        runner = partial(self.shortcut.run, self.encoder) if self.shortcut else None
        for batch in self.encoder.stream(items, runner):
            with one_blas_thread():
                probabilities, unfamiliar = self.head.judge(batch.embeddings)
            if (early := batch.embeddings.has(SCORES)).any():
                probabilities[early] = softmax(batch.embeddings.views[SCORES][early])
                # An exit vouches for the image. If the examples had none, the text still decides.
                unfamiliar[early] &= IMAGE not in self.head.familiarity
            yield Predictions(batch, probabilities, unfamiliar)


def short_digests(embeddings: Embeddings) -> Array:
    return np.array([int(key[:15] or "0", 16) for key in embeddings.identities()], np.int64)
