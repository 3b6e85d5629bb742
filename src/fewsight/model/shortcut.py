"""The cheap first look that `accelerate` learns: the tower on a smaller picture, with exits."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fewsight.embeddings import IMAGE, TEXT, Array, unit
from fewsight.encoders.devices import open_runtime
from fewsight.encoders.encoder import Encoder
from fewsight.encoders.pipeline import Views, split_views
from fewsight.encoders.pixels import shrink
from fewsight.encoders.spec import Runtime, TowerSpec
from fewsight.heads.exits import Exit
from fewsight.threads import one_blas_thread

#: The view that holds an exit's class scores, in place of the image's embeddings.
SCORES = "exit"


@dataclass(frozen=True)
class Shortcut:
    side: int
    #: What the tower learnt at that size, on top of any adapters that the encoder has.
    adapters: dict[str, Array]
    #: By the number of blocks before each.
    exits: dict[int, Exit]
    #: A spec's fingerprint reads every adapter, which is too slow to do for each batch.
    _specs: dict[TowerSpec, TowerSpec] = field(default_factory=dict, init=False, repr=False)

    def tower(self, encoder: Encoder) -> Runtime:
        if (full := encoder.specs[IMAGE]) not in self._specs:
            adapters = _summed(full.adapters, self.adapters)
            self._specs[full] = replace(full, adapters=adapters, side=self.side)
        return open_runtime(self._specs[full], encoder.hardware.device, encoder.hardware.precision)

    def run(self, encoder: Encoder, pixels: Array, texts: Array) -> list[Views]:
        """Scores for the items that leave by an exit, and the full views for the rest."""
        results: dict[int, Views] = {}
        rows, state, start = np.arange(len(pixels)), shrink(pixels, self.side), 0
        views = {TEXT: texts}
        for stop, way_out in sorted(self.exits.items()):
            outputs = self.tower(encoder).run(state, start, stop)
            state, start = outputs.pop("state", state), stop
            views |= {name: unit(values) for name, values in outputs.items()}
            with one_blas_thread():
                scores, leaves = way_out.judge({k: v.astype(np.float64) for k, v in views.items()})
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
        return {"side": np.array([self.side]), "adapters": self.adapters, "exits": exits}

    @classmethod
    def from_tensors(cls, tensors: dict[str, Any]) -> "Shortcut":
        exits = {int(stop): Exit.from_tensors(t) for stop, t in tensors["exits"].items()}
        return cls(int(tensors["side"][0]), tensors.get("adapters", {}), exits)


def _summed(first: Mapping[str, Array], second: Mapping[str, Array]) -> dict[str, Array]:
    """Two low-rank updates of one parameter add up when their factors stand side by side."""
    shared = {
        name: np.concatenate([first[name], second[name]], axis=1 if name.endswith(".up") else 0)
        for name in first.keys() & second.keys()
    }
    return {**first, **second, **shared}
