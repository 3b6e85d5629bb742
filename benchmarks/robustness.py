"""`auto` on awkward examples: uneven classes, useless names, wrong labels, missing texts."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from protocol import DRAWS, SHOTS, arguments, fit_head, load, show

from fewsight.embeddings import Embeddings


def cells(sets, change=lambda e, rng: e, change_test=lambda t, rng: t):
    """Mean accuracy and ECE at each shot count, after changing the examples and the test items."""
    rng, row = np.random.default_rng(0), []
    for shots in SHOTS:
        scores = [
            s.score(fit_head(change(e, rng)).judge(change_test(s.test, rng))[0])
            for s in sets
            for e in s.draws(shots)
        ]
        row.append("{:.1f} ({:.3f})".format(*np.mean(scores, axis=0)))
    return row


def mislabel(examples, rng):
    count, classes = len(examples), len(examples.names)
    wrong = rng.permutation(count) < round(count / 10)
    shifts = wrong * rng.integers(1, classes, count)
    return replace(examples, labels=(examples.labels + shifts) % classes)


def without(part, share):
    def change(embeddings, rng):
        kept = (rng.random((len(embeddings), 1)) >= share).astype(np.float32)
        views = {n: v * kept if n.startswith(part) else v for n, v in embeddings.views.items()}
        return Embeddings(views, embeddings.keys)

    return change


def in_examples(change):
    return lambda examples, rng: replace(examples, embeddings=change(examples.embeddings, rng))


def uneven(sets, pattern):
    """The recall of the classes of each size. A class with too few rows gives all that it has."""
    recalls = []
    for data in sets:
        for draw in range(DRAWS):
            sizes = np.resize(np.roll(pattern, draw), len(data.classes))
            head = fit_head(data.train[np.unique(data.rows(sizes, draw))])
            right = head.judge(data.test)[0].argmax(axis=1) == data.truth
            recalls.append(
                [right[sizes[data.truth] == size].mean() for size in sorted(set(pattern))]
            )
    return [
        f"{k}: {100 * r:.1f}"
        for k, r in zip(sorted(set(pattern)), np.mean(recalls, 0), strict=True)
    ]


def with_unlabelled(sets, rarest):
    """Half the test items are the unlabelled pool, thinned by class down to the share `rarest`."""
    rng, row = np.random.default_rng(0), []
    for shots in SHOTS:
        scores = []
        for data in sets:
            for examples in data.draws(shots):
                in_pool = rng.random(len(data.truth)) < 0.5
                shares = rng.permutation(np.geomspace(1, rarest, len(data.classes)))
                pool = data.test[in_pool & (rng.random(len(in_pool)) < shares[data.truth])]
                rest = replace(data, test=data.test[~in_pool], truth=data.truth[~in_pool])
                heads = fit_head(examples), fit_head(examples, unlabelled=pool)
                scores.append([x for head in heads for x in rest.score(head.judge(rest.test)[0])])
        row.append("{0:.1f} to {2:.1f} ({3:.3f})".format(*np.mean(scores, axis=0)))
    return row


def main():
    parser = arguments(__doc__)
    parser.add_argument("--names", type=Path, help="JSON: {language: {label: translation}}")
    options = parser.parse_args()
    sets, _ = load(options)
    show("accuracy (ECE)", [f"{k} shots" for k in SHOTS])
    show("as given", cells(sets))
    show("names ignored", cells(sets, lambda e, rng: replace(e, names=e.names * 0)))
    for title, name in {
        "class_0": "class {}".format,
        "n01532829": lambda i: f"n{1532829 + 7919 * i:08}",
    }.items():
        show(
            f"names like {title}",
            cells([s.named([name(i) for i in range(len(s.classes))]) for s in sets]),
        )
    show(
        "names shuffled", cells(sets, lambda e, rng: replace(e, names=np.roll(e.names, 1, axis=0)))
    )
    for language, names in json.loads(
        options.names.read_bytes() if options.names else "{}"
    ).items():
        covered = [s for s in sets if set(s.classes) <= names.keys()]
        show(
            f"{len(covered)} sets, no names",
            cells([s.named(["a"] * len(s.classes)) for s in covered]),
        )
        show(f"  in {language}", cells([s.named([names[c] for c in s.classes]) for s in covered]))
    show("one wrong label in ten", cells(sets, mislabel))

    show("unlabelled items, even classes", with_unlabelled(sets, 1))
    show("unlabelled items, classes up to 50 to 1", with_unlabelled(sets, 0.02))

    with_text = [s for s in sets if "text" in s.test.views]
    show(f"image and text ({len(with_text)} sets)", cells(with_text))
    for title, in_train, in_test in [
        ("image alone", without("text", 1), without("text", 1)),
        ("text alone", without("image", 1), without("image", 1)),
        ("half the texts missing", without("text", 0.5), without("text", 0.5)),
        ("text in the examples only", without("text", 0), without("text", 1)),
        ("text in the job only", without("text", 1), without("text", 0)),
    ]:
        show(title, cells(with_text, in_examples(in_train), in_test))

    show("\nrecall by examples in the class", uneven(sets, [1, 5, 50]))
    show("recall by examples in the class", uneven(sets, [0, 8, 8]))


if __name__ == "__main__":
    main()
