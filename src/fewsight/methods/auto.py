"""The default method."""

from functools import partial
from typing import ClassVar

from fewsight.embeddings import Embeddings
from fewsight.encoders.encoder import Encoder
from fewsight.heads.assemble import assemble
from fewsight.heads.auto import auto
from fewsight.heads.examples import Examples, Expert
from fewsight.heads.self_training import self_train
from fewsight.methods.base import Fit, Method, Task


class Auto(Method):
    """Weighs the class names and the examples by how well each does on held-out examples."""

    name: ClassVar[str] = "auto"
    needs_examples: ClassVar[bool] = False

    def fit(self, task: Task, encoder: Encoder) -> Fit:
        scorer = partial(self.score, unlabelled=task.unlabelled)
        return Fit(encoder, assemble(scorer, self.examples(task, encoder)))

    def score(self, examples: Examples, unlabelled: Embeddings | None = None) -> Expert:
        return self_train(auto, examples, unlabelled) if unlabelled else auto(examples)
