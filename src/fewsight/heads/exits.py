"""Students that imitate a head from cheaper views, and know when they may answer for it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewsight.embeddings import IMAGE, TEXT, Array, Embeddings
from fewsight.heads.affine import Affine
from fewsight.heads.examples import Examples
from fewsight.heads.familiarity import fit_familiarity
from fewsight.heads.ridge import ridge

PENALTIES = (0.02, 0.1, 0.5)
#: The share of ordinary items sent on for looking odd. It is high, so that strangers are too.
#: Middle views alone tell strangers apart less well, so an exit before the end is warier still.
WARINESS, EARLY_WARINESS = 0.06, 0.2


@dataclass(frozen=True)
class Exit:
    #: For items with an image, and with both an image and a text.
    scores: dict[str, Affine]
    familiarity: Affine
    #: How far the top class must lead the next.
    lead: float

    def judge(self, views: Mapping[str, Array]) -> tuple[Array, Array]:
        """Class scores, and the mask of the items for which they may stand."""
        scores = self.scores[IMAGE](views)
        has_text = views[TEXT].any(axis=1, keepdims=True)
        scores = np.where(has_text, self.scores["image+text"](views), scores)
        return scores, (leads(scores) >= self.lead) & (self.familiarity(views).max(axis=1) >= 0)

    def tensors(self) -> dict[str, Any]:
        scores = {kind: affine.tensors() for kind, affine in self.scores.items()}
        return {
            "scores": scores,
            "familiarity": self.familiarity.tensors(),
            "lead": np.array([self.lead]),
        }

    @classmethod
    def from_tensors(cls, tensors: dict[str, Any]) -> "Exit":
        scores = {kind: Affine.from_tensors(t) for kind, t in tensors["scores"].items()}
        return cls(scores, Affine.from_tensors(tensors["familiarity"]), float(tensors["lead"][0]))


@dataclass(frozen=True)
class Student:
    """An exit whose lead is not yet set, with what cross-validation says about each item."""

    exit: Exit
    leads: Array
    #: The chance that an item with that lead gets another answer from the teacher.
    risks: Array
    agrees: Array
    wariness: float = WARINESS


def leads(scores: Array) -> Array:
    second, first = np.partition(scores, -2, axis=1)[:, -2:].T
    return first - second


def teach(
    teacher: Mapping[str, Affine], full: Embeddings, cheap: Embeddings, familiar: Array
) -> Student | None:
    """Regress the teacher's scores on the cheap image views. Its use of the text is kept as is."""
    has_text = full.has(TEXT)[:, None]
    target = np.where(has_text, teacher["image+text"](full.views), teacher[IMAGE](full.views))
    examples = Examples(cheap, target.argmax(axis=1), np.zeros((target.shape[1], 1)), IMAGE)
    wariness = WARINESS if IMAGE in cheap.views else EARLY_WARINESS
    if not familiar.any() or not (
        margins := fit_familiarity(examples[familiar], false_alarms=wariness)
    ):
        return None
    scores, held_out = {}, {}
    for kind in (IMAGE, "image+text"):
        # At full depth the teacher can read the cheap views itself, which leaves less to learn.
        usable = {TEXT, *(cheap.views if IMAGE in cheap.views else ())}
        base = Affine(
            {v: w for v, w in teacher[kind].weights.items() if v in usable}, teacher[kind].bias
        )
        guess = base(cheap.views | {v: x for v, x in full.views.items() if v == TEXT})
        rest = teacher[kind](full.views) - guess
        rest -= rest.mean(axis=1, keepdims=True)
        fits = [
            ridge(examples, list(cheap.views), rest - rest.mean(axis=0), np.full(len(rest), p))
            for p in PENALTIES
        ]
        best = min(fits, key=lambda fit: np.square(fit.held_out + rest.mean(axis=0) - rest).mean())
        scores[kind] = base + best.scores + Affine({}, rest.mean(axis=0))
        held_out[kind] = guess + best.held_out + rest.mean(axis=0)

    unseen = np.where(has_text, held_out["image+text"], held_out[IMAGE])
    top, lead = unseen.argmax(axis=1), leads(unseen)
    # The teacher's lead for the student's choice, which is negative where they disagree.
    own = np.arange(target.shape[1]) == top[:, None]
    actual = target[own] - np.where(own, -np.inf, target).max(axis=1)
    overstated = np.sort(lead - actual)
    risks = 1 - np.searchsorted(overstated, lead) / len(lead)
    return Student(Exit(scores, margins, np.inf), lead, risks, actual > 0, wariness)


def set_lead(student: Student, waiting: Array, labels: Array, budget: float) -> tuple[Exit, Array]:
    """The lowest lead that keeps disagreement within `budget`, and the items that reach it.

    It is held to that overall, with every class counting alike, and in what was observed.
    """
    order = np.argsort(-student.leads)
    even = 1 / np.bincount(labels)[labels] / len(np.unique(labels))
    expected, observed = (student.risks * waiting)[order], (~student.agrees * waiting)[order]
    spent = [np.cumsum(x * w) for x in (expected, observed) for w in (1 / len(order), even[order])]
    allowed = np.count_nonzero(np.max(spent, axis=0) <= budget)
    lead = float(student.leads[order[allowed - 1]]) if allowed else np.inf
    return replace(student.exit, lead=lead), student.leads >= lead
