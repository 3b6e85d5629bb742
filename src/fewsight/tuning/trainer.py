"""Training the adapters, with a checkpoint after every epoch."""

import pickle
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fewsight.embeddings import IMAGE, Array
from fewsight.encoders.encoder import Encoder
from fewsight.files import atomic, cache_dir, digest
from fewsight.items.item import Picture
from fewsight.progress import log, progress_bar
from fewsight.tuning.loop import Record, make_optimiser, run_epoch, seeded_epochs
from fewsight.tuning.losses import supcon
from fewsight.tuning.network import Network
from fewsight.tuning.samplers import random_batches, stratified_batches
from fewsight.tuning.schedules import cosine, linear
from fewsight.tuning.states import States

#: Pictures, each with the digest of its content.
Pictures = Sequence[tuple[Picture, str]]


class Trainer:
    def __init__(
        self,
        encoder: Encoder,
        settings: Any,
        names: Array,
        prompts: Array | None,
        seed: int,
        scratch: Path,
    ) -> None:
        self._encoder, self._settings, self._seed, self._scratch = encoder, settings, seed, scratch
        for _ in seeded_epochs(0, 1, seed):
            self.network = Network(encoder, settings, names, prompts)
        self._optimiser = make_optimiser(list(self.network.trainable().values()), settings)
        self._identity = digest(encoder.fingerprint(IMAGE), settings, names.tobytes(), seed)

    def train(
        self, pictures: Pictures, labels: Array, validation: tuple[Pictures, Array] | None = None
    ) -> list[Record]:
        settings = self._settings
        run = digest(
            self._identity, [key for _, key in pictures], labels.tolist(), bool(validation)
        )
        checkpoint = cache_dir() / "training" / f"{run}.pt"
        history = self._resume(checkpoint)
        checked = validation and (self.states("validation", validation[0]), validation[1])
        copies = 1 if settings.augment == "none" else settings.views or settings.epochs
        bank: dict[int, States] = {}
        with progress_bar("Fine-tuning", settings.epochs * len(labels), "image") as bar:
            bar.initial = bar.n = len(history) * len(labels)
            for epoch, rng in seeded_epochs(len(history), settings.epochs, self._seed):
                if (copy := epoch % copies) not in bank:
                    # A copy that is used only once takes the place of the one before.
                    name = f"copy-{copy}" if copies < settings.epochs else "fresh"
                    bank[copy] = self.states(name, pictures, settings.augment, (self._seed, copy))
                history.append(self._epoch(bank[copy], labels, epoch, rng, bar))
                if checked:
                    predicted = self.network.head()(self.embed(checked[0])).argmax(axis=1)
                    history[-1]["validation_accuracy"] = float(np.mean(predicted == checked[1]))
                self._save(checkpoint, history)
        with suppress(OSError):
            checkpoint.unlink()
        self.network.eval()
        return history

    def states(self, name: str, pictures: Pictures, *augmentation: Any) -> States:
        return States(
            self._scratch / name, pictures, self._encoder, self.network.start, *augmentation
        )

    @torch.no_grad()
    def embed(self, states: States) -> dict[str, Array]:
        self.network.eval()
        batches = np.split(np.arange(states.count), range(16, states.count, 16))
        parts = [self.network.views(states[rows]) for rows in batches]
        return {name: torch.cat([p[name] for p in parts]).numpy(force=True) for name in parts[0]}

    def _epoch(self, states: States, labels: Array, epoch: int, rng: Any, bar: Any) -> Record:
        settings, network = self._settings, self.network
        # Only the adapters' dropout: the towers' own patch dropout and the like stay off.
        for name, module in network.eval().named_modules():
            module.training = "lora_dropout" in name
        progress = epoch / max(1, settings.epochs - 1)
        extra = {}
        if settings.loss == "supcon":
            extra["lambda"] = linear(settings.lambda_start, settings.lambda_end, progress)
            extra["tau"] = cosine(settings.tau_start, settings.tau_end, progress)
        if settings.sampler == "stratified":
            batches = stratified_batches(labels, settings.batch_size, settings.per_class, rng)
        else:
            batches = random_batches(len(labels), settings.batch_size, rng)
        counts = np.bincount(labels)
        importance = torch.tensor(len(labels) / np.count_nonzero(counts) / counts[labels]).float()

        def step(rows: Array) -> tuple[Tensor, Tensor]:
            truth = torch.from_numpy(labels[rows]).to(network.device)
            features = network.views(states[rows])[IMAGE]
            logits = network.logits(features)
            each = partial(
                F.cross_entropy, label_smoothing=settings.label_smoothing, reduction="none"
            )
            loss = (each(logits, truth) * importance[rows].to(network.device)).mean()
            if extra:
                loss = loss + extra["lambda"] * supcon(
                    network.projection(features), truth, extra["tau"]
                )
            bar.update(len(rows))
            return loss, logits.argmax(dim=1) == truth

        return run_epoch(step, batches, self._optimiser, settings, epoch) | extra

    def _save(self, checkpoint: Path, history: list[Record]) -> None:
        state = (self.network.trainable(), self._optimiser.state_dict(), history)
        with suppress(OSError, RuntimeError), atomic(checkpoint) as draft:
            torch.save(state, draft)

    def _resume(self, checkpoint: Path) -> list[Record]:
        try:
            weights, optimiser, history = torch.load(checkpoint, weights_only=True)
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError):
            return []
        self.network.load_state_dict(weights, strict=False)
        self._optimiser.load_state_dict(optimiser)
        log.info("Carrying on after epoch %d of an earlier run.", len(history))
        return list(history)
