"""An encoder and a head, which together turn items into probabilities."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from fewsight.embeddings import Array
from fewsight.encoders.encoder import Encoder
from fewsight.encoders.pipeline import Batch
from fewsight.heads.estimate import Estimate
from fewsight.heads.head import Head
from fewsight.items.item import Item, Label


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

    def predict(self, items: Iterable[Item]) -> Iterator[Predictions]:
        for batch in self.encoder.stream(items):
            yield Predictions(batch, *self.head.judge(batch.embeddings))
