"""One tower of one set of weights: all that a runtime needs to know to run it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from fewsight.embeddings import IMAGE, Array
from fewsight.encoders.backbones import Backbone
from fewsight.encoders.pixels import DECODE_MARGIN, Resizer, shrink
from fewsight.encoders.tokenizer import tokenizer_for
from fewsight.encoders.views import DEPTHS
from fewsight.files import digest

#: Raise it when a change to decoding, views, conversion or quantisation changes embeddings.
RECIPE = 1
PRECISIONS = ("auto", "int8", "bfloat16", "float32")


@dataclass(frozen=True, eq=False)
class TowerSpec:
    backbone: Backbone
    #: `image` or `text`.
    tower: str
    #: Low-rank updates, as `<parameter>.up` and `<parameter>.down`.
    adapters: Mapping[str, Array] = field(default_factory=dict)
    #: A smaller input size than the backbone's own.
    side: int | None = None

    @cached_property
    def fingerprint(self) -> str:
        adapters = [(name, digest(self.adapters[name].tobytes())) for name in sorted(self.adapters)]
        weights: tuple[object, ...] = (
            self.backbone.checksum,
            self.backbone.config,
            self.tower,
            adapters,
        )
        weights += (self.side,) if self.side else ()
        return digest(RECIPE, DEPTHS, DECODE_MARGIN, *weights)

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TowerSpec) and other.fingerprint == self.fingerprint

    def load(self) -> Any:
        """The tower as a torch module, adapters merged."""
        from fewsight.encoders.towers import build_tower, load_model

        return build_tower(load_model(self.backbone, self.side), self.tower, self.adapters)

    def probes(self, count: int, seed: int) -> Array:
        from fewsight.encoders.probes import probe_images, probe_texts

        if self.tower == IMAGE:
            pixels = np.stack([Resizer.of(self.backbone)(i) for i in probe_images(count, seed)])
            return shrink(pixels, self.side) if self.side else pixels
        tokenizer = tokenizer_for(self.backbone)
        return tokenizer([tokenizer.clean(text) for text in probe_texts(count, seed)])[0]


class Runtime(Protocol):
    """Runs a tower on some hardware."""

    #: Names the arithmetic, so that embeddings from another precision are not mixed in.
    precision: str

    @property
    def depth(self) -> int:
        """The number of blocks."""

    def run(self, inputs: Array, start: int = 0, stop: int | None = None) -> dict[str, Array]:
        """Run a range of blocks on pixels, tokens, or the state that block `start` takes.

        Gives the views in that range, and `state` when it stops before the end.
        """
