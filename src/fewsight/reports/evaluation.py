"""The report of `evaluate`."""

from collections import Counter
from pathlib import Path

import numpy as np

from fewsight.analysis.evaluation import Evaluation
from fewsight.analysis.maps import MOST_POINTS, flatten
from fewsight.analysis.metrics import reliability
from fewsight.reports import plots
from fewsight.reports.page import write_page

THRESHOLDS = (0.0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)


def write_evaluation(path: str | Path, evaluation: Evaluation, note: str = "") -> None:
    truth, predicted, classes = evaluation.truth, evaluation.predicted, evaluation.classes
    scored, confidence, right = (
        evaluation.scored,
        evaluation.column("confidence"),
        truth == predicted,
    )
    mistakes = [row for row in np.argsort(-confidence, kind="stable") if not right[row]]
    pairs = Counter((truth[row], predicted[row]) for row in mistakes).most_common(5)
    mapped = np.random.default_rng(0).permutation(len(truth))[:MOST_POINTS]
    points = flatten(np.stack([scored[row].embedding for row in mapped]))
    history = evaluation.model.history
    write_page(
        path,
        "evaluation.html",
        metrics=evaluation.metrics,
        model=evaluation.model,
        notes=[note] * bool(note) + evaluation.caveats,
        reliability=plots.reliability(*reliability(confidence, right)),
        answered=plots.answered(confidence, right),
        thresholds=[
            (limit, kept.mean(), right[kept].mean())
            for limit in THRESHOLDS
            if (kept := confidence >= limit).any()
        ],
        confusion=plots.confusion(evaluation.confusion, classes),
        map=plots.scatter(points, truth[mapped], classes, ~right[mapped]),
        pairs=[
            (
                classes[a],
                classes[b],
                n,
                [scored[r] for r in mistakes if (truth[r], predicted[r]) == (a, b)],
            )
            for (a, b), n in pairs
        ],
        mistakes=[scored[row] for row in mistakes[:16]],
        curves=plots.training_curves({"": history}) if history else [],
    )
