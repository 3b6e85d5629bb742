"""LoRA fine-tuning."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from fewsight.embeddings import IMAGE, TEXT, Array, Embeddings, is_middle
from fewsight.encoders.encoder import Encoder
from fewsight.encoders.tokenizer import tokenizer_for
from fewsight.errors import FewsightError
from fewsight.heads.affine import Affine
from fewsight.heads.assemble import Assembly, assemble
from fewsight.heads.auto import auto
from fewsight.heads.calibration import margin
from fewsight.heads.examples import Examples, Expert
from fewsight.items.item import Item, Picture
from fewsight.methods.base import Fit, Method, Task, by_shots
from fewsight.methods.linear import Linear
from fewsight.progress import log
from fewsight.tuning.settings import Adapting

if TYPE_CHECKING:
    from fewsight.tuning.trainer import Trainer

# The CoCa study's section 4.4.
COLUMNS = ("rank", "blocks", "projection", "ce_epochs", "supcon_epochs", "ce_batch")
TABLE = {1: (4, 4, 128, 15, 20, 8), 10: (8, 6, 256, 20, 30, 16), 20: (8, 8, 256, 20, 30, 16)}
SHARED = {"weight_decay": 0.05, "label_smoothing": 0.1, "augment": "trivial", "views": 0}
PUBLISHED = {
    "start": "zero",
    "attention": False,
    "holdout": 0.0,
    "learning_rate": 1e-3,
    "dropout": 0.1,
}
#: Only adapters in the early blocks can adjust to blur, colour or an unusual viewpoint.
DEFAULT = {
    "start": "names",
    "attention": True,
    "holdout": 0.25,
    "learning_rate": 5e-4,
    "dropout": 0.0,
}
DEFAULT |= {"blocks": 12, "epochs": 10}
#: The strengths at which the trained adapters are tried. Half keeps more of what was known.
STRENGTHS = (1.0, 0.5)
#: Fewer unseen examples than this cannot show that the adapters help.
FEWEST_UNSEEN = 8


class Lora(Method, Adapting):
    """Low-rank adapters in the last blocks of the image tower, and optionally the text tower."""

    name: ClassVar[str] = "lora"
    needs_every_class: ClassVar[bool] = True

    def defaults(self, shots: int) -> dict[str, Any]:
        row = dict(zip(COLUMNS, by_shots(TABLE, shots), strict=True))
        published = self.recipe == "published"
        loss = self.loss or ("supcon" if published else "ce")
        return {
            **{key: row[key] for key in ("rank", "blocks", "projection")},
            "loss": loss,
            "epochs": row[f"{loss}_epochs"],
            "batch_size": 24 if loss == "supcon" else row["ce_batch"] if published else 8,
            "sampler": "stratified" if loss == "supcon" else "random",
            "alpha": 2.0 * (self.rank or row["rank"]),
            **SHARED,
            **(PUBLISHED if published else DEFAULT),
        }

    def fit(self, task: Task, encoder: Encoder) -> Fit:
        frozen = self.examples(task, encoder)
        if not frozen.embeddings.has(IMAGE).any():
            raise FewsightError(
                "lora learns from images, and no example has one. Use --method auto."
            )
        unseen = _held_back(frozen, self.holdout or 0)
        if self.holdout and unseen.sum() < FEWEST_UNSEEN:
            log.warning("Too few examples to check fine-tuning on, so this is the auto model.")
            return Fit(encoder, assemble(auto, frozen))
        with tempfile.TemporaryDirectory(prefix="fewsight-") as scratch:
            trainer, history = self._train(task, encoder, frozen, unseen, Path(scratch))
            if not self.holdout:
                tuned, examples = self._retake(task, encoder, trainer)
                return Fit(
                    tuned,
                    self._with_trained_head(trainer.network.head(), examples, frozen, task),
                    history,
                )
            fits = [Fit(encoder, assemble(auto, frozen), history)]
            for strength in STRENGTHS:
                trainer.network.set_strength(strength)
                tuned, examples = self._retake(task, encoder, trainer)
                fits.append(Fit(tuned, assemble(auto, replace(examples, unseen=unseen)), history))
        best = min(fits, key=lambda fit: _log_loss(fit.assembly, task.labels, unseen))
        if best is fits[0]:
            log.warning(
                "Fine-tuning did not help on the held-back examples, so this is the auto model."
            )
        return best

    def _train(
        self, task: Task, encoder: Encoder, frozen: Examples, unseen: Array, scratch: Path
    ) -> tuple["Trainer", list[dict[str, float]]]:
        from fewsight.tuning.trainer import Trainer

        prompts = validation = None
        if self.text_tower:
            tokenizer = tokenizer_for(encoder.backbone)
            texts = self.prompts(task)[:: len(self.templates)]
            prompts = tokenizer([tokenizer.clean(text) for text in texts])[0]
        if (given := task.validation) and (rows := given.embeddings.has(IMAGE)).any():
            validation = (_pictures(given, rows), given.labels[rows])
        trainer = Trainer(encoder, self, frozen.names, prompts, task.seed, scratch)
        rows = frozen.embeddings.has(IMAGE) & ~unseen
        return trainer, trainer.train(_pictures(task, rows), task.labels[rows], validation)

    def _retake(self, task: Task, encoder: Encoder, trainer: "Trainer") -> tuple[Encoder, Examples]:
        """The tuned encoder, and the examples as it sees them."""
        tuned, has_image = (
            encoder.with_adapters(trainer.network.adapters()),
            task.embeddings.has(IMAGE),
        )
        views = {name: values.copy() for name, values in task.embeddings.views.items()}
        for name, values in trainer.embed(
            trainer.states("clean", _pictures(task, has_image))
        ).items():
            views[name][has_image] = values
        if self.text_tower and TEXT in views:
            views[TEXT] = tuned.embed([Item(text=item.text) for item in task.items])[0].views[TEXT]
        return tuned, self.examples(
            replace(task, embeddings=Embeddings(views, task.embeddings.keys)), tuned
        )

    def _with_trained_head(
        self, head: Affine, tuned: Examples, frozen: Examples, task: Task
    ) -> Assembly:
        """The classifier that trained with the adapters, and a linear probe where there is text.

        Every example has shaped the adapters, so the evidence for calibration and candidate sets
        comes from probes on the frozen features.
        """
        probe = Linear(calibrate=self.calibrate).for_shots(task.shots)

        def score(examples: Examples) -> Expert:
            before = frozen.of_kind(examples.kind)[0]
            reference = probe.score(before, task.seed)
            scores = head if examples.kind == IMAGE else probe.score(examples, task.seed).scores
            if self.calibrate:
                scores *= margin(reference.scores, before) / margin(scores, examples)
            return replace(reference, scores=scores)

        # Tuning pulls the examples together, so only the views before the adapters can say
        # what is unfamiliar.
        same = [
            name for name in tuned.views if np.array_equal(tuned.views[name], frozen.views[name])
        ]
        return assemble(score, tuned, same if any(map(is_middle, same)) else None)


def _pictures(task: Task, rows: Array) -> list[tuple[Picture, str]]:
    keyed = zip(task.items, task.embeddings.keys[:, 0].tolist(), rows, strict=True)
    return [(item.image, key) for item, key, wanted in keyed if wanted and item.image is not None]


def _held_back(examples: Examples, share: float) -> Array:
    """About `share` of each class that can spare it."""
    quota = np.floor(examples.counts * share + 0.25 * bool(share))[examples.labels]
    return (examples.ranks < quota) & examples.testable & examples.embeddings.has(IMAGE)


def _log_loss(assembly: Assembly, labels: Array, rows: Array) -> float:
    return float(-np.nanmean(np.log(assembly.held_out[rows, labels[rows]] + 1e-3)))
