"""What is in some data, and what is wrong with it. Needs no model."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from fewsight.errors import FewsightError, listing
from fewsight.items.draws import sample
from fewsight.items.images import content_key, decode
from fewsight.items.item import Item, Label
from fewsight.items.labels import Matcher, find_classes, label_key
from fewsight.progress import progress_bar
from fewsight.threads import map_ahead

SAMPLES = 8
#: Pictures are compared at about this size, which spares decoding large JPEGs whole.
COMPARED_SIDE = 128


@dataclass
class Split:
    name: str
    size: int = 0
    #: Items per class, with the unlabelled under None.
    counts: Counter[Label | None] = field(default_factory=Counter)
    words: list[int] = field(default_factory=list)

    @property
    def lengths(self) -> dict[str, float]:
        marks = np.percentile(self.words, [50, 90, 99, 100]).tolist()
        return {"mean": float(np.mean(self.words))} | dict(
            zip(("median", "p90", "p99", "max"), marks, strict=True)
        )


@dataclass
class Inspection:
    classes: list[Label]
    splits: list[Split] = field(default_factory=list)
    samples: dict[Label | None, list[Item]] = field(default_factory=dict)
    unreadable: list[tuple[Item, str]] = field(default_factory=list)
    #: Groups of copies, each copy with its split's name.
    duplicates: list[list[tuple[str, Item]]] = field(default_factory=list)

    @property
    def totals(self) -> Counter[Label]:
        return Counter({c: sum(split.counts[c] for split in self.splits) for c in self.classes})

    @property
    def imbalance(self) -> float:
        return max(self.totals.values(), default=1) / min(self.totals.values(), default=1)

    @property
    def headline(self) -> str:
        size = sum(split.size for split in self.splits)
        return (
            f"{size:,} items in {len(self.classes):,} classes"
            if self.classes
            else f"{size:,} unlabelled items"
        )

    @property
    def findings(self) -> list[str]:
        found = []
        if self.unreadable:
            found.append(f"Unreadable items: {len(self.unreadable):,}.")
        across = sum(len({split for split, _ in group}) > 1 for group in self.duplicates)
        within = sum(len({split for split, _ in group}) < len(group) for group in self.duplicates)
        labels = [
            {label_key(i.label) for _, i in group if i.label is not None}
            for group in self.duplicates
        ]
        for count, text in (
            (across, "Items in more than one split, which flatter any test score"),
            (within, "Items repeated within a split"),
            (sum(len(each) > 1 for each in labels), "Copies with different labels"),
        ):
            if count:
                found.append(f"{text}: {count:,}.")
        if self.imbalance >= 3:
            found.append(
                f"The largest class has {self.imbalance:.0f} times the items of the smallest."
            )
        for split in self.splits:
            labelled = split.size - split.counts[None]
            if labelled and split.counts[None]:
                found.append(f"Items with no label in {split.name}: {split.counts[None]:,}.")
            if labelled and (absent := [c for c in self.classes if not split.counts[c]]):
                found.append(f"{split.name} has nothing of {listing(absent)}.")
            if any(s.words for s in self.splits) and (missing := split.size - len(split.words)):
                found.append(f"Items with no text in {split.name}: {missing:,}.")
        return found


def inspect(data: Mapping[str, Iterable[Item]]) -> Inspection:
    """Inspect some named splits, such as `{"train": read_items(...), "test": ...}`."""
    splits = {name: list(items) for name, items in data.items()}
    result = Inspection(find_classes(item for items in splits.values() for item in items))
    matcher = Matcher(result.classes)
    copies: dict[str, list[tuple[str, Item]]] = defaultdict(list)
    members: dict[Label | None, list[Item]] = {name: [] for name in (*result.classes, None)}
    with progress_bar("Inspecting", sum(map(len, splits.values()))) as bar:
        for name, items in splits.items():
            result.splits.append(split := Split(name, len(items)))
            for item, (key, error) in zip(items, map_ahead(_examine, items, 64), strict=True):
                label = None if item.label is None else result.classes[matcher.require(item.label)]
                split.counts[label] += 1
                split.words += [len(item.text.split())] if item.text else []
                if error:
                    result.unreadable.append((item, error))
                else:
                    copies[key].append((name, item))
                    members[label].append(item)
                bar.update()
    result.duplicates = [group for group in copies.values() if len(group) > 1]
    result.samples = {label: sample(items, SAMPLES) for label, items in members.items() if items}
    return result


def _examine(item: Item) -> tuple[str, str | None]:
    """What the item's copies share, and its fault if it has one."""
    if item.image is None:
        return label_key(item.text or ""), item.error or (
            None if item.text else "no image and no text"
        )
    try:
        return content_key(decode(item.image, COMPARED_SIDE)), None
    except FewsightError as error:
        return "", str(error)
