"""Teaching the image tower to give, from a smaller picture, the views of the full one.

Resizing alone blurs the position embeddings, and with them the fixed places where a ViT keeps its
working memory. So those train too, beside adapters in every block.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewsight.embeddings import IMAGE, Array, is_middle
from fewsight.encoders.encoder import Encoder
from fewsight.heads.affine import Affine
from fewsight.progress import progress_bar
from fewsight.tuning.loop import run_epoch, seeded_epochs
from fewsight.tuning.samplers import random_batches
from fewsight.tuning.settings import Adapting
from fewsight.tuning.tunable import Tunable

EPOCHS, BATCH_SIZE, EVERY_BLOCK = 2, 8, 1000
SETTINGS = Adapting(
    epochs=EPOCHS, learning_rate=4e-4, rank=16, alpha=16, blocks=EVERY_BLOCK, attention=True
)
#: The position embeddings in timm and in open_clip.
POSITIONS = ("visual.trunk.pos_embed", "visual.positional_embedding")
#: Their learning rate is the adapters', times this, times their own deviation.
POSITION_PACE = 12
#: The weights of the losses on each middle view and on the class scores. The final view's is 1.
MIDDLE_WEIGHT, SCORES_WEIGHT = 0.1, 3.0


def distil(
    encoder: Encoder, pixels: Array, views: Mapping[str, Array], scores: Affine
) -> dict[str, Array]:
    """Adapters with which the small `pixels` give `views`, above all where `scores` reads them."""
    for _ in seeded_epochs(0, 1, 0):
        student = Tunable(encoder, [IMAGE], SETTINGS, side=pixels.shape[1]).eval()
    positions = {n: p for n, p in student.towers[IMAGE].named_parameters() if n in POSITIONS}
    before = {name: p.clone() for name, p in positions.items()}
    groups: list[dict[str, Any]] = [{"params": list(student.trainable().values())}]
    for p in positions.values():
        groups.append({"pace": POSITION_PACE * p.std().item(), "params": [p.requires_grad_()]})
    optimiser = torch.optim.Adam(groups, betas=(0.9, 0.95), fused=True)
    targets = {view: torch.tensor(x, device=student.device) for view, x in views.items()}
    # Only the differences between classes decide an answer.
    contrasts = {
        view: torch.tensor(w - w.mean(axis=1, keepdims=True), device=student.device)
        for view, w in scores.weights.items()
    }

    def with_scores(views: dict[str, Tensor]) -> dict[str, Tensor]:
        return views | {"scores": torch.stack([views[v] @ w for v, w in contrasts.items()]).sum(0)}

    targets = with_scores(targets)
    shares = {view: MIDDLE_WEIGHT if is_middle(view) else 1.0 for view in views}
    weights = {
        key: share / targets[key].var(0).mean().clamp(min=1e-12)
        for key, share in (shares | {"scores": SCORES_WEIGHT}).items()
    }

    def step(rows: Array) -> tuple[Tensor, Tensor]:
        outputs = with_scores(student.run(IMAGE, torch.tensor(pixels[rows], device=student.device)))
        losses = [w * (outputs[k] - targets[k][rows]).square().mean() for k, w in weights.items()]
        bar.update(len(rows))
        agrees = outputs["scores"].argmax(dim=1) == targets["scores"][rows].argmax(dim=1)
        return torch.stack(losses).sum(), agrees

    with progress_bar("Teaching the small tower", EPOCHS * len(pixels), "image") as bar:
        for epoch, rng in seeded_epochs(0, EPOCHS, 0):
            batches = random_batches(len(pixels), BATCH_SIZE, rng)
            run_epoch(step, batches, optimiser, SETTINGS, epoch)
    adapters = student.adapters()[IMAGE]
    for name, p in positions.items():
        moved = (p - before[name]).flatten(0, -2).numpy(force=True)
        adapters |= {f"{name}.up": np.eye(len(moved), dtype=np.float32), f"{name}.down": moved}
    return adapters
