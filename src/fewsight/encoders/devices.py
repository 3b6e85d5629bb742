"""Picking the hardware, and the runtime that drives it."""

import os
import platform
import shutil
from functools import cache, lru_cache

from fewsight.encoders.spec import Runtime, TowerSpec


@cache
def pick_device(device: str) -> str:
    if device != "auto":
        return device
    # Importing torch takes seconds, so first look for a sign that a GPU could be there.
    apple = platform.system() == "Darwin" and platform.machine() == "arm64"
    if not (apple or shutil.which("nvidia-smi") or os.path.exists("/dev/nvidiactl")):
        return "cpu"
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


@lru_cache(maxsize=6)
def open_runtime(spec: TowerSpec, device: str, precision: str) -> Runtime:
    if pick_device(device) == "cpu":
        from fewsight.encoders.openvino_cpu.runtime import OpenVinoRuntime

        return OpenVinoRuntime(spec, precision)
    from fewsight.encoders.torch_runtime import TorchRuntime

    return TorchRuntime(spec, precision, pick_device(device))
