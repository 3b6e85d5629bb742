"""`accelerate` on each set: a 16-shot model, the training images as its unlabelled sample.

Agreement, accuracy and time are measured on test items, which it never saw.
"""

import time
from dataclasses import replace

import numpy as np
from protocol import arguments, show

from fewsight import Classifier, read_items
from fewsight.analysis.metrics import calibration_error
from fewsight.items.draws import by_class, sample

MOST_TESTED, MOST_SAMPLED, STRANGERS = 600, 2000, 12


def outcome(classifier, items, strangers):
    rows = list(classifier.predict_rows(items))
    predicted, confidence, odd = (
        np.array([r[k] for r in rows]) for k in ("prediction", "confidence", "unfamiliar")
    )
    right = predicted == [item.label for item in items]
    caught = np.mean([row["unfamiliar"] for row in classifier.predict_rows(strangers)])
    return predicted, [
        100 * right.mean(),
        calibration_error(confidence, right),
        100 * odd.mean(),
        100 * caught,
    ]


def seconds(model, items):
    model = replace(model, encoder=model.encoder.uncached())
    list(model.predict(items[:: len(items) // 16]))  # Compiles the graphs.
    start = time.perf_counter()
    list(model.predict(items))
    return time.perf_counter() - start


def main():
    options = arguments(__doc__).parse_args()
    tests = {t.parent: read_items(t) for t in sorted(options.data.glob("*/test.csv"))}
    tests = {f: sample(items, MOST_TESTED) for f, items in tests.items() if items[0].image}
    show(
        "set",
        [
            "sample",
            "speed-up",
            "agreement",
            "accuracy",
            "ECE",
            "own unfamiliar",
            "others unfamiliar",
        ],
    )
    results = []
    for folder, test in tests.items():
        train = read_items(folder / "train.csv")
        examples = [item for group in by_class(train).values() for item in group[:16]]
        classifier = Classifier(backbone=options.backbone).fit(examples)
        strangers = [
            item for other, items in tests.items() if other != folder for item in items[:STRANGERS]
        ]
        original, (expected, before) = classifier.model_, outcome(classifier, test, strangers)
        unlabelled, speed_up = sample(train, MOST_SAMPLED), 1.0
        if not classifier.accelerate(unlabelled).refusal:
            speed_up = seconds(original, test) / seconds(classifier.model_, test)
        predicted, after = outcome(classifier, test, strangers)
        results.append([np.log(speed_up), 100 * np.mean(predicted == expected), *before, *after])
        report(folder.name, len(unlabelled), results[-1])
    report("mean", "", np.mean(results, axis=0))


def report(name, size, row):
    changes = [
        f"{a:.{d}f} to {b:.{d}f}" for a, b, d in zip(row[2:6], row[6:], (1, 3, 1, 0), strict=True)
    ]
    show(name, [str(size), f"{np.exp(row[0]):.2f}×", f"{row[1]:.1f}", *changes])


if __name__ == "__main__":
    main()
