"""The report of `predict`, gathered row by row in bounded memory."""

from bisect import insort
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from fewsight.items.item import Item, Label
from fewsight.model.answers import Answer
from fewsight.model.model import Model
from fewsight.reports.page import write_page

Shown = tuple[Item, Answer]
EACH_END, MOST_ODD = 4, 24


@dataclass
class Gallery:
    """Watches a job, and keeps each class's surest and least sure items."""

    model: Model
    counts: Counter[Label | None] = field(default_factory=Counter)
    ends: dict[Label, list[Shown]] = field(default_factory=lambda: defaultdict(list))
    totals: Counter[str] = field(default_factory=Counter)
    odd: dict[str, list[Shown]] = field(default_factory=lambda: defaultdict(list))

    def __call__(self, item: Item, answer: Answer) -> None:
        self.counts[answer["prediction"]] += 1
        for flag in ("unfamiliar", "error"):
            if answer[flag]:
                self.totals[flag] += 1
                self.odd[flag] = [*self.odd[flag], (item, answer)][:MOST_ODD]
        if answer["prediction"] is not None:
            self.totals["confident"] += answer["confidence"] >= 0.8 and not answer["unfamiliar"]
            ends = self.ends[answer["prediction"]]
            insort(ends, (item, answer), key=lambda shown: -shown[1]["confidence"])
            del ends[EACH_END:-EACH_END]

    def write(self, path: Path) -> None:
        classes = sorted(self.model.classes, key=lambda name: -self.counts[name])
        write_page(
            path, "predictions.html", **vars(self), classes=classes, total=self.counts.total()
        )
