"""Putting peft's LoRA layers into a tower, and taking their weights out again."""

import re
from typing import Any

import peft
import torch
from torch import Tensor, nn

from fewsight.embeddings import Array
from fewsight.errors import FewsightError

# open_clip's names, then timm's. open_clip keeps Q, K and V in one bare parameter.
MLP = r"mlp\.(c_fc|c_proj|fc1|fc2)\.weight"
ATTENTION = r"attn\.(in_proj_weight|qkv\.weight)"


def add_adapters(tower: Any, settings: Any) -> None:
    """Adapt the last blocks in place. Only the adapters are left to train, in float32."""
    patterns = [p for p, wanted in ((MLP, settings.mlp), (ATTENTION, settings.attention)) if wanted]
    last = {id(p) for block in list(tower.blocks)[-settings.blocks :] for p in block.parameters()}
    names = [
        name
        for name, parameter in tower.named_parameters()
        if id(parameter) in last and any(re.search(f"blocks\\.\\d+\\.{p}$", name) for p in patterns)
    ]
    if not names:
        raise FewsightError(
            "lora adapts a transformer's MLP or attention layers, and found none to adapt. "
            "Use a ViT backbone such as siglip2-b16, or --method auto."
        )
    config = peft.LoraConfig(
        r=settings.rank,
        lora_alpha=settings.alpha,
        target_modules=[n.removesuffix(".weight") for n in names if n.endswith(".weight")],
        target_parameters=[n for n in names if not n.endswith(".weight")] or None,
    )
    peft.inject_adapter_in_model(config, tower)
    for layer in adapter_layers(tower).values():
        layer.lora_A.float()
        layer.lora_B.float()
        # Under autocast this would only copy each input to float32 and back.
        layer.cast_input_dtype_enabled = False
        if settings.dropout and not hasattr(layer, "parameter_name"):
            layer.lora_dropout["default"] = PooledDropout(settings.dropout)


def adapter_weights(tower: nn.Module) -> dict[str, Array]:
    """For each adapted parameter, two factors whose product is its update."""
    weights = {}
    for path, layer in adapter_layers(tower).items():
        name = f"{path}.{getattr(layer, 'parameter_name', 'weight')}"
        up = layer.lora_B["default"].weight * layer.scaling["default"]
        weights[f"{name}.up"] = up.numpy(force=True).copy()
        weights[f"{name}.down"] = layer.lora_A["default"].weight.numpy(force=True).copy()
    return weights


def adapter_layers(tower: nn.Module) -> dict[str, Any]:
    return {n: m for n, m in tower.named_modules() if isinstance(m, peft.tuners.lora.LoraLayer)}


class PooledDropout(nn.Module):
    """Dropout whose mask is a random window on one long mask, drawn once.

    Drawing a fresh mask takes a quarter of a training step on a CPU.
    """

    SLACK = 1 << 20

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self.pool = torch.empty(0)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        if len(self.pool) < x.numel() + self.SLACK:
            draws = torch.rand(x.numel() + self.SLACK, generator=torch.Generator().manual_seed(0))
            self.pool = ((draws >= self.rate) / (1 - self.rate)).to(x)
        start = int(torch.randint(self.SLACK, ()))
        return x * self.pool[start : start + x.numel()].view(x.shape)
