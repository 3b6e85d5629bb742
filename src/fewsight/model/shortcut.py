"""The cheap first look that `accelerate` learns: the tower on a smaller picture, with exits."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewsight.embeddings import IMAGE, TEXT, Array, unit
from fewsight.encoders.devices import open_runtime
from fewsight.encoders.encoder import Encoder
from fewsight.encoders.pipeline import Views, split_views
from fewsight.encoders.pixels import shrink
from fewsight.encoders.spec import Runtime
from fewsight.heads.exits import Exit

#: The view that holds an exit's class scores, in place of the image's embeddings.
SCORES = "exit"


def small_tower(encoder: Encoder, side: int) -> Runtime:
    hardware = encoder.hardware
    return open_runtime(
        replace(encoder.specs[IMAGE], side=side), hardware.device, hardware.precision
    )


@dataclass(frozen=True)
class Shortcut:
    side: int
    #: By the number of blocks before each.
    exits: dict[int, Exit]

    def run(self, encoder: Encoder, pixels: Array, texts: Array) -> list[Views]:
        """Scores for the items that leave by an exit, and the full views for the rest."""
        results: dict[int, Views] = {}
        rows, state, start = np.arange(len(pixels)), shrink(pixels, self.side), 0
        views = {TEXT: texts}
        for stop, way_out in sorted(self.exits.items()):
            outputs = small_tower(encoder, self.side).run(state, start, stop)
            state, start = outputs.pop("state", state), stop
            views |= {name: unit(values) for name, values in outputs.items()}
            scores, leaves = way_out.judge(
                {name: v.astype(np.float64) for name, v in views.items()}
            )
            results |= {r: {SCORES: s} for r, s in zip(rows[leaves], scores[leaves], strict=True)}
            rows, state = rows[~leaves], state[~leaves]
            views = {name: values[~leaves] for name, values in views.items()}
            if not len(rows):
                break
        else:
            results |= zip(rows, split_views(encoder.runtime(IMAGE).run(pixels[rows])), strict=True)
        return [results[row] for row in range(len(pixels))]

    def tensors(self) -> dict[str, Any]:
        exits = {str(stop): way_out.tensors() for stop, way_out in self.exits.items()}
        return {"side": np.array([self.side]), "exits": exits}

    @classmethod
    def from_tensors(cls, tensors: dict[str, Any]) -> "Shortcut":
        exits = {int(stop): Exit.from_tensors(t) for stop, t in tensors["exits"].items()}
        return cls(int(tensors["side"][0]), exits)
