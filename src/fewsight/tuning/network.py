"""The towers with their adapters, and the two heads that train them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fewsight.embeddings import IMAGE, TEXT, Array
from fewsight.encoders.encoder import Encoder
from fewsight.heads.affine import Affine
from fewsight.tuning.adapters import adapter_layers
from fewsight.tuning.tunable import Tunable

NAME_SCALE = 50.0
#: Embeddings have length one. This lets the classifier keep pace with the adapters.
FEATURE_SCALE = 30.0


class Network(Tunable):
    def __init__(
        self, encoder: Encoder, settings: Any, names: Array, prompts: Array | None
    ) -> None:
        """`prompts` are the classes' tokens, needed only if the text tower trains too."""
        super().__init__(encoder, [IMAGE] if prompts is None else [IMAGE, TEXT], settings)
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

    def views(self, states: Array) -> dict[str, Tensor]:
        """The image views from the adapted blocks on."""
        x = torch.from_numpy(states).to(self.device)
        if self.start:
            x = x.bfloat16() if self.halved else x.float()
        return self.run(IMAGE, x, self.start)

    def texts(self, tokens: Tensor) -> Tensor:
        if self.towers[TEXT].trims:
            tokens = tokens[:, : int(tokens.argmax(dim=1).max()) + 1]
        return self.run(TEXT, tokens.to(self.device))[TEXT]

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
