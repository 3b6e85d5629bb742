"""What this processor can do."""

import platform
from functools import cache

import numpy as np
import openvino as ov
from openvino import opset13 as ops


@cache
def core() -> ov.Core:
    return ov.Core()


def name() -> str:
    return str(core().get_property("CPU", "FULL_DEVICE_NAME"))


def has_bfloat16() -> bool:
    # The capability list also names bfloat16 where it is emulated, and slower than float32.
    return bool(core().get_property("CPU", "INFERENCE_PRECISION_HINT") == ov.Type.bf16)


@cache
def has_sound_int8() -> bool:
    """Whether the largest 8-bit products add up right. Without VNNI they saturate at 16 bits."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return False
    x = ops.parameter([1, 64, 64], np.float32)
    low, high = (ops.constant(np.float32(limit)) for limit in (0, 255))
    integers = ops.convert(ops.constant(np.full((64, 64), 127, np.int8)), "f32")
    weights = ops.multiply(integers, ops.constant(np.full((64, 1), 0.5, np.float32)))
    product = ops.matmul(ops.fake_quantize(x, low, high, low, high, 256), weights, False, True)
    run = core().compile_model(ov.Model([product], [x]), "CPU")
    result = run(np.full((1, 64, 64), 255, np.float32))[0]
    return bool(np.allclose(result, 64 * 255 * 127 * 0.5, rtol=0.01))
