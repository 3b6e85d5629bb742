"""Learning a shortcut from unlabelled items, and checking it on others."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from fewsight.embeddings import IMAGE, Array, Embeddings
from fewsight.encoders.pipeline import split_views
from fewsight.encoders.pixels import Resizer, shrink
from fewsight.encoders.views import middle_cuts
from fewsight.errors import FewsightError
from fewsight.heads.estimate import wilson
from fewsight.heads.exits import Student, set_lead, teach
from fewsight.items.item import Item, Label
from fewsight.model.model import Model
from fewsight.model.shortcut import Shortcut, small_tower

#: The sides tried for the first look, as shares of the backbone's own.
SCALES = (1 / 2, 5 / 7)
FEWEST_ITEMS, CHECKED_SHARE, TIMED_ITEMS = 100, 0.25, 128
#: The disagreement that the exits may spend between them, and the agreement promised.
BUDGET, AGREEMENT, CLASS_AGREEMENT = 0.007, 0.99, 0.95
#: An exit before the last block knows a class only from the sample, which must hold this many.
FEWEST_IN_CLASS = 5
#: A smaller gain is not worth any disagreement.
WORTHWHILE = 1.25


@dataclass(frozen=True)
class Verdict:
    """What the check found, on items that the shortcut did not learn from."""

    #: Why the shortcut was not kept, or None if it was.
    refusal: str | None
    speed_up: float = 1.0
    #: For each class in the original model's answers: items with the same answer, and all items.
    by_class: dict[Label, tuple[int, int]] = field(default_factory=dict)

    @property
    def agreement(self) -> tuple[int, int]:
        same, total = np.sum([(0, 0), *self.by_class.values()], axis=0).tolist()
        return same, total


def accelerate(model: Model, items: Sequence[Item]) -> tuple[Model, Verdict]:
    """`items` are in random order. The model comes back unchanged where it cannot gain."""
    model = replace(model, shortcut=None)
    embeddings, errors = model.encoder.embed(items)
    rows = np.flatnonzero(embeddings.has(IMAGE) & np.array([not e for e in errors], bool))
    rows = np.sort(rows[np.unique(embeddings.identities()[rows], return_index=True)[1]])
    if len(rows) < FEWEST_ITEMS:
        raise FewsightError(
            f"accelerate needs at least {FEWEST_ITEMS} different readable images, and got "
            f"{len(rows)}. A thousand is better."
        )
    if not model.encoder.backbone.is_resizable:
        return model, Verdict("only a ViT backbone can take a smaller picture")
    checked, learnt = np.split(rows, [int(len(rows) * CHECKED_SHARE)])
    sides = [round(scale * Resizer.of(model.encoder.backbone).width) for scale in SCALES]
    plans = [
        _plan(model, [items[row] for row in learnt], embeddings[learnt], side) for side in sides
    ]
    cost, shortcut = min(plans, key=lambda plan: plan[0])
    if cost * WORTHWHILE > 1:
        return model, Verdict("too few of these items are easy enough for a first look to pay")
    fast = replace(model, shortcut=Shortcut.from_tensors(shortcut.tensors()))
    verdict = _check(model, fast, [items[row] for row in checked], embeddings[checked])
    return (model if verdict.refusal else fast), verdict


def _plan(model: Model, items: list[Item], full: Embeddings, side: int) -> tuple[float, Shortcut]:
    """The cheapest set of exits at one size, and its cost as a share of the full model's."""
    tower, resizer = small_tower(model.encoder, side), Resizer.of(model.encoder.backbone)
    cheap, _ = model.encoder.embed(
        [Item(item.image) for item in items],
        runner=lambda pixels, _: split_views(tower.run(shrink(pixels, side))),
    )
    probabilities, unfamiliar = model.head.judge(full)
    labels = probabilities.argmax(axis=1)
    knows_all = np.bincount(labels, minlength=len(model.classes)).min() >= FEWEST_IN_CLASS
    students: dict[int, Student] = {}
    names: list[str] = []
    for stop, percent in [*middle_cuts(tower.depth).items(), (tower.depth, None)]:
        names = [v for v in cheap.views if v in names or percent is None or f"@{percent}." in v]
        so_far = Embeddings({name: cheap.views[name] for name in names}, cheap.keys)
        if (knows_all or percent is None) and (
            student := teach(model.head.scores, full, so_far, ~unfamiliar)
        ):
            students[stop] = student

    # Smaller matrices run a little less efficiently than their size suggests.
    block_cost = 1.15 * (side / resizer.width) ** 2 / tower.depth
    best = (1.0, Shortcut(side, {}))
    for stops in (c for count in (1, 2, 3) for c in combinations(students, count)):
        # Each item's chance of still being in the tower.
        waiting, exits, cost, start = np.ones(len(labels)), {}, 0.0, 0
        for stop in stops:
            cost += waiting.mean() * (stop - start) * block_cost
            exits[stop], leaving = set_lead(students[stop], waiting, labels, BUDGET / len(stops))
            waiting, start = waiting * (1 - leaving * (1 - students[stop].wariness)), stop
        cost += waiting.mean()
        best = min(best, (cost, Shortcut(side, exits)), key=lambda plan: plan[0])
    return best


def _check(model: Model, fast: Model, items: list[Item], embeddings: Embeddings) -> Verdict:
    expected = model.head.judge(embeddings)[0].argmax(axis=1)
    same = _answers(fast, items) == expected
    by_class = {
        model.classes[c]: (int(same[expected == c].sum()), int((expected == c).sum()))
        for c in np.unique(expected)
    }
    speed_up = _seconds(model, items[:TIMED_ITEMS]) / _seconds(fast, items[:TIMED_ITEMS])
    weak = [name for name, (s, n) in by_class.items() if wilson(s / n, n)[1] < CLASS_AGREEMENT]
    refusal = None
    if wilson(float(same.mean()), len(same))[1] < AGREEMENT:
        refusal = "the first look disagreed with the model too often"
    elif weak:
        refusal = f"the first look was wrong too often on {weak[0]}"
    elif speed_up < WORTHWHILE:
        refusal = "the first look saved too little time"
    return Verdict(refusal, speed_up, by_class)


def _answers(model: Model, items: list[Item]) -> Array:
    return np.concatenate([p.probabilities.argmax(axis=1) for p in model.predict(items)])


def _seconds(model: Model, items: list[Item]) -> float:
    model = replace(model, encoder=model.encoder.uncached())
    model.warm_up()
    start = time.perf_counter()
    _answers(model, items)
    return time.perf_counter() - start
