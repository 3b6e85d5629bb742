"""The prototype method."""

from dataclasses import replace
from typing import Any, ClassVar

from fewsight.encoders.encoder import Encoder
from fewsight.heads.assemble import assemble
from fewsight.heads.calibration import calibrate, cross_validate
from fewsight.heads.examples import Examples, Expert
from fewsight.heads.prototype import prototypes
from fewsight.methods.base import Fit, Method, Share, Task
from fewsight.tuning.augment import Level, embed_copies
from fewsight.tuning.settings import Count


class Prototype(Method):
    """The nearest class mean, mixed with the class name."""

    name: ClassVar[str] = "prototype"

    #: α, the weight of the class name: by default 0.7 at one shot and 0.5 above.
    text_weight: Share | None = None
    augment: Level = "none"
    #: Augmented copies of each example.
    views: Count = 5
    calibrate: bool = True

    def defaults(self, shots: int) -> dict[str, Any]:
        return {"text_weight": 0.7 if shots == 1 else 0.5}

    def fit(self, task: Task, encoder: Encoder) -> Fit:
        copies = embed_copies(
            task.items, task.embeddings, encoder, self.augment, self.views, task.seed
        )
        examples = replace(self.examples(task, encoder), augmented=copies)
        return Fit(encoder, assemble(self.score, examples))

    def score(self, examples: Examples) -> Expert:
        weight = self.text_weight or 0.0
        expert = cross_validate(lambda subset: prototypes(subset, weight), examples)
        return calibrate(expert, examples, examples.testable) if self.calibrate else expert
