"""A backbone's towers with adapters in them, on the device and in the precision that train best."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fewsight.embeddings import Array
from fewsight.encoders.devices import pick_device
from fewsight.encoders.encoder import Encoder
from fewsight.encoders.openvino_cpu.processor import has_bfloat16
from fewsight.encoders.torch_runtime import half_precision
from fewsight.encoders.towers import build_tower, load_model
from fewsight.tuning.adapters import adapter_weights, add_adapters


class Tunable(nn.Module):
    def __init__(
        self, encoder: Encoder, wanted: Sequence[str], settings: Any, side: int | None = None
    ) -> None:
        super().__init__()
        self.device = torch.device(pick_device(encoder.hardware.device))
        native = (
            has_bfloat16()
            if self.device.type == "cpu"
            else half_precision(self.device) == torch.bfloat16
        )
        self.halved = native and encoder.hardware.precision != "float32"
        model = load_model(encoder.backbone, side)
        towers: Any = nn.ModuleDict(
            {name: build_tower(model, name, encoder.specs[name].adapters) for name in wanted}
        )
        self.towers = towers
        for tower in self.towers.values():
            for layer in tower.modules():
                if self.halved and isinstance(layer, nn.Linear):
                    layer.bfloat16()
            add_adapters(tower, settings)
        self.to(self.device)

    def trainable(self) -> dict[str, Tensor]:
        return {name: p for name, p in self.named_parameters() if p.requires_grad}

    def adapters(self) -> dict[str, dict[str, Array]]:
        return {name: adapter_weights(tower) for name, tower in self.towers.items()}

    def run(self, tower: str, *inputs: Any) -> dict[str, Tensor]:
        """A tower's views, of length one."""
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.halved):
            outputs = self.towers[tower](*inputs)
        return {k: F.normalize(v.float()) for k, v in outputs.items() if not k.startswith("state")}
