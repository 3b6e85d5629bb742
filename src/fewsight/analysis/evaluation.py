"""A model's answers on labelled items, set against the labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewsight.analysis.metrics import share, summarise
from fewsight.embeddings import IMAGE, TEXT, Array
from fewsight.errors import FewsightError, listing
from fewsight.items.item import Item, Label
from fewsight.items.labels import Matcher, find_classes
from fewsight.model.answers import Answer, Answerer
from fewsight.model.model import Model
from fewsight.progress import log, progress_bar


@dataclass(frozen=True)
class Outcome:
    item: Item
    answer: Answer
    #: Whether the item is one of the model's own examples.
    seen: bool
    #: The final views, kept for maps. A fast model works out none, and gives its class scores.
    embedding: Array


def judge(answerer: Answerer, items: Sequence[Item]) -> list[Outcome]:
    outcomes: list[Outcome] = []
    with progress_bar("Evaluating", len(items)) as bar:
        for predictions in answerer.model.predict(items):
            batch, embeddings = predictions.batch, predictions.batch.embeddings
            seen = answerer.model.has_seen(embeddings).tolist()
            if answerer.model.shortcut:
                final = np.log(predictions.probabilities + 1e-9)
            else:
                absent = np.zeros((len(embeddings), answerer.model.encoder.width))
                final = np.hstack([embeddings.views.get(p, absent) for p in (IMAGE, TEXT)])
            answers = answerer.answers(predictions)
            outcomes += map(Outcome, batch.items, answers, seen, final.astype(np.float16))
            bar.update(len(answers))
    return outcomes


def with_labels(items: Iterable[Item]) -> tuple[list[Item], int]:
    """The items that can be scored, and the number that cannot."""
    everything = list(items)
    labelled = [item for item in everything if item.label is not None or item.error]
    if not any(item.label is not None for item in labelled):
        raise FewsightError(
            "Nothing to evaluate: no item has a label. Put each class in a sub-folder, or give "
            "a table with a `label` column (--label-column names another)."
        )
    return labelled, len(everything) - len(labelled)


@dataclass(frozen=True)
class Evaluation:
    outcomes: list[Outcome]
    #: Under cross-validation, the last fold's.
    model: Model
    unlabelled: int = 0
    background: Label | None = None

    @cached_property
    def scored(self) -> list[Outcome]:
        scored = [o for o in self.outcomes if o.answer["prediction"] is not None]
        if not scored:
            first = self.outcomes[0]
            raise FewsightError(
                f"No item could be read. {first.item.name}: {first.answer['error']}."
            )
        return [outcome for outcome in scored if outcome.item.label is not None]

    @cached_property
    def classes(self) -> list[Label]:
        """The model's classes, then any that only the data has."""
        known = Matcher(self.model.classes)
        others = [o.item for o in self.scored if known.index(str(o.item.label)) is None]
        return [*self.model.classes, *find_classes(others)]

    @cached_property
    def truth(self) -> Array:
        known, count = Matcher(self.model.classes), len(self.model.classes)
        others = Matcher(self.classes[count:])
        labels = [o.item.label for o in self.scored if o.item.label is not None]
        return np.array(
            [i if (i := known.index(x)) is not None else count + others.require(x) for x in labels]
        )

    @cached_property
    def predicted(self) -> Array:
        known = Matcher(self.model.classes)
        return np.array([known.require(o.answer["prediction"]) for o in self.scored])

    @property
    def confusion(self) -> Array:
        """Counts, with a row for each true class and a column for each predicted one."""
        matrix = np.zeros((len(self.classes),) * 2, int)
        np.add.at(matrix, (self.truth, self.predicted), 1)
        return matrix

    def column(self, field: str) -> Array:
        return np.array([outcome.answer[field] for outcome in self.scored])

    @cached_property
    def metrics(self) -> dict[str, Any]:
        metrics = summarise(self.truth, self.predicted, self.column("confidence"), self.classes)
        if "candidates" in self.scored[0].answer:
            sets = [outcome.answer["candidates"] for outcome in self.scored]
            held = [self.classes[t] in s for t, s in zip(self.truth, sets, strict=True)]
            metrics["coverage"] = float(np.mean(held))
            metrics["mean_candidates"] = float(np.mean([len(s) for s in sets]))
        if self.background is not None:
            ordinary = self.truth == Matcher(self.model.classes).require(self.background)
            metrics["misses"] = share(~self.column("review")[~ordinary])
            metrics["false_alarms"] = share(self.column("review")[ordinary])
        return metrics | {
            "unfamiliar": float(self.column("unfamiliar").mean()),
            "errors": sum(o.answer["error"] is not None for o in self.outcomes),
            "unlabelled": self.unlabelled,
            "also_examples": sum(outcome.seen for outcome in self.scored),
            "unknown_classes": self.classes[len(self.model.classes) :],
        }

    @property
    def caveats(self) -> list[str]:
        """What a reader of the metrics should know."""
        metrics, notes = self.metrics, []
        if metrics["unlabelled"]:
            notes.append(f"Skipped {metrics['unlabelled']} without a label.")
        if unknown := metrics["unknown_classes"]:
            notes.append(f"The model has no class {listing(unknown)}: those items count as wrong.")
        if count := metrics["also_examples"]:
            notes.append(f"{count} of the items are also examples, which flatters the accuracy.")
        if failed := [o for o in self.outcomes if o.answer["error"]]:
            first = f"{failed[0].item.short_name}: {failed[0].answer['error']}"
            notes.append(f"{len(failed)} of the items have an error. The first is {first}.")
        return notes

    def announce(self) -> "Evaluation":
        for note in self.caveats:
            log.warning("%s", note)
        return self


def evaluate(answerer: Answerer, items: Iterable[Item]) -> Evaluation:
    labelled, blank = with_labels(items)
    return Evaluation(judge(answerer, labelled), answerer.model, blank, answerer.options.background)
