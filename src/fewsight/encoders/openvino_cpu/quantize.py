"""Static int8 for the linear layers in a transformer's blocks.

Each input channel gets a step of its own, which the weights absorb. A few channels of a ViT
are a thousand times larger than the rest, and one step for all would erase the others.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import openvino as ov
from openvino import opset13 as ops

from fewsight.embeddings import Array

# A channel that was quiet in calibration may be loud on other input, so none gets a narrower
# range than this quantile of its layer. After GELU, most channels are quiet most of the time.
FLOOR, FLOOR_AFTER_GELU = 0.9, 0.99
HEADROOM = 1.25


def quantize(model: ov.Model, samples: Iterable[Array]) -> None:
    """Rewrite `model` in place, with ranges measured on `samples`."""
    layers = [node for node in model.get_ordered_ops() if _is_block_linear(node)]
    # The first MLP's output holds the faint detail of low-contrast pictures. It stays in float.
    if first := next((layer for layer in layers if _follows_gelu(layer)), None):
        layers.remove(first)
    # Q, K and V read the same input, which is quantised once.
    readers = defaultdict(list)
    for layer in layers:
        readers[layer.input_value(0).get_node().get_name()].append(layer)
    groups = list(readers.values())
    if not groups:
        return
    ranges = _measure(model, [group[0] for group in groups], samples)
    for group, (low, high, mean) in zip(groups, ranges, strict=True):
        start, step = _grid(low, high, _follows_gelu(group[0]))
        limits = (start[None, None], (start + 255 * step)[None, None], 0, 255)
        codes = ops.fake_quantize(group[0].input_value(0), *map(_constant, limits), 256)
        for layer in group:
            _replace(layer, codes, start, step, mean)
    model.validate_nodes_and_infer_types()


def _is_block_linear(node: Any) -> bool:
    return bool(
        node.get_type_name() == "MatMul"
        and "blocks." in node.get_friendly_name()
        and node.get_attributes()["transpose_b"]
        # A layer for the class token alone is cheap, and has too few values to calibrate on.
        and node.input_value(0).get_partial_shape()[1] != 1
        and node.input_value(1).get_node().get_type_name() == "Constant"
    )


def _weight(layer: Any) -> Array:
    return np.asarray(layer.input_value(1).get_node().data)


def _follows_gelu(layer: Any) -> bool:
    outputs, inputs = _weight(layer).shape
    return bool(inputs > outputs)


def _measure(model: ov.Model, layers: list[Any], samples: Iterable[Array]) -> list[list[Array]]:
    """The lowest, highest and mean value of each layer's input channels."""
    taps = ov.Model([layer.input_value(0) for layer in layers], model.get_parameters())
    run = ov.compile_model(taps, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    seen: list[list[Any]] = [[] for _ in layers]
    for sample in samples:
        for record, values in zip(seen, run(sample, share_outputs=True).to_tuple(), strict=True):
            rows = values.reshape(-1, values.shape[-1])
            record.append((rows.min(0), rows.max(0), rows.mean(0)))
    return [[s[:, 0].min(0), s[:, 1].max(0), s[:, 2].mean(0)] for s in map(np.array, seen)]


def _grid(low: Array, high: Array, after_gelu: bool) -> tuple[Array, Array]:
    """The first of each channel's 256 values, and the step between them."""
    span = np.maximum(high - low, 1e-3)
    floor = FLOOR_AFTER_GELU if after_gelu else FLOOR
    step = np.maximum(span, np.quantile(span, floor)) * HEADROOM / 255
    # Zero lies on the grid: otherwise thousands of near-zero channels err in the same direction.
    if after_gelu:
        return np.floor(low.min() / step) * step, step
    return np.round((low + high) / 2 / step - 127.5) * step, step


def _replace(layer: Any, codes: Any, start: Array, step: Array, mean: Array) -> None:
    weight = _weight(layer)
    scale = np.maximum(np.abs(weight * step).max(axis=1, keepdims=True), 1e-12) / 127
    integers = np.rint(weight * step / scale).astype(np.int8)
    # The bias restores the offset, and cancels the rounding error at the mean input.
    bias = weight @ mean - (integers * scale) @ ((mean - start) / step)

    weights = ops.multiply(ops.convert(ops.constant(integers), "f32"), _constant(scale))
    after = next(iter(layer.output(0).get_target_inputs())).get_node()
    if after.get_type_name() == "Add" and hasattr(after.input_value(1).get_node(), "data"):
        layer, bias = after, bias + after.input_value(1).get_node().data
    product = ops.matmul(codes, weights, False, True)
    layer.output(0).replace(ops.add(product, _constant(bias)).output(0))


def _constant(value: Any) -> Any:
    return ops.constant(np.asarray(value, np.float32))
