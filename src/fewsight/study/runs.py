"""Single runs, each kept on disk under a name made of all that it depends on."""

import json
import random
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fewsight.analysis.maps import compactness, flatten
from fewsight.analysis.metrics import reliability
from fewsight.classifier import Classifier
from fewsight.embeddings import IMAGE
from fewsight.encoders.encoder import Encoder
from fewsight.errors import FewsightError
from fewsight.files import digest, write_bytes
from fewsight.items.draws import by_class, sample
from fewsight.items.item import Item
from fewsight.methods import Method
from fewsight.study.splits import Splits
from fewsight.tuning.augment import Level, embed_copies

Result = dict[str, Any]
#: Training curves follow at most this many validation items.
MONITORED = 100


@dataclass(frozen=True)
class Runs:
    """The runs of one backbone on one data set."""

    splits: Splits
    encoder: Encoder
    folder: Path

    def tested(self, method: Method, shots: int, seed: int, monitored: bool = False) -> Result:
        def run() -> Result:
            evaluation = self._fit(method, shots, seed, monitored).evaluate(self.splits.test)
            right = evaluation.truth == evaluation.predicted
            return {
                "metrics": evaluation.metrics,
                "settings": evaluation.model.settings,
                "history": evaluation.model.history,
                "classes": evaluation.classes,
                "confusion": evaluation.confusion.tolist(),
                "reliability": np.array(
                    reliability(evaluation.column("confidence"), right)
                ).tolist(),
            }

        return self._kept(run, "test", method, shots, seed, monitored)

    def validated(self, method: Method, shots: int, seed: int) -> float:
        def run() -> Result:
            return {"accuracy": self._fit(method, shots, seed).score(self.validation(shots, seed))}

        return float(self._kept(run, "validation", method, shots, seed)["accuracy"])

    def validation(self, shots: int, seed: int) -> list[Item]:
        if items := self.splits.validation(self.splits.examples(shots, seed)):
            return items
        raise FewsightError(
            f"At {shots} shots nothing is left to choose on. Set protocol.validation."
        )

    def mapped(self, method: Method, shots: int, seed: int, level: Level, classes: int) -> Result:
        def run() -> Result:
            encoder = self._fit(method, shots, seed).model_.encoder if shots else self.encoder
            groups = by_class([item for item in self.splits.test if item.image is not None])
            names = random.Random(seed).sample(list(groups), min(classes, len(groups)))
            items = [item for name in names for item in groups[name][:100]]
            labels = np.array([i for i, name in enumerate(names) for _ in groups[name][:100]])
            clean = encoder.embed(items)[0]
            copies = embed_copies(items, clean, encoder, level, 1, seed)
            points = clean.views[IMAGE] if copies is None else copies[0]
            return {
                "classes": names,
                "labels": labels.tolist(),
                "points": flatten(points).tolist(),
                "silhouette": compactness(points, labels),
            }

        return self._kept(run, "map", method, shots, seed, level, classes)

    def _fit(self, method: Method, shots: int, seed: int, monitored: bool = False) -> Classifier:
        hardware, backbone = asdict(self.encoder.hardware), self.encoder.backbone.location
        saved = self._path("model", method, shots, seed)
        if saved.exists() and not monitored:
            return Classifier.load(saved, backbone=backbone, **hardware)
        examples = self.splits.examples(shots, seed)
        validation = sample(self.splits.validation(examples), MONITORED) if monitored else None
        classifier = Classifier(
            self.splits.classes, method=method, backbone=backbone, seed=seed, **hardware
        )
        classifier.fit(examples or None, validation=validation)
        if classifier.model_.encoder.adapters:
            classifier.save(saved)
        return classifier

    def _path(self, purpose: str, method: Method, shots: int, *more: object) -> Path:
        hardware = self.encoder.hardware
        weights = (self.encoder.specs[IMAGE].fingerprint, hardware.device, hardware.precision)
        key = digest(self.splits.fingerprint, weights, method.for_shots(shots), shots, more)
        return self.folder / f"{purpose}-{key}"

    def _kept(self, run: Callable[[], Result], *identity: Any) -> Result:
        file = self._path(*identity).with_suffix(".json")
        if not file.exists():
            write_bytes(file, json.dumps(run()).encode())
        return dict(json.loads(file.read_bytes()))
