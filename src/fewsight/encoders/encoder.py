"""A backbone, its adapters and the hardware they run on: items in, embeddings out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fewsight.embeddings import IMAGE, TEXT, Array, Embeddings
from fewsight.encoders.backbones import Backbone
from fewsight.encoders.cache import EmbeddingCache
from fewsight.encoders.devices import open_runtime, pick_device
from fewsight.encoders.pipeline import Batch, ImageRunner, Pipeline
from fewsight.encoders.spec import PRECISIONS, Runtime, TowerSpec
from fewsight.errors import FewsightError, listing
from fewsight.files import digest
from fewsight.items.item import Item
from fewsight.progress import progress_bar
from fewsight.threads import CORES


@dataclass(frozen=True)
class Hardware:
    """How an encoder runs. None of it is saved with a model."""

    device: str = "auto"
    precision: str = "auto"
    cache: bool = True

    def __post_init__(self) -> None:
        if self.precision not in PRECISIONS:
            raise FewsightError(
                f"The precision must be one of {listing(PRECISIONS)}, got {self.precision!r}."
            )

    @property
    def batch_size(self) -> int:
        return max(32, 8 * CORES) if pick_device(self.device) == "cpu" else 256


@dataclass(frozen=True)
class Encoder:
    backbone: Backbone
    hardware: Hardware = Hardware()
    #: For each tuned tower, its low-rank updates.
    adapters: Mapping[str, Mapping[str, Array]] = field(default_factory=dict)

    @cached_property
    def specs(self) -> dict[str, TowerSpec]:
        return {t: TowerSpec(self.backbone, t, self.adapters.get(t, {})) for t in (IMAGE, TEXT)}

    @property
    def width(self) -> int:
        return int(self.backbone.config["model_cfg"]["embed_dim"])

    def runtime(self, tower: str) -> Runtime:
        return open_runtime(self.specs[tower], self.hardware.device, self.hardware.precision)

    def fingerprint(self, tower: str) -> str:
        """Covers the weights, adapters, views, decoding and precision behind an embedding."""
        return digest(self.specs[tower].fingerprint, self.runtime(tower).precision)

    def with_adapters(self, adapters: Mapping[str, Mapping[str, Array]]) -> "Encoder":
        return replace(self, adapters=adapters)

    def uncached(self) -> "Encoder":
        return replace(self, hardware=replace(self.hardware, cache=False))

    def stream(self, items: Iterable[Item], runner: ImageRunner | None = None) -> Iterator[Batch]:
        """Embed items batch by batch. A fault in one item is that item's error.

        A `runner` takes the image tower's place. The cache knows nothing of it, and stays out.
        """
        with closing(EmbeddingCache(self.hardware.cache and not runner)) as cache:
            yield from Pipeline(self, cache, runner).batches(items)

    def embed(
        self, items: Iterable[Item], total: int | None = None
    ) -> tuple[Embeddings, list[str | None]]:
        """Embed all the items, and give each one's error."""
        parts, errors = [], []
        with progress_bar("Embedding", len(items) if isinstance(items, Sequence) else total) as bar:
            for batch in self.stream(items):
                parts.append(batch.embeddings)
                errors += batch.errors
                bar.update(len(batch.items))
        return Embeddings.join(parts), errors

    def embed_texts(self, texts: Sequence[str]) -> Array:
        """One row per text, of zeros where nothing in it can be read."""
        embeddings, _ = self.embed([Item(text=text) for text in texts])
        return embeddings.views.get(TEXT, np.zeros((len(texts), self.width), np.float32))
