"""A simulated user who labels what the page suggests, against random labels.

The pool is the training split, whole or thinned so that the commonest class has ten times the
items of the rarest. Test accuracy counts classes as they come in the test split.
"""

import numpy as np
from protocol import arguments, fit_head, load, show

from fewsight.labelling.paging import next_page

PER_CLASS = (1, 2, 4, 8)
CURVES = (
    "suggested, as the page saves it",
    "suggested, labels alone",
    "random, with `--unlabelled`",
    "random, labels alone",
)


def suggested(pool, count, rng):
    chosen = []
    while len(chosen) < min(count, len(pool)):
        rest, known = np.setdiff1d(np.arange(len(pool)), chosen), pool[np.array(chosen, int)]
        picked, random = next_page(pool.embeddings[rest], known.embeddings, fit_head(known), rng)
        chosen += rest[picked + random].tolist()
    return np.array(chosen)


def curves(data, rarest, rng):
    shares = rng.permutation(np.geomspace(1, rarest, len(data.classes)))
    pool = data.train[data.train.ranks < np.ceil(shares * data.train.counts)[data.train.labels]]
    budgets = [k * len(data.classes) for k in PER_CLASS]

    def accuracy(rows, unlabelled=None):
        return data.score(fit_head(pool[rows], unlabelled=unlabelled).judge(data.test)[0])[0]

    order, shuffled = suggested(pool, budgets[-1], rng), rng.permutation(len(pool))
    return [
        [accuracy(order[:n], pool.embeddings) for n in budgets],
        [accuracy(order[:n]) for n in budgets],
        [accuracy(shuffled[:n], pool.embeddings) for n in budgets],
        [accuracy(shuffled[:n]) for n in budgets],
    ]


def main():
    sets, _ = load(arguments(__doc__).parse_args())
    rng = np.random.default_rng(0)
    show("labels per class, on average", list(map(str, PER_CLASS)))
    for title, rarest in (("even", 1), ("10 to 1", 0.1)):
        # Sets with many classes are slow to simulate, and steady enough in two runs.
        runs = [
            [curves(s, rarest, rng) for _ in range(8 if len(s.classes) < 20 else 2)] for s in sets
        ]
        means = np.mean([np.mean(each, axis=0) for each in runs], axis=0)
        for name, row in zip(CURVES, means, strict=True):
            show(f"{title}: {name}", [f"{accuracy:.1f}" for accuracy in row])


if __name__ == "__main__":
    main()
