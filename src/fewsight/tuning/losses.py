"""The supervised contrastive loss."""

import torch
from torch import Tensor
from torch.nn import functional as F


def supcon(projections: Tensor, labels: Tensor, temperature: float) -> Tensor:
    """The mean over the anchors that have a positive. With no such anchor, zero."""
    z = F.normalize(projections.float(), dim=1)
    itself = torch.eye(len(z), dtype=torch.bool, device=z.device)
    log_shares = (z @ z.T / temperature).masked_fill(itself, -1e9).log_softmax(dim=1)
    positives = (labels[:, None] == labels) & ~itself
    counts = positives.sum(dim=1)
    per_anchor = -(log_shares * positives).sum(dim=1) / counts.clamp(min=1)
    return per_anchor.sum() / (counts > 0).sum().clamp(min=1)
