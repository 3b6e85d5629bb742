"""The prototype method."""

from dataclasses import replace
from typing import ClassVar

from fewsight.encoders.encoder import Encoder
from fewsight.heads.assemble import assemble
from fewsight.heads.calibration import calibrate, cross_validate
from fewsight.heads.examples import Examples, Expert
from fewsight.heads.prototype import prototypes
from fewsight.methods.base import Count, Fit, Method, Share, Task
from fewsight.tuning.augment import Level, embed_copies


class Prototype(Method):
    """The nearest class mean, mixed with the class name."""

    name: ClassVar[str] = "prototype"

    #: α, the weight of the class name: by default 0.7 at one shot and 0.5 above.
    text_weight: Share | None = None
    augment: Level = "none"
    #: Augmented copies of each example.
    views: Count = 5
    calibrate: bool = True

    def for_shots(self, shots: int) -> "Prototype":
        default = 0.7 if shots == 1 else 0.5
        return (
            self.model_copy(update={"text_weight": default}) if self.text_weight is None else self
        )

    def fit(self, task: Task, encoder: Encoder) -> Fit:
        copies = embed_copies(
            task.items, task.embeddings, encoder, self.augment, self.views, task.seed
        )
        examples = replace(self.examples(task, encoder), augmented=copies)
        return Fit(encoder, assemble(self.score, examples))

    def score(self, examples: Examples) -> Expert:
        weight = self.text_weight or 0.0
        expert = cross_validate(lambda rows: prototypes(examples[rows], weight), examples)
        return calibrate(expert, examples, examples.testable) if self.calibrate else expert
