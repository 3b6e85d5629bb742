"""The default method."""

from typing import ClassVar

from fewsight.encoders.encoder import Encoder
from fewsight.heads.assemble import assemble
from fewsight.heads.auto import auto
from fewsight.heads.examples import Examples, Expert
from fewsight.methods.base import Fit, Method, Task


class Auto(Method):
    """Weighs the class names and the examples by how well each does on held-out examples."""

    name: ClassVar[str] = "auto"
    needs_examples: ClassVar[bool] = False

    def fit(self, task: Task, encoder: Encoder) -> Fit:
        return Fit(encoder, assemble(self.score, self.examples(task, encoder)))

    def score(self, examples: Examples) -> Expert:
        return auto(examples)
