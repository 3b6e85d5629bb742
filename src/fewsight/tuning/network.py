"""The towers with their adapters, and the two heads that train them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fewsight.embeddings import IMAGE, TEXT, Array
from fewsight.encoders.devices import pick_device
from fewsight.encoders.encoder import Encoder
from fewsight.encoders.openvino_cpu.processor import has_bfloat16
from fewsight.encoders.torch_runtime import half_precision
from fewsight.encoders.towers import build_tower, load_model
from fewsight.heads.affine import Affine
from fewsight.tuning.adapters import adapter_layers, adapter_weights, add_adapters

NAME_SCALE = 50.0
#: Embeddings have length one. This lets the classifier keep pace with the adapters.
FEATURE_SCALE = 30.0


class Network(nn.Module):
    def __init__(
        self, encoder: Encoder, settings: Any, names: Array, prompts: Array | None
    ) -> None:
        """`prompts` are the classes' tokens, needed only if the text tower trains too."""
        super().__init__()
        self.device = torch.device(pick_device(encoder.hardware.device))
        native = (
            has_bfloat16()
            if self.device.type == "cpu"
            else half_precision(self.device) == torch.bfloat16
        )
        self.halved = native and encoder.hardware.precision != "float32"
        model = load_model(encoder.backbone)
        wanted = (IMAGE,) if prompts is None else (IMAGE, TEXT)
        towers: Any = nn.ModuleDict({name: build_tower(model, name, {}) for name in wanted})
        self.towers = towers
        for tower in self.towers.values():
            for layer in tower.modules():
                if self.halved and isinstance(layer, nn.Linear):
                    layer.bfloat16()
            add_adapters(tower, settings)
        self.start = max(0, len(self.towers[IMAGE].blocks) - settings.blocks)

        from_names = settings.start == "names" or prompts is not None
        self.names = torch.tensor(names * from_names, device=self.device)
        self.prompts = None if prompts is None else torch.tensor(prompts, device=self.device)
        self.classifier = nn.Linear(encoder.width, len(names))
        nn.init.zeros_(self.classifier.weight)
        nn.init.zeros_(self.classifier.bias)
        hidden = nn.Linear(encoder.width, encoder.width)
        self.projection = nn.Sequential(
            hidden, nn.ReLU(), nn.Linear(encoder.width, settings.projection)
        )
        self.to(self.device)

    def trainable(self) -> dict[str, Tensor]:
        return {name: p for name, p in self.named_parameters() if p.requires_grad}

    def views(self, states: Array) -> dict[str, Tensor]:
        """The image views from the adapted blocks on."""
        x = torch.from_numpy(states).to(self.device)
        if self.start:
            x = x.bfloat16() if self.halved else x.float()
        outputs = self._run(IMAGE, x, self.start)
        return {name: v for name, v in outputs.items() if not name.startswith("state")}

    def texts(self, tokens: Tensor) -> Tensor:
        if self.towers[TEXT].trims:
            tokens = tokens[:, : int(tokens.argmax(dim=1).max()) + 1]
        return self._run(TEXT, tokens.to(self.device))[TEXT]

    def class_weights(self) -> Tensor:
        names = self.names if self.prompts is None else self.texts(self.prompts)
        return (NAME_SCALE * names + FEATURE_SCALE * self.classifier.weight).T

    def logits(self, features: Tensor) -> Tensor:
        return features @ self.class_weights() + self.classifier.bias

    @torch.no_grad()
    def head(self) -> Affine:
        weights, bias = self.class_weights(), self.classifier.bias
        return Affine({IMAGE: weights.numpy(force=True)}, np.array(bias.numpy(force=True)))

    def set_strength(self, strength: float) -> None:
        for layer in adapter_layers(self.towers).values():
            layer.set_scale("default", strength)

    def adapters(self) -> dict[str, dict[str, Array]]:
        return {name: adapter_weights(tower) for name, tower in self.towers.items()}

    def _run(self, tower: str, *inputs: Any) -> dict[str, Tensor]:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.halved):
            outputs = self.towers[tower](*inputs)
        return {
            k: v if k.startswith("state") else F.normalize(v.float()) for k, v in outputs.items()
        }
