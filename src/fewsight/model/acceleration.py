"""Learning a shortcut from unlabelled items, and checking it on others."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fewsight.embeddings import IMAGE, Array, Embeddings
from fewsight.errors import FewsightError
from fewsight.heads.cascade import traded_away
from fewsight.heads.estimate import wilson
from fewsight.items.item import Item, Label
from fewsight.model.model import Model
from fewsight.model.shortcut import Shortcut
from fewsight.model.shortcut_fitting import fit_shortcut
from fewsight.progress import log

FEWEST_ITEMS, TIMED_ITEMS = 100, 192
#: The shares of the items that tune the small tower and that check the result. The rest set exits.
TUNED_SHARE, CHECKED_SHARE = 0.45, 0.25
AGREEMENT = 0.99
#: A smaller gain is not worth any disagreement.
WORTHWHILE = 1.15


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
    if not model.encoder.backbone.is_resizable or model.encoder.runtime(IMAGE).depth == 1:
        return model, Verdict("only a plain ViT backbone can take a smaller picture")
    is_example = model.has_seen(embeddings)
    tuned, judging, checked = _split(rows, is_example[rows])
    if examples := int(is_example[checked].sum()):
        log.warning(
            "%d of the %d items kept for the check are the model's own examples, which look easier "
            "than new ones. Give more new items for a check that you can rely on.",
            *(examples, len(checked)),
        )
    learnt = np.r_[tuned, judging]
    cost, shortcut = fit_shortcut(model, [items[r] for r in learnt], embeddings[learnt], len(tuned))
    if cost * WORTHWHILE > 1:
        return model, Verdict("too few of these items are easy enough for a first look to pay")
    fast = replace(model, shortcut=Shortcut.from_tensors(shortcut.tensors()))
    verdict = _check(model, fast, [items[row] for row in checked], embeddings[checked])
    return (model if verdict.refusal else fast), verdict


def _split(rows: Array, is_example: Array) -> tuple[Array, Array, Array]:
    """The model's own examples look easier than new items, so they are the first to be tuned on."""
    examples_first = rows[np.argsort(~is_example, kind="stable")]
    tuned, rest = np.split(examples_first, [int(len(rows) * TUNED_SHARE)])
    rest = np.random.default_rng(0).permutation(rest)
    checked, judging = np.split(rest, [int(len(rows) * CHECKED_SHARE)])
    return tuned, judging, checked


def _check(model: Model, fast: Model, items: list[Item], embeddings: Embeddings) -> Verdict:
    expected = model.head.judge(embeddings)[0].argmax(axis=1)
    same = _answers(fast, items) == expected
    by_class = {
        model.classes[c]: (int(same[expected == c].sum()), int((expected == c).sum()))
        for c in np.unique(expected)
    }
    speed_up = _seconds(model, items[:TIMED_ITEMS]) / _seconds(fast, items[:TIMED_ITEMS])
    refusal = None
    if len(weak := traded_away(expected, ~same)):
        refusal = f"the first look was wrong too often on {model.classes[weak[0]]}"
    elif wilson(float(same.mean()), len(same))[1] < AGREEMENT:
        refusal = "the first look disagreed with the model too often"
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
