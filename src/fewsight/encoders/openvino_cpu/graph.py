"""Running a range of a converted tower's blocks, with one item per core at a time."""

import threading
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
from openvino import opset13 as ops

from fewsight.embeddings import Array
from fewsight.encoders.openvino_cpu import processor
from fewsight.threads import CORES


class Graph:
    def __init__(self, file: Path, precision: str, start: int = 0, stop: int | None = None) -> None:
        halved = precision != "float32" and processor.has_bfloat16()
        options = {
            "INFERENCE_PRECISION_HINT": "bf16" if halved else "f32",
            "NUM_STREAMS": CORES,
            "INFERENCE_NUM_THREADS": CORES,
            "ENABLE_CPU_PINNING": False,
        }
        model, self._names = _cut(processor.core().read_model(file), start, stop)
        self._queue = ov.AsyncInferQueue(processor.core().compile_model(model, "CPU", options))
        self._queue.set_callback(_collect)
        self._lock = threading.Lock()

    def __call__(self, pieces: list[Array]) -> dict[str, Array]:
        results: list[list[Array]] = [[] for _ in pieces]
        with self._lock:
            for piece, result in zip(pieces, results, strict=True):
                self._queue.start_async(piece, result)
            self._queue.wait_all()
        return dict(zip(self._names, map(np.concatenate, zip(*results, strict=True)), strict=True))


def _collect(request: Any, result: list[Array]) -> None:
    result.extend(tensor.data.copy() for tensor in request.output_tensors)


def _cut(model: ov.Model, start: int, stop: int | None) -> tuple[ov.Model, list[str]]:
    """The part of the graph between two states. Its outputs are in the order of the blocks."""
    nodes = {o.get_any_name(): o.get_node().input_value(0) for o in model.outputs}
    names = list(nodes)
    # Each state comes just before the views that are taken from it.
    states = [i for i, name in enumerate(names) if name.startswith("state")]
    ends = [0, *states[1:], len(names) - 1, len(names)]
    chosen = names[ends[start] : len(names) if stop is None else ends[stop]]
    outputs = {name: nodes[name] for name in chosen if not name.startswith("state")}
    if stop is not None:
        outputs["state"] = nodes[f"state{stop}"]
    parameters = model.get_parameters()
    if start:
        state = nodes[f"state{start}"]
        parameters = [ops.parameter(state.get_partial_shape(), np.float32)]
        state.replace(parameters[0].output(0))
    return ov.Model(list(outputs.values()), parameters), list(outputs)
