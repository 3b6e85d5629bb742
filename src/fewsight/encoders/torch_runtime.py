"""The GPU runtime: the torch tower itself, on CUDA or Apple's MPS."""

from functools import cached_property
from typing import Any

import numpy as np
import torch

from fewsight.embeddings import IMAGE, Array
from fewsight.encoders.spec import TowerSpec
from fewsight.errors import FewsightError


class TorchRuntime:
    def __init__(self, spec: TowerSpec, precision: str, device: str) -> None:
        if precision == "int8":
            raise FewsightError(f"int8 runs on CPUs only. On {device}, use --precision auto.")
        try:
            self._device = torch.empty(0, device=device).device
        except (RuntimeError, AssertionError) as error:
            cause = str(error).splitlines()[0]
            raise FewsightError(f"Cannot use {device!r}: {cause}. Try --device cpu.") from error
        self._spec = spec
        self._dtype = (
            half_precision(self._device) if precision == "auto" else getattr(torch, precision)
        )
        self.precision = f"{self._device.type} {self._dtype}"
        self.batch_size = 32
        if self._device.type == "cuda":
            # A ViT-L/14 needs about 20 MB an image.
            self.batch_size = int(np.clip(torch.cuda.mem_get_info(self._device)[0] // 4e7, 8, 256))

    @cached_property
    def _tower(self) -> Any:
        return self._spec.load().to(self._device)

    @property
    def depth(self) -> int:
        return len(self._tower.blocks)

    def run(self, inputs: Array, start: int = 0, stop: int | None = None) -> dict[str, Array]:
        parts: list[dict[str, Array]] = []
        done = 0
        while done < len(inputs):
            batch = inputs[done : done + self.batch_size]
            try:
                parts.append(self._run(batch, start, stop))
                done += len(batch)
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise FewsightError("The GPU's memory is full. Try --device cpu.") from None
                self.batch_size = len(batch) // 2
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    @torch.inference_mode()
    def _run(self, batch: Array, start: int, stop: int | None) -> dict[str, Array]:
        if getattr(self._tower, "trims", False):
            batch = batch[:, : batch.argmax(axis=1).max() + 1]
        x = torch.tensor(batch, device=self._device)
        with torch.autocast(self._device.type, self._dtype, enabled=self._dtype != torch.float32):
            outputs = self._tower(x, start, stop) if self._spec.tower == IMAGE else self._tower(x)
        return {
            "state" if name == f"state{stop}" else name: values.float().cpu().numpy()
            for name, values in outputs.items()
            if name == f"state{stop}" or not name.startswith("state")
        }


def half_precision(device: torch.device) -> torch.dtype:
    native = device.type != "cuda" or torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native and device.type != "mps" else torch.float16
