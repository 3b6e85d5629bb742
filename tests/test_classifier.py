"""The contract that every method keeps."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import COLOURS, encoded, python, swatch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score

from fewsight import (
    Auto,
    Classifier,
    FewsightError,
    Item,
    Linear,
    Lora,
    Prototype,
    ZeroShot,
    read_items,
)
from fewsight.encoders.encoder import Hardware

LEARNERS = [
    Auto(),
    Prototype(text_weight=0.1),
    Prototype(text_weight=0, augment="jitter", views=2),
    Linear(),
    Lora(recipe="published", blocks=1, epochs=8),
]


@pytest.fixture(scope="module", params=[*LEARNERS, ZeroShot()], ids=lambda method: method.name)
def each(request, tiny, colours):
    return Classifier(method=request.param, backbone=tiny).fit(colours / "train.csv")


@pytest.fixture(scope="module")
def job(colours):
    """Items of every kind."""
    items = read_items(colours / "test.csv")
    return items + [Item(i.image) for i in items] + [Item(text=i.text) for i in items]


def test_probabilities_agree_with_predictions(each, job):
    probabilities = each.predict_proba(job)
    assert probabilities.shape == (len(job), 3)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    predicted = each.classes_[probabilities.argmax(axis=1)].tolist()
    assert predicted == each.predict(job).tolist()
    assert predicted == [row["prediction"] for row in each.predict_rows(job)]


def test_the_toy_problem_is_learnt(each, colours):
    if each.method.name != "zero-shot":
        assert each.score(colours / "test.csv") == each.score(colours / "test") == 1


def test_saving_and_pickling_change_nothing(each, job, tmp_path):
    each.save(tmp_path / "m")
    for copy in (Classifier.load(tmp_path / "m"), pickle.loads(pickle.dumps(each))):
        np.testing.assert_array_equal(copy.predict_proba(job), each.predict_proba(job))
        assert copy.classes_.tolist() == each.classes_.tolist()
        assert copy.estimate_ == each.estimate_
        assert list(copy.predict_rows(job, coverage=0.9)) == list(
            each.predict_rows(job, coverage=0.9)
        )


def test_the_order_of_examples_and_classes_does_not_matter(each, colours, job):
    other = clone(each).set_params(classes=["red", "blue", "green"])
    other.fit(read_items(colours / "train.csv")[::-1])
    np.testing.assert_array_equal(other.predict_proba(job), each.predict_proba(job))


@given(rows=st.lists(st.integers(0, 35), max_size=40), size=st.integers(1, 9))
@pytest.mark.parametrize("precision", ["float32", "auto"])
def test_no_answer_depends_on_other_rows_or_the_batch_size(model, job, precision, rows, size):
    classifier = Classifier.load(model, precision=precision, cache=False)
    whole = classifier.predict_proba(job)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Hardware, "batch_size", size)
        part = classifier.predict_proba([job[row] for row in rows])
    np.testing.assert_allclose(part, whole[rows], atol=1e-9)


def test_scikit_learn_tools_work(tiny, colours):
    frame = pd.read_csv(colours / "train.csv")
    frame["image"] = [str(colours / path) for path in frame.image]
    classifier = Classifier(backbone=tiny)
    assert is_classifier(classifier)
    assert cross_val_score(classifier, frame[["image"]], frame.label, cv=3).min() == 1
    methods = {"method": ["zero-shot", "auto"]}
    search = GridSearchCV(classifier, methods, cv=2, scoring="neg_log_loss")
    assert search.fit(list(frame.image), frame.label).best_params_ == {"method": "auto"}
    with pytest.raises(NotFittedError):
        classifier.predict(frame)


@pytest.mark.parametrize("labels", [[10, 2, 1], np.array([10, 2, 1]), ["zebra", "ant", "01"]])
def test_labels_come_back_as_given(tiny, labels, tmp_path):
    pictures = [swatch(name, seed) for seed in range(3) for name in COLOURS]
    Classifier(backbone=tiny).fit(pictures, list(labels) * 3).save(tmp_path / "m")
    predicted = Classifier.load(tmp_path / "m").predict([encoded(swatch(c, 9)) for c in COLOURS])
    assert predicted.tolist() == list(labels)


def test_with_no_examples_auto_is_zero_shot(tiny, job):
    auto, zero_shot = (
        Classifier(["a", "b"], method=m, backbone=tiny).fit() for m in ("auto", "zero-shot")
    )
    np.testing.assert_array_equal(auto.predict_proba(job), zero_shot.predict_proba(job))
    assert auto.estimate_ is None


def test_descriptions_and_templates_are_what_the_encoder_reads(tiny, job):
    plain = Classifier(["x hat", "x cap"], method=ZeroShot(templates=["{}"]), backbone=tiny).fit()
    coded = Classifier(
        {"1": "cap", "2": "hat"}, method=ZeroShot(templates="x {}"), backbone=tiny
    ).fit()
    np.testing.assert_array_equal(coded.predict_proba(job), plain.predict_proba(job))


def test_transform_gives_unit_embeddings_side_by_side(tiny, job):
    embeddings = Classifier(backbone=tiny).transform([job[0], job[12]])
    lengths = np.linalg.norm(embeddings.reshape(2, 2, 32), axis=2)
    np.testing.assert_allclose(lengths, [[1, 1], [1, 0]], atol=1e-5)


@pytest.mark.parametrize(
    ("params", "data", "message"),
    [
        ({"classes": ["C++", "C"]}, (), "description"),
        ({"classes": ["one"]}, (), "at least two classes"),
        ({"classes": range(5001)}, (), "limit is 5,000"),
        ({"classes": ["a", "b"], "method": "prototype"}, (), "needs examples"),
        ({"method": "best"}, (), "got 'best'"),
        ({"classes": ["a", "b"], "precision": "int4"}, (), "got 'int4'"),
        ({"classes": ["a", "b"], "device": "cuda:99"}, (), "--device cpu"),
        ({}, (["a.png"], ["x", "y"]), "1 items and 2 labels"),
        ({}, (["a.png", "b.png"], ["x", "y"]), "a.png: the image file does not exist"),
        ({}, ([1.5, 2.5], ["x", "y"]), "got float"),
    ],
)
def test_bad_fits_name_the_cause(tiny, params, data, message):
    with pytest.raises(FewsightError, match=message):
        Classifier(backbone=tiny, **params).fit(*data)


def test_bad_settings_name_the_cause():
    with pytest.raises(FewsightError, match=r"no setting 'alpha', only .*'text_weight'"):
        Prototype(alpha=1)
    with pytest.raises(FewsightError, match=r"text_weight.*got 2"):
        Prototype(text_weight=2)


def test_a_bad_item_is_an_error_or_a_row_that_says_so(fitted):
    items = [swatch("red"), b"<html>", Item(text="x" * 100_001), Item()]
    with pytest.raises(FewsightError, match="not an image"):
        fitted.predict(items)
    rows = list(fitted.predict_rows(items))
    assert [row["prediction"] for row in rows] == ["red", None, None, None]
    assert [row["error"] is None for row in rows] == [True, False, False, False]


def test_a_script_with_no_main_guard_works_under_spawn_without_torch(model, colours, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import multiprocessing, sys\n"
        "multiprocessing.set_start_method('spawn')\n"
        "from fewsight import Classifier\n"
        f"clf = Classifier.load({str(model)!r}, precision='float32', cache=False, device='cpu')\n"
        f"print(clf.score({str(colours / 'test.csv')!r}), 'torch' in sys.modules)\n"
    )
    assert (
        python(f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')")
        == "1.0 False\n"
    )
