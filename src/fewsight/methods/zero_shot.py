"""The zero-shot method."""

from typing import ClassVar

from fewsight.encoders.encoder import Encoder
from fewsight.heads.affine import Affine
from fewsight.heads.assemble import assemble
from fewsight.heads.calibration import calibrate
from fewsight.heads.examples import Examples, Expert
from fewsight.heads.zero_shot import zero_shot
from fewsight.methods.base import Fit, Method, Task


class ZeroShot(Method):
    """Judges by the class names alone. Examples, if any, only calibrate the confidence."""

    name: ClassVar[str] = "zero-shot"
    needs_examples: ClassVar[bool] = False

    calibrate: bool = True

    def fit(self, task: Task, encoder: Encoder) -> Fit:
        examples = self.examples(task, encoder)
        assembly = assemble(self.score, examples)
        both, _ = examples.of_kind("image+text")
        if not both.embeddings.has(both.kind).any():
            # No example could calibrate the mean of image and text, but the rule is the same.
            assembly.head.scores[both.kind] = Affine.from_tensors(zero_shot(both).scores.tensors())
        return Fit(encoder, assembly)

    def score(self, examples: Examples) -> Expert:
        expert = zero_shot(examples)
        whole = examples.embeddings.has(examples.kind)
        return calibrate(expert, examples, whole) if self.calibrate else expert
