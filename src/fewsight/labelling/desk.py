"""The state behind the labelling page: the labels, the model, and what can be undone."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fewsight.analysis.metrics import share
from fewsight.embeddings import Array
from fewsight.encoders.encoder import Encoder
from fewsight.errors import FewsightError
from fewsight.heads.assemble import Assembly
from fewsight.heads.estimate import suspects
from fewsight.items.draws import sample
from fewsight.items.item import Item, Label
from fewsight.items.labels import Matcher, find_classes
from fewsight.labelling.label_file import LabelFile
from fewsight.labelling.paging import next_page
from fewsight.labelling.pool import Pool
from fewsight.limits import MAX_CLASSES, MOST_UNLABELLED
from fewsight.methods import Auto
from fewsight.methods.base import Task
from fewsight.model.fitting import fit_model, wording
from fewsight.model.storage import save_model

#: A random sample of a large folder shows its classes as well as all of it would.
MOST_ITEMS = 20_000
CANDIDATES = 1500


@dataclass(frozen=True)
class _Step:
    """What an answer replaced."""

    labels: dict[int, str | None]
    page: list[int]
    skipped: set[int]
    checks: dict[int, str]


class Desk:
    """Not safe to share between threads without a lock."""

    def __init__(
        self, items: Iterable[Item], file: Path, named: Mapping[Label, str | None], encoder: Encoder
    ) -> None:
        self.file, self._encoder = LabelFile(file), encoder
        known = [item for item in self.file.existing if item.label is not None]
        unique = {self.file.identity(item): item for item in known}
        labelled = list(unique.values())
        for item in sample(items, MOST_ITEMS):
            unique.setdefault(self.file.identity(item), item)
        if not unique:
            raise FewsightError("There is nothing to label: the data has no items.")
        self._descriptions = {str(name): text for name, text in named.items()}
        self.classes = list(dict.fromkeys(map(str, [*named, *find_classes(known, list(named))])))
        self.labels = {row: self._spelt(str(item.label)) for row, item in enumerate(labelled)}
        self._earlier = len(labelled)
        self.pool = Pool(list(unique.values()), encoder)
        self._page: list[int] = []
        self._skipped: set[int] = set()
        #: The random items, and for those that were answered, what the model had guessed.
        self._random: set[int] = set()
        self._checks: dict[int, str] = {}
        self._steps: list[_Step] = []
        self._fitted: tuple[object, Assembly | None] = (None, None)
        self._rng = np.random.default_rng(0)

    def close(self) -> None:
        self.pool.stop()

    def add_class(self, name: str) -> None:
        name = " ".join(name.split())
        if not name or len(self.classes) >= MAX_CLASSES:
            raise FewsightError(f"A class needs a name, and there can be {MAX_CLASSES:,}.")
        if not Matcher(self.classes).claims(name):
            self.classes.append(name)

    def remove_class(self, name: str) -> None:
        undoable = {label for step in self._steps for label in step.labels.values()}
        if name in {*self.labels.values(), *undoable}:
            raise FewsightError(f"{name} has labels, so it stays.")
        self.classes.remove(self._spelt(name))

    def answer(self, labels: Mapping[int, str | None]) -> None:
        """Label some items, or skip those given None. One call is one step to undo."""
        if bad := [
            row for row in labels if not 0 <= row < self.pool.done or not self.pool.readable[row]
        ]:
            raise FewsightError(f"There is no item {bad[0]} to label.")
        given = {row: self._spelt(label) for row, label in labels.items() if label is not None}
        guesses = self._guesses(
            [row for row in given if row in self._random and row not in self.labels]
        )
        before = {row: self.labels.get(row) for row in given}
        step = _Step(before, self._page, self._skipped, self._checks)
        self._set(given)
        self._steps.append(step)
        self._skipped = self._skipped - given.keys() | {r for r in labels if r not in self.labels}
        self._checks = self._checks | {row: guess["guess"] for row, guess in guesses.items()}

    def undo(self) -> None:
        if self._steps:
            self._set(self._steps[-1].labels)
            step = self._steps.pop()
            self._page, self._skipped, self._checks = step.page, step.skipped, step.checks

    def save(self, folder: Path) -> None:
        """The saved model also learns from the items that are neither labelled nor skipped."""
        examples = [
            replace(self.pool.items[row], label=label) for row, label in self.labels.items()
        ]
        named: dict[Label, str | None] = {
            name: self._descriptions.get(name) for name in self.classes
        }
        rest = [self.pool.items[row] for row in self._waiting()[:MOST_UNLABELLED] if examples]
        model, _ = fit_model(examples, named, Auto(), self._encoder, skip_bad=True, unlabelled=rest)
        save_model(model, folder)

    def view(self) -> dict[str, Any]:
        """All that the page shows. A finished page is replaced by the next."""
        done = self.pool.done
        if done >= self._earlier and all(
            r in self.labels or r in self._skipped for r in self._page
        ):
            self._page = self._next_page()
        guesses, counts = self._guesses(self._page), Counter(self.labels.values())
        right = [self.labels.get(row) == guess for row, guess in self._checks.items()]
        return {
            "classes": [{"name": name, "count": counts[name]} for name in self.classes],
            "items": [self._card(row) | guesses.get(row, {}) for row in self._page],
            "suspects": self._suspects(),
            "spot_checks": share(np.array(right[-30:], bool)),
            "labelled": len(self.labels),
            "embedded": done,
            "total": len(self.pool.items),
            "unreadable": int(done - self.pool.readable[:done].sum()),
            "can_undo": bool(self._steps),
            "failure": self.pool.failure,
        }

    def _spelt(self, label: str) -> str:
        return self.classes[Matcher(self.classes).require(label)]

    def _set(self, labels: Mapping[int, str | None]) -> None:
        self.file.write([(self.pool.items[row], label) for row, label in labels.items()])
        self.labels = {row: x for row, x in {**self.labels, **labels}.items() if x is not None}

    def _examples(self) -> list[int]:
        return [row for row in sorted(self.labels) if self.pool.readable[row]]

    def _fit(self) -> Assembly | None:
        ready, rows = self.pool.done >= max(self._earlier, 1), self._examples()
        state = (list(self.classes), [(row, self.labels[row]) for row in rows])
        if len(self.classes) < 2 or not ready:
            return None
        if state != self._fitted[0]:
            labels = np.array([self.classes.index(self.labels[row]) for row in rows], int)
            wordings = [wording(name, self._descriptions.get(name)) for name in self.classes]
            task = Task([], self.pool.embeddings(rows), labels, wordings)
            self._fitted = (state, Auto().fit(task, self._encoder).assembly)
        return self._fitted[1]

    def _waiting(self) -> Array:
        """The embedded items that have no answer yet. The pool is in random order."""
        ready = np.flatnonzero(self.pool.readable[: self.pool.done])
        return np.setdiff1d(ready, [*self.labels, *self._skipped])

    def _next_page(self) -> list[int]:
        rows = self._rng.permutation(self._waiting())[:CANDIDATES]
        fit, labelled = self._fit(), self.pool.embeddings(self._examples())
        picked, random = next_page(
            self.pool.embeddings(rows.tolist()), labelled, fit.head if fit else None, self._rng
        )
        self._random |= set(rows[random].tolist())
        return list(rows[picked + random].tolist())

    def _guesses(self, rows: list[int]) -> dict[int, dict[str, Any]]:
        if not rows or not (fit := self._fit()):
            return {}
        probabilities, unfamiliar = fit.head.judge(self.pool.embeddings(rows))
        # Limits drawn from a handful of labels would mark nearly everything.
        unfamiliar &= len(self.labels) >= 3 * len(self.classes)
        return {
            row: {
                "guess": self.classes[p.argmax()],
                "confidence": float(p.max()),
                "unfamiliar": odd,
            }
            for row, p, odd in zip(rows, probabilities, unfamiliar.tolist(), strict=True)
        }

    def _suspects(self) -> list[dict[str, Any]]:
        rows = self._examples()
        if not (fit := self._fit()) or len(rows) != len(fit.held_out):
            return []
        labels = np.array([self.classes.index(self.labels[row]) for row in rows], int)
        return [
            self._card(rows[i]) | {"guess": self.classes[fit.held_out[i].argmax()]}
            for i in suspects(np.nan_to_num(fit.held_out), labels)[:6]
        ]

    def _card(self, row: int) -> dict[str, Any]:
        item = self.pool.items[row]
        return {
            "id": row,
            "has_image": item.image is not None,
            "text": (item.text or "")[:500],
            "label": self.labels.get(row),
            "skipped": row in self._skipped,
        }
