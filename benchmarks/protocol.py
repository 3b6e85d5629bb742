"""The benchmark data, and the draws that every accuracy figure uses.

DATA is a folder with one sub-folder per set, each with `train.csv` and `test.csv`.
"""

import argparse
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from fewsight import Auto, read_items
from fewsight.analysis.metrics import calibration_error
from fewsight.embeddings import Embeddings
from fewsight.encoders.backbones import find_backbone
from fewsight.encoders.encoder import Encoder, Hardware
from fewsight.heads.assemble import assemble
from fewsight.heads.examples import Examples
from fewsight.methods.base import Task

SHOTS = (1, 4, 16)
DRAWS = 3


@dataclass
class DataSet:
    name: str
    classes: list
    train: Examples
    test: Embeddings
    truth: np.ndarray
    encoder: Encoder

    def rows(self, shots, draw):
        """Each class's rows draw·K to draw·K+K-1, wrapping round. K may differ by class."""
        return np.concatenate(
            [
                np.flatnonzero(self.train.labels == c).take(
                    range(draw * k, draw * k + k), mode="wrap"
                )
                for c, k in enumerate(np.broadcast_to(shots, len(self.classes)))
            ]
        )

    def draws(self, shots):
        return [self.train[self.rows(shots, draw)] for draw in range(DRAWS)]

    def named(self, wordings):
        """The same set under other class names."""
        task = Task([], self.train.embeddings, self.train.labels, wordings)
        return replace(self, train=Auto().examples(task, self.encoder))

    def score(self, probabilities):
        """Accuracy in percent, and the calibration error."""
        right = probabilities.argmax(axis=1) == self.truth
        return 100 * right.mean(), calibration_error(probabilities.max(axis=1), right)


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("--backbone", default="siglip2-b16")
    parser.add_argument("--precision", default="auto")
    return parser


def load(options, precision=None):
    """The sets with images, and those with text alone."""
    encoder = Encoder(
        find_backbone(options.backbone), Hardware("auto", precision or options.precision)
    )
    sets = []
    for table in sorted(options.data.glob("*/train.csv")):
        train, test = read_items(table), read_items(table.with_name("test.csv"))
        classes = sorted({item.label for item in train})
        labels, truth = (np.array([classes.index(i.label) for i in x]) for x in (train, test))
        examples = Auto().examples(Task(train, encoder.embed(train)[0], labels, classes), encoder)
        sets.append(
            DataSet(table.parent.name, classes, examples, encoder.embed(test)[0], truth, encoder)
        )
    with_images = [s for s in sets if "image" in s.test.views]
    return with_images, [s for s in sets if "image" not in s.test.views]


def fit_head(examples, method=None, **options):
    """The head that `Classifier.fit` makes of these examples."""
    ordered = examples[np.lexsort((examples.labels, *examples.embeddings.keys.T[::-1]))]
    shots = int(np.median(examples.counts[examples.counts > 0])) if len(examples) else 0
    return assemble(partial((method or Auto()).for_shots(shots).score, **options), ordered).head


def show(title, cells):
    print(f"| {title} | {' | '.join(cells)} |", flush=True)
