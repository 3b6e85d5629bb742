"""Sharing a small budget of disagreement between the exits, so as to save the most work."""

from collections.abc import Mapping
from itertools import product

import numpy as np

from fewsight.embeddings import Array
from fewsight.heads.exits import Exit
from fewsight.heads.students import Student

#: The expected share of answers that may change: overall, and with every class counting alike.
BUDGET, EVEN_BUDGET = 0.008, 0.016
#: The leads that an exit may demand, in deviations. At the lowest, one answer in 11 would change.
DEMANDS = (np.inf, 3.0, 2.5, 2.2, 2.0, 1.8, 1.65, 1.5, 1.35)
#: What a stop at an exit costs, as a share of the full model's time.
STOP_COST = 0.01
#: The share of a class's answers that may change, and the odds of blaming a class by chance.
CLASS_TOLERANCE, FALSE_BLAME = 0.03, 0.05


def plan(
    students: Mapping[int, Student], labels: Array, block_cost: float
) -> tuple[float, dict[int, Exit]]:
    """The cheapest exits within budget, and their cost as a share of the full model's.

    `students` are by the number of blocks before each. `labels` are the teacher's answers.
    """
    even = 1 / np.bincount(labels)[labels]
    options = []
    for each in product(DEMANDS, repeat=len(students)):
        demands = {stop: d for stop, d in zip(students, each, strict=True) if d < np.inf}
        cost, expected, observed = _simulate(students, demands, len(labels), block_cost)
        if expected.mean() <= BUDGET and np.average(expected, weights=even) <= EVEN_BUDGET:
            options.append((cost, demands, observed))
    # Of plans that cost the same, the stricter came first and stays first.
    options.sort(key=lambda option: option[0])
    cost, demands, _ = next(o for o in options if not len(traded_away(labels, o[2])))
    return cost, {stop: students[stop].demanding(demand) for stop, demand in demands.items()}


def traded_away(labels: Array, changed: Array) -> Array:
    """The classes in which more answers changed than bad luck explains."""
    from scipy.stats import binom

    counts = np.bincount(labels)
    chances = binom.sf(np.bincount(labels, changed) - 1, counts, CLASS_TOLERANCE)
    return np.flatnonzero(chances < FALSE_BLAME / np.count_nonzero(counts))


def _simulate(
    students: Mapping[int, Student], demands: dict[int, float], count: int, block_cost: float
) -> tuple[float, Array, Array]:
    """The mean cost, each item's chance of a changed answer, and whether it did change."""
    from scipy.special import ndtr

    waiting, expected, observed = np.ones(count, bool), np.zeros(count), np.zeros(count, bool)
    cost, start = 0.0, 0
    for stop, demand in demands.items():
        student = students[stop]
        cost += waiting.mean() * ((stop - start) * block_cost + STOP_COST)
        leaving = waiting & (student.sureness >= demand)
        expected += leaving * ndtr(-student.sureness)
        observed |= leaving & ~student.agrees
        waiting, start = waiting & ~leaving, stop
    return cost + waiting.mean(), expected, observed
