"""Random draws of items: the same number from each class, or a plain sample."""

import heapq
import random
from collections.abc import Iterable, Sequence

from fewsight.errors import FewsightError
from fewsight.items.item import Item, Label
from fewsight.items.labels import Matcher, find_classes


def by_class(items: Sequence[Item], named: Sequence[Label] = ()) -> dict[Label, list[Item]]:
    """The labelled items of each class that has any, in their given order."""
    classes = find_classes(items, named)
    matcher = Matcher(classes)
    groups: dict[Label, list[Item]] = {name: [] for name in classes}
    for item in items:
        if item.label is not None:
            groups[classes[matcher.require(item.label)]].append(item)
    return {name: members for name, members in groups.items() if members}


def draw_shots(
    items: Sequence[Item], shots: int, seed: int = 0, named: Sequence[Label] = ()
) -> list[Item]:
    """Exactly `shots` random items of each class."""
    if shots < 1:
        raise FewsightError(f"--shots must be at least 1, got {shots}.")
    groups = by_class(items, named)
    if short := [
        f"{name} has {len(group)}" for name, group in groups.items() if len(group) < shots
    ]:
        raise FewsightError(
            f"Cannot draw {shots} examples of each class: {', '.join(short[:8])}. Lower --shots."
        )
    return [
        item
        for name, group in groups.items()
        for item in random.Random(f"{seed} {name}").sample(group, shots)
    ]


def sample(items: Iterable[Item], most: int, seed: int = 0) -> list[Item]:
    """Up to `most` random items in random order, without holding the others."""
    rng = random.Random(seed)
    return heapq.nsmallest(most, items, key=lambda _: rng.random())
