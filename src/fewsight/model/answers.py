"""The fields that a prediction reports, for files, Ray and HTTP alike."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewsight.embeddings import KINDS, Array
from fewsight.errors import FewsightError
from fewsight.files import digest
from fewsight.heads import decisions
from fewsight.items.item import Item, Label
from fewsight.items.labels import Matcher
from fewsight.model.model import Model, Predictions
from fewsight.model.storage import serialise
from fewsight.progress import log

Answer = dict[str, Any]
DIGITS = 6


@dataclass(frozen=True)
class Options:
    #: Add a `p:<class>` field for each class.
    probabilities: bool = False
    #: Add `candidates`: classes that include the true one for this share of items.
    coverage: float | None = None
    #: How common classes are. The ones left out share what remains of 1.
    priors: Mapping[Any, float] | None = None
    #: Add `review`, which is true for `recall` of the items that are not of this class.
    background: Label | None = None
    recall: float | None = None

    def __post_init__(self) -> None:
        for name, share in (("coverage", self.coverage), ("recall", self.recall)):
            if share is not None and not 0 < share < 1:
                raise FewsightError(f"--{name} must be between 0 and 1, such as 0.9; got {share}.")
        if (self.background is None) != (self.recall is None):
            raise FewsightError("--background and --recall go together. Give both.")


class Answerer:
    """A model and some options, as a function from items to answers."""

    def __init__(self, model: Model, options: Options | None = None) -> None:
        self.model, self.options = model, options or Options()
        self.priors = _priors(self.options.priors or {}, model.classes)
        label = self.options.background
        self.background = None if label is None else Matcher(model.classes).require(label)
        self._floors: dict[str, tuple[float | None, float]] = {}

    @property
    def fields(self) -> dict[str, Any]:
        """The name and type of each field, in order."""
        label = type(self.model.classes[0])
        fields: dict[str, Any] = {"prediction": label, "confidence": float}
        fields |= {"unfamiliar": bool, "error": str}
        if self.options.probabilities:
            fields |= {f"p:{name}": float for name in self.model.classes}
        if self.options.coverage:
            fields["candidates"] = [label]
        if self.options.recall:
            fields["review"] = bool
        return fields

    @property
    def fingerprint(self) -> str:
        return digest(serialise(self.model)[0], self.model.encoder.hardware, self.options)

    def __call__(self, items: Iterable[Item]) -> Iterator[list[Answer]]:
        return map(self.answers, self.model.predict(items))

    def answers(self, predictions: Predictions) -> list[Answer]:
        blank = dict.fromkeys(self.fields)
        # What cannot be read cannot be passed as good.
        blank |= {"review": True} if self.options.recall else {}
        answers = [blank | {"error": error} for error in predictions.batch.errors]
        for kind in KINDS:
            rows = predictions.batch.rows_of(kind)
            even, unfamiliar = predictions.probabilities[rows], predictions.unfamiliar[rows]
            weighted = decisions.reweigh(even, self.priors)
            for row, probabilities, odd in zip(rows, weighted, unfamiliar.tolist(), strict=True):
                answers[row] |= self._decide(probabilities, kind) | {"unfamiliar": odd}
                if error := answers[row]["error"]:
                    answers[row]["error"] = f"{error}; answered from the {kind} alone"
            if self.background is not None and len(rows):
                floor = self._floor(kind)[1]
                flags = decisions.needs_review(
                    even, unfamiliar, self.priors, self.background, floor
                )
                for row, flag in zip(rows, flags.tolist(), strict=True):
                    answers[row]["review"] = flag
        return answers

    def _decide(self, probabilities: Array, kind: str) -> Answer:
        classes, best = self.model.classes, int(probabilities.argmax())
        answer: Answer = {"prediction": classes[best]}
        answer["confidence"] = round(float(probabilities[best]), DIGITS)
        if self.options.probabilities:
            rounded = probabilities.round(DIGITS + 2).tolist()
            answer |= {f"p:{name}": p for name, p in zip(classes, rounded, strict=True)}
        if coverage := self.options.coverage:
            listed = decisions.candidates(probabilities, coverage, self._floor(kind)[0])
            answer["candidates"] = [classes[index] for index in listed]
        return answer

    def _floor(self, kind: str) -> tuple[float | None, float]:
        """The thresholds for candidates and for review, measured on held-out examples."""
        if kind not in self._floors:
            held_out = self.model.head.held_out.get(kind)
            coverage, recall = self.options.coverage, self.options.recall
            candidate = review = None
            if coverage and held_out:
                candidate = decisions.candidate_floor(held_out, coverage, self.priors)
            if coverage and candidate is None:
                log.warning(
                    "Too few examples to promise a coverage of %g for %s items: that takes %d, and "
                    "two in a class. The candidates follow the model's own probabilities.",
                    *(coverage, kind, decisions.examples_needed(coverage)),
                )
            if recall and held_out and self.background is not None:
                review = decisions.review_floor(held_out, self.background, recall)
            if recall and review is None:
                raise FewsightError(
                    f"Too few examples to promise a recall of {recall:g} for {kind} items: that "
                    f"takes {decisions.examples_needed(recall)} outside the background class. "
                    "Add examples, or lower --recall."
                )
            self._floors[kind] = (candidate, review or 0.0)
        return self._floors[kind]


def _priors(given: Mapping[Any, float], classes: list[Label]) -> Array:
    matcher = Matcher(classes)
    priors = np.full(len(classes), np.nan)
    for label, share in given.items():
        if not 0 < share < np.inf:
            raise FewsightError(f"The prior of {label!r} must be above 0, got {share}.")
        priors[matcher.require(label)] = share
    if (rest := np.isnan(priors)).any():
        if np.nansum(priors) >= 1:
            raise FewsightError(
                "The priors leave nothing for the other classes. Keep their sum under 1."
            )
        priors[rest] = (1 - np.nansum(priors)) / rest.sum()
    return priors / priors.sum()
