"""A linear layer on frozen [image ; text] features."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fewsight.embeddings import Array
from fewsight.heads.affine import Affine
from fewsight.heads.examples import Examples
from fewsight.tuning.loop import Record, make_optimiser, run_epoch, seeded_epochs
from fewsight.tuning.samplers import random_batches


def train_probe(
    examples: Examples, settings: Any, seed: int, validation: Examples | None = None
) -> tuple[Affine, list[Record]]:
    parts = [part for part in examples.parts if part in examples.views]
    copies = [torch.from_numpy(examples.training_copies(part)) for part in parts]
    labels = torch.from_numpy(examples.labels)
    # Rare classes count as much as common ones, as they do in every other head.
    importance = torch.from_numpy(len(examples) * examples.balance).float()
    weight = torch.zeros(sum(c.shape[2] for c in copies), len(examples.names), requires_grad=True)
    bias = torch.zeros(len(examples.names), requires_grad=True)
    optimiser = make_optimiser([weight, bias], settings)

    def step(features: Tensor, rows: Array) -> tuple[Tensor, Tensor]:
        logits = F.dropout(features[rows], settings.dropout) @ weight + bias
        smoothing = settings.label_smoothing
        losses = F.cross_entropy(logits, labels[rows], label_smoothing=smoothing, reduction="none")
        return (losses * importance[rows]).mean(), logits.argmax(dim=1) == labels[rows]

    def current() -> Affine:
        halves = np.split(weight.detach().numpy(), len(parts))
        return Affine(dict(zip(parts, halves, strict=True)), bias.detach().numpy())

    history = []
    for epoch, rng in seeded_epochs(0, settings.epochs, seed):
        features = torch.hstack([each[epoch % len(each)] for each in copies])
        batches = random_batches(len(examples), settings.batch_size, rng)
        history.append(run_epoch(partial(step, features), batches, optimiser, settings, epoch))
        if validation:
            right = current()(validation.views).argmax(axis=1) == validation.labels
            history[-1]["validation_accuracy"] = float(right.mean())
    return current(), history
