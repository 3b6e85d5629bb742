"""Turning a torch tower into OpenVINO files. This is the CPU path's only use of torch."""

import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
import torch
from safetensors.numpy import save_file

from fewsight.encoders.openvino_cpu.pooling import fold_pool
from fewsight.encoders.spec import TowerSpec

CHECK_PROBES = 6


class _AsTuple(torch.nn.Module):
    def __init__(self, tower: Any) -> None:
        super().__init__()
        self.tower = tower

    def forward(self, inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(self.tower(inputs).values())


def convert(spec: TowerSpec, folder: Path) -> None:
    """Write the float32 graph, and torch's answers on some probes to check it against."""
    tower = spec.load()
    probes = spec.probes(CHECK_PROBES, seed=1)
    trims = getattr(tower, "trims", False)
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = tower(torch.from_numpy(probes))
        fold_pool(tower)
        shape = [1, *([-1] if trims else probes.shape[1:])]
        example = torch.from_numpy(probes[:1])
        traced = torch.jit.trace(_AsTuple(tower).eval(), example, check_trace=False)
        model = ov.convert_model(traced, example_input=example, input=[ov.PartialShape(shape)])
    for output, name in zip(model.outputs, expected, strict=True):
        output.get_tensor().set_names({name})
    folder.mkdir()
    ov.save_model(model, folder / "model.xml", compress_to_fp16=False)
    views = {k: np.ascontiguousarray(v) for k, v in expected.items() if not k.startswith("state")}
    save_file({"inputs": probes, **views}, folder / "probes.safetensors")
    (folder / "tower.json").write_text(json.dumps({"depth": len(tower.blocks), "trims": trims}))
