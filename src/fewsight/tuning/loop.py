"""The training loop that the linear probe and LoRA share."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewsight.embeddings import Array
from fewsight.errors import FewsightError
from fewsight.tuning.schedules import learning_rate

Record = dict[str, float]
#: From a batch's rows to its loss, and the mask of those that were predicted right.
Step = Callable[[Array], tuple[Tensor, Tensor]]


def make_optimiser(parameters: Sequence[Tensor], settings: Any) -> torch.optim.Optimizer:
    return torch.optim.AdamW(parameters, weight_decay=settings.weight_decay, fused=True)


def seeded_epochs(first: int, last: int, seed: int) -> Iterator[tuple[int, np.random.Generator]]:
    """Each epoch draws from its own seed, so a resumed run repeats an unbroken one."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        for epoch in range(first, last):
            rng = np.random.default_rng([abs(seed), epoch])
            torch.default_generator.manual_seed(torch_seed := int(rng.integers(2**62)))
            if torch.cuda.is_initialized():
                torch.cuda.manual_seed_all(torch_seed)
            yield epoch, rng


def run_epoch(
    step: Step, batches: list[Array], optimiser: torch.optim.Optimizer, settings: Any, epoch: int
) -> Record:
    """A group of parameters with a `pace` learns at that multiple of the rate."""
    parameters = [p for group in optimiser.param_groups for p in group["params"]]
    totals = np.zeros(3)
    for index, rows in enumerate(batches):
        progress = (epoch + (index + 0.5) / len(batches)) / settings.epochs
        peak, final = settings.learning_rate, settings.final_learning_rate
        rate = learning_rate(peak, final, settings.warmup, progress)
        for group in optimiser.param_groups:
            group["lr"] = rate * group.get("pace", 1)
        loss, right = step(rows)
        optimiser.zero_grad()
        loss.backward()
        gradients = [p.grad for p in parameters if p.grad is not None]
        norm = torch.nn.utils.get_total_norm(gradients)
        optimiser.step()
        totals += len(rows) * np.array([loss.item(), right.float().mean().item(), norm.item()])
    if not np.isfinite(totals).all():
        raise FewsightError("Training diverged. Lower it with --set learning_rate=…")
    means = (totals / sum(map(len, batches))).tolist()
    record = dict(zip(("loss", "accuracy", "gradient_norm"), means, strict=True))
    return {"epoch": epoch + 1, **record, "learning_rate": rate}
