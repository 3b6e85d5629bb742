"""The linear probe."""

from dataclasses import replace
from typing import Any, ClassVar

from fewsight.encoders.encoder import Encoder
from fewsight.heads.affine import Affine
from fewsight.heads.assemble import assemble
from fewsight.heads.calibration import calibrate, cross_validate, margin
from fewsight.heads.examples import Examples, Expert
from fewsight.methods.base import Fit, Method, Task, by_shots
from fewsight.tuning.augment import embed_copies
from fewsight.tuning.settings import Training

# The CoCa study's tables 2 and 3. Where it gives a range, this is one end of it.
COLUMNS = ("batch_size", "dropout", "weight_decay", "label_smoothing", "augment")
TABLE = {
    1: (4, 0.5, 0.1, 0.2, "low"),
    3: (8, 0.3, 0.1, 0.2, "none"),
    10: (16, 0.2, 0.05, 0.1, "none"),
    20: (32, 0.2, 0.05, 0.1, "none"),
}
#: Every fit is scaled to this margin before calibration.
MARGIN = 7.0


class Linear(Method, Training):
    """A linear layer on frozen [image ; text] features, trained with AdamW."""

    name: ClassVar[str] = "linear"
    needs_every_class: ClassVar[bool] = True

    def defaults(self, shots: int) -> dict[str, Any]:
        fixed = {"epochs": 15, "learning_rate": 1e-3, "views": 5}
        return fixed | dict(zip(COLUMNS, by_shots(TABLE, shots), strict=True))

    def fit(self, task: Task, encoder: Encoder) -> Fit:
        count = self.views or self.epochs or 1
        copies = embed_copies(
            task.items, task.embeddings, encoder, self.augment or "none", count, task.seed
        )
        examples = replace(self.examples(task, encoder), augmented=copies)
        history: list[dict[str, float]] = []

        def score(seen: Examples) -> Expert:
            given = None
            if other := task.validation:
                given = Examples(other.embeddings, other.labels, seen.names)
            return self.score(seen, task.seed, given, history)

        return Fit(encoder, assemble(score, examples), history)

    def score(
        self,
        examples: Examples,
        seed: int = 0,
        validation: Examples | None = None,
        history: list[dict[str, float]] | None = None,
    ) -> Expert:
        """`history` is filled with the records of the fit on all the examples."""
        from fewsight.tuning.probe import train_probe

        def fit(subset: Examples) -> Affine:
            whole = subset is examples
            scores, records = train_probe(subset, self, seed, validation if whole else None)
            if whole and history is not None:
                history[:] = records
            # Fits on fewer examples take fewer steps, and their scores come out smaller.
            return scores * (MARGIN / margin(scores, subset)) if self.calibrate else scores

        expert = cross_validate(fit, examples)
        return calibrate(expert, examples, examples.testable) if self.calibrate else expert
