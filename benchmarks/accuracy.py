"""Accuracy and calibration error of fewsight's heads beside the peers', on the same embeddings."""

import re

import numpy as np
from protocol import SHOTS, arguments, fit_head, load, show
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from fewsight import Auto, Linear, Prototype, ZeroShot
from fewsight.heads.affine import softmax


def ours(method, kind="image+text", shots=None):
    def predict(examples, test):
        seen = examples.of_kind(kind)[0][:shots]
        return fit_head(seen, method).judge(test.only(kind))[0]

    return predict


def logistic_regression(examples, test):
    def features(embeddings):
        return np.hstack([embeddings.views[v] for v in ("image", "text") if v in embeddings.views])

    model = LogisticRegression(C=100, max_iter=1000).fit(features(examples), examples.labels)
    return model.predict_proba(features(test))


def svm(examples, test):
    model = make_pipeline(StandardScaler(), SVC()).fit(examples.views["image"], examples.labels)
    return np.eye(len(examples.names))[model.predict(test.views["image"])]


def proker(examples, test, beta=2.3, ridge=0.07):
    """Kernel ridge regression on what the zero-shot cosines miss."""
    train, query = examples.views["image"], test.views["image"]
    kernel = np.exp(-beta * (1 - train @ train.T)) + ridge * np.eye(len(train))
    residual = np.linalg.solve(kernel, examples.one_hot - train @ examples.names.T)
    return softmax(query @ examples.names.T + np.exp(-beta * (1 - query @ train.T)) @ residual)


# Each head, and whether its scores are meant as probabilities.
HEADS = {
    "auto": (ours(Auto()), True),
    "auto, image only": (ours(Auto(), "image"), True),
    "zero-shot, no examples": (ours(ZeroShot(), shots=0), True),
    "zero-shot, calibrated on the examples": (ours(ZeroShot()), True),
    "prototype": (ours(Prototype()), True),
    "linear, no augmentation": (ours(Linear(augment="none")), True),
    "hybrid prototype, α 0.5, image only": (ours(Prototype(text_weight=0.5), "image"), True),
    "logistic regression, C 100": (logistic_regression, True),
    "scaler + RBF SVM, image only": (svm, False),
    "ProKeR, image only": (proker, False),
}


def measure(predict, sets):
    """Accuracy and ECE as sets × shots × 2, averaged over the draws."""
    return np.array(
        [
            [np.mean([s.score(predict(e, s.test)) for e in s.draws(k)], axis=0) for k in SHOTS]
            for s in sets
        ]
    )


def main():
    parser = arguments(__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the heads to run")
    options = parser.parse_args()
    sets, text_sets = load(options)
    results = {}
    show("head", [f"{k} shots" for k in SHOTS] + [f"ECE at {k}" for k in SHOTS])
    for name, (predict, has_probabilities) in HEADS.items():
        if re.search(options.only, name):
            results[name] = measure(predict, sets)
            accuracy, ece = results[name].mean(axis=0).T
            errors = [f"{e:.3f}" if has_probabilities else "" for e in ece]
            show(name, [f"{a:.2f}" for a in accuracy] + errors)
    if "auto" in results:
        show("\nset", ["zero-shot", *(f"auto at {k}" for k in SHOTS)])
        everything = np.concatenate(
            [results["auto"], *(measure(ours(Auto()), [s]) for s in text_sets)]
        )
        for data, scores in zip(sets + text_sets, everything, strict=True):
            by_name = data.score(ours(ZeroShot(), shots=0)(data.train, data.test))[0]
            show(data.name, [f"{a:.1f}" for a in (by_name, *scores[:, 0])])


if __name__ == "__main__":
    main()
