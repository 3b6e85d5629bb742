"""Candidate sets, the `unfamiliar` mark, the estimate that `fit` prints, and the review column."""

from dataclasses import replace

import numpy as np
from protocol import arguments, fit_head, load, show

from fewsight import Auto, Prototype, ZeroShot
from fewsight.heads import decisions
from fewsight.heads.estimate import estimate


def own_kind(data):
    return "image+text" if "text" in data.test.views else "image"


def coverage(head, data):
    even = np.full(len(data.classes), 1 / len(data.classes))
    floor = decisions.candidate_floor(head.held_out[own_kind(data)], 0.9, even)
    sets = [decisions.candidates(p, 0.9, floor) for p in head.judge(data.test)[0]]
    held = [truth in listed for truth, listed in zip(data.truth, sets, strict=True)]
    return 100 * np.mean(held), np.mean([len(listed) for listed in sets])


def estimate_error(head, data):
    held_out = head.held_out[own_kind(data)]
    expected = estimate(held_out.probabilities, held_out.labels, data.classes)
    actual = data.score(head.judge(data.test)[0])[0] / 100
    return 100 * (expected.accuracy - actual), 100 * (expected.low <= actual <= expected.high)


def unfamiliar(fitted_sets, job_sets):
    """The share marked among the task's own items, other sets' items, and held-out classes."""
    rows = []
    for data, job in zip(fitted_sets, job_sets, strict=True):
        known = round(0.7 * len(data.classes))
        for examples in data.draws(16):
            head = fit_head(examples)
            others = [head.judge(other.test)[1].mean() for other in job_sets if other is not job]
            fewer = replace(examples[examples.labels < known], names=examples.names[:known])
            novel = fit_head(fewer).judge(job.test[job.truth >= known])[1].mean()
            rows.append([head.judge(job.test)[1].mean(), np.mean(others), novel])
    return 100 * np.array(rows).reshape(len(job_sets), -1, 3).mean(axis=1)


def review(data, draw, recall=0.95):
    """A task with one class at 90% and five others with eight examples each."""
    chosen = np.roll(np.arange(len(data.classes)), -draw)[:6]
    sizes = np.zeros(len(data.classes), int)
    sizes[chosen] = [99, 8, 8, 8, 8, 8]
    index = np.zeros(len(data.classes), int)
    index[chosen] = range(6)
    examples = data.train[np.unique(data.rows(sizes, draw))]
    head = fit_head(replace(examples, labels=index[examples.labels], names=examples.names[chosen]))
    rows = np.isin(data.truth, chosen)
    (probabilities, odd), truth = head.judge(data.test[rows]), index[data.truth[rows]]
    priors = np.array([0.9, *[0.02] * 5])
    floor = decisions.review_floor(head.held_out[own_kind(data)], 0, recall)
    flagged = decisions.needs_review(probabilities, odd, priors, 0, floor)
    weights = priors[truth] / np.bincount(truth)[truth]
    right = [
        p.argmax(axis=1) == truth for p in (probabilities, decisions.reweigh(probabilities, priors))
    ]
    return ~flagged[truth > 0].astype(bool), flagged[truth == 0], *(r @ weights for r in right)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--other-precision", help="also fit in one precision and run in this one")
    options = parser.parse_args()
    sets, _ = load(options)
    show("coverage 0.9: % held (mean size)", ["4 shots", "16 shots"])
    for method in (Auto(), Prototype(), ZeroShot()):
        heads = [[(fit_head(e, method), s) for s in sets for e in s.draws(k)] for k in (4, 16)]
        means = [np.mean([coverage(*pair) for pair in pairs], axis=0) for pairs in heads]
        show(method.name, ["{:.1f} ({:.2f})".format(*mean) for mean in means])
        if method.name == "auto":
            means = [np.mean([estimate_error(*pair) for pair in pairs], axis=0) for pairs in heads]
            show(
                "  estimate less actual (% inside)", ["{:+.1f} ({:.0f})".format(*m) for m in means]
            )

    show("\n% unfamiliar", ["own items", "other sets", "held-out classes"])
    same = unfamiliar(sets, sets)
    for data, row in zip(
        [*(s.name for s in sets), "mean"], [*same, same.mean(axis=0)], strict=True
    ):
        show(data, [f"{share:.1f}" for share in row])
    if other := options.other_precision:
        others, _ = load(options, other)
        show(f"run in {other}", [f"{x:.1f}" for x in unfamiliar(sets, others).mean(axis=0)])
        show(f"fitted in {other}", [f"{x:.1f}" for x in unfamiliar(others, sets).mean(axis=0)])

    show("\nrecall 0.95", ["% missed", "% false alarms", "% right", "% right with priors"])
    results = [[np.mean(x) for x in review(data, draw)] for data in sets for draw in range(3)]
    show("mean", [f"{100 * share:.1f}" for share in np.mean(results, axis=0)])


if __name__ == "__main__":
    main()
