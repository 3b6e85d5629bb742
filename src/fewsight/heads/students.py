"""Students that imitate a head from cheaper views, and know how often they would be wrong."""

from dataclasses import dataclass, replace

import numpy as np

from fewsight.embeddings import IMAGE, TEXT, Array, Embeddings
from fewsight.heads.affine import Affine, leads
from fewsight.heads.examples import Examples
from fewsight.heads.exits import PICTURED, Exit, by_kind
from fewsight.heads.head import Head
from fewsight.heads.ridge import ridge

PENALTIES = (0.1, 1.0, 10.0)
#: The share of familiar items sent on for looking odd, so that strangers are too. Middle views
#: alone tell strangers apart less well, so an exit before the end is warier.
WARINESS, EARLY_WARINESS = 0.02, 0.1


@dataclass(frozen=True)
class Lessons:
    """The same items as the teacher sees them and as the student does."""

    full: Embeddings
    cheap: Embeddings
    #: The mask of the items that the cheap tower was not tuned on. Only they judge the student.
    unseen: Array
    #: The mask of the teacher's own examples, which look more familiar than new items do.
    is_example: Array


@dataclass(frozen=True)
class Student:
    """An exit whose lead is not yet set, with its record on the unseen items."""

    exit: Exit
    #: For each pictured kind, the deviation of a lead from the teacher's.
    noise: Array
    #: Each item's lead in those deviations, or minus infinity if it looks odd.
    sureness: Array
    agrees: Array

    def demanding(self, sureness: float) -> Exit:
        return replace(self.exit, lead=self.noise * sureness)


def teach(teacher: Head, lessons: Lessons) -> Student:
    """Regress the teacher's scores on the cheap views. Its use of the text is kept as it is."""
    unseen = lessons.full[lessons.unseen]
    scores, guesses, noise, sureness = {}, [], [], []
    for kind in PICTURED:
        scores[kind], held_out = _imitate(teacher.scores[kind], lessons)
        guesses.append(held_out.argmax(axis=1))
        noise.append(_noise(held_out, teacher.scores[kind](unseen.views)))
        sureness.append(leads(held_out) / noise[-1])
    probabilities, unfamiliar = teacher.judge(unseen)
    familiarity, ordinary = _familiarity(teacher, lessons, ~unfamiliar)
    return Student(
        Exit(scores, familiarity, np.array([np.inf])),
        np.array(noise),
        np.where(ordinary, by_kind(unseen.has(TEXT), sureness), -np.inf),
        by_kind(unseen.has(TEXT), guesses) == probabilities.argmax(axis=1),
    )


def _imitate(teacher: Affine, lessons: Lessons) -> tuple[Affine, Array]:
    """Scores from the cheap views, and those that each unseen item gets from a fit without it."""
    full, cheap = lessons.full.views, lessons.cheap.views
    # At full depth the teacher can read the cheap views itself, which leaves less to learn.
    base = teacher.reading([TEXT, *cheap] if IMAGE in cheap else [TEXT])
    guess = base(cheap | {name: view for name, view in full.items() if name == TEXT})
    rest = teacher(full) - guess
    rest -= rest.mean(axis=1, keepdims=True)
    rest -= (offset := rest.mean(axis=0))
    as_one_class = Examples(lessons.cheap, np.zeros(len(rest), int), np.zeros((1, 1)), IMAGE)
    fits = [ridge(as_one_class, list(cheap), rest, np.full(len(rest), p)) for p in PENALTIES]
    best = min(fits, key=lambda fit: np.square(fit.held_out - rest)[lessons.unseen].mean())
    return base + best.scores + Affine({}, offset), (guess + best.held_out + offset)[lessons.unseen]


def _noise(student: Array, teacher: Array) -> float:
    """The deviation of the teacher's lead for the student's choice, on the student's scale.

    With no intercept, a tie stays a toss-up even if the sample held nothing but easy items.
    """
    chosen = np.arange(teacher.shape[1]) == student.argmax(axis=1)[:, None]
    lead, actual = leads(student), teacher[chosen] - np.where(chosen, -np.inf, teacher).max(axis=1)
    slope = max(lead @ actual / (lead @ lead + 1e-9), 1e-3)
    return float(np.sqrt(np.square(actual - slope * lead).mean()) / slope) + 1e-6


def _familiarity(teacher: Head, lessons: Lessons, familiar: Array) -> tuple[Affine, Array]:
    """The teacher's landmarks with a limit for the cheap views, and the unseen items within it."""
    cheap = lessons.cheap[lessons.unseen].views
    if IMAGE not in teacher.familiarity:
        return Affine({}, np.zeros(1)), np.ones_like(familiar)
    landmarks = teacher.familiarity[IMAGE].reading(cheap)
    if not (landmarks.weights and familiar.any()):
        return Affine({}, -np.ones(1)), np.zeros_like(familiar)
    margins = np.sort(landmarks(cheap), axis=1)[:, -2:]
    # An example's nearest landmark is itself.
    nearest = np.where(lessons.is_example[lessons.unseen], margins[:, 0], margins[:, -1])
    limit = np.quantile(nearest[familiar], WARINESS if IMAGE in cheap else EARLY_WARINESS)
    return replace(landmarks, bias=landmarks.bias - limit), nearest >= limit
