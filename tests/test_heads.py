from dataclasses import replace

import numpy as np
import pytest
from helpers import clusters

from fewsight import Auto, Prototype, ZeroShot
from fewsight.analysis.metrics import calibration_error
from fewsight.embeddings import Embeddings, unit
from fewsight.heads import decisions
from fewsight.heads.assemble import assemble
from fewsight.heads.estimate import estimate, suspects, wilson
from fewsight.heads.prototype import prototypes
from fewsight.heads.ridge import ridge
from fewsight.heads.suggestions import suggest

BOTH = ("image", "text")


def head(examples, method=None):
    return assemble((method or Auto()).for_shots(4).score, examples).head


def accuracy(fitted, test):
    return np.mean(fitted.judge(test.embeddings)[0].argmax(axis=1) == test.labels)


@pytest.mark.parametrize("count", [12, 90], ids=["dual", "primal"])
def test_ridge_held_out_scores_equal_refitting(count):
    examples = clusters([count // 3] * 3)
    noise = np.linspace(0.2, 0.6, count)
    expert = ridge(examples, ["image"], examples.one_hot, noise)
    # An enormous penalty makes the regression ignore an example.
    fold = examples.folds(32 if count == 12 else 8)[1]
    without = ridge(examples, ["image"], examples.one_hot, np.where(fold, 1e9, noise))
    np.testing.assert_allclose(
        expert.held_out[fold], without.scores(examples[fold].views), atol=2e-3
    )


def test_prototypes_follow_the_published_formula():
    examples = clusters([3, 3], parts=BOTH)
    weights = prototypes(examples, 0.2).weights
    for part in BOTH:
        visual = unit(examples.views[part][:3].mean(axis=0))
        expected = unit(0.8 * visual + 0.2 * examples.names[0])
        np.testing.assert_allclose(unit(weights[part][:, 0]), expected, atol=1e-6)


def test_copies_share_a_fold():
    examples = clusters([4, 4])[[0, 1, 2, 3, 4, 5, 6, 7, 0, 5]]
    assert all(fold[0] == fold[8] and fold[5] == fold[9] for fold in examples.folds(3))
    assert not clusters([1, 2])[[0, 0, 1, 2]].testable[0]


@pytest.mark.parametrize("method", [Auto(), Prototype(), ZeroShot()], ids=lambda m: m.name)
def test_confidence_and_candidates_are_honest(method):
    fitted = head(clusters([30] * 8, noise=3.5), method)
    test = clusters([200] * 8, seed=1, noise=3.5)
    probabilities = fitted.judge(test.embeddings)[0]
    right = probabilities.argmax(axis=1) == test.labels
    assert right.mean() < 0.8
    assert calibration_error(probabilities.max(axis=1), right) < 0.08
    floor = decisions.candidate_floor(fitted.held_out["image"], 0.9, np.full(8, 1 / 8))
    sets = [decisions.candidates(p, 0.9, floor) for p in probabilities]
    assert 0.86 < np.mean([y in s for y, s in zip(test.labels, sets, strict=True)]) < 0.95


def test_auto_ignores_misleading_names_and_uses_good_ones():
    examples, test = clusters([3] * 8, noise=2), clusters([60] * 8, seed=1, noise=2)
    nameless = accuracy(head(replace(examples, names=examples.names * 0)), test)
    misled = accuracy(head(replace(examples, names=np.roll(examples.names, 1, axis=0))), test)
    assert misled >= nameless - 0.02
    assert accuracy(head(examples), test) > nameless + 0.05


@pytest.mark.parametrize("counts", [[1, 5, 50], [0, 8, 8], [0, 0, 1]])
def test_no_class_is_starved(counts):
    fitted, test = head(clusters(counts)), clusters([50] * 3, seed=1)
    assert min(accuracy(fitted, test[test.labels == c]) for c in range(3)) > 0.7


@pytest.mark.parametrize("had", [("image",), ("text",), BOTH])
@pytest.mark.parametrize("has", [("image",), ("text",), BOTH])
def test_any_parts_can_be_judged_after_any_others(had, has):
    assert accuracy(head(clusters([4] * 3, parts=had)), clusters([30] * 3, 1, parts=has)) > 0.9


def test_a_constant_or_patchy_text_does_no_harm():
    examples, test = clusters([6] * 3, parts=BOTH), clusters([30] * 3, 1, parts=BOTH)
    constant = np.tile(examples.views["text"][0], (18, 1))
    patchy = examples.views["text"] * (np.arange(18) % 2)[:, None].astype("f4")
    for text, test_text in [
        (constant, np.tile(constant[0], (90, 1))),
        (patchy, test.views["text"]),
    ]:
        train = replace(
            examples, embeddings=replace(examples.embeddings, views=examples.views | {"text": text})
        )
        job = replace(
            test, embeddings=Embeddings(test.views | {"text": test_text}, test.embeddings.keys)
        )
        assert accuracy(head(train), job) > 0.95


def test_strangers_are_unfamiliar_and_members_are_not():
    fitted = head(clusters([16] * 5, noise=0.6))
    assert fitted.judge(clusters([80] * 5, seed=1, noise=0.6).embeddings)[1].mean() < 0.07
    assert fitted.judge(clusters([80] * 5, noise=0.6, world=1).embeddings)[1].mean() > 0.95


def test_a_wrong_label_is_suspected_and_counted():
    examples = clusters([10] * 3)
    labels = np.where(np.arange(30) == 4, 2, examples.labels)
    held_out = assemble(Auto().score, replace(examples, labels=labels)).held_out
    assert suspects(held_out, labels).tolist() == [4]
    expected = estimate(held_out, labels, "abc")
    assert expected.confusions == [("c", "a", 1)]
    assert expected.low < expected.accuracy == pytest.approx((2 + 10 / 11) / 3)


def test_known_values():
    assert wilson(1.0, 8) == pytest.approx((0.6756, 1), abs=1e-4)
    assert calibration_error(np.array([0.95, 0.95, 0.55]), np.array([1, 0, 1])) == pytest.approx(
        0.45
    )
    assert decisions.conformal_floor(np.arange(19.0), 0.9) == 1
    assert decisions.conformal_floor(np.arange(8.0), 0.9) is None
    assert decisions.reweigh(np.array([[0.5, 0.5]]), np.array([0.9, 0.1]))[0, 0] == pytest.approx(
        0.9
    )


def test_wrong_labels_cost_neither_accuracy_nor_confidence():
    examples, test = clusters([20] * 5, noise=1.5), clusters([60] * 5, seed=1, noise=1.5)
    noisy = np.where(np.arange(100) % 10 == 0, (examples.labels + 1) % 5, examples.labels)
    probabilities = head(replace(examples, labels=noisy)).judge(test.embeddings)[0]
    assert np.mean(probabilities.argmax(axis=1) == test.labels) > 0.97
    assert probabilities.max(axis=1).mean() > 0.93


def test_unlabelled_items_of_unequal_classes_help():
    settings = {"noise": 1.4, "name_noise": 2.0}
    examples, test = clusters([1] * 4, **settings), clusters([100] * 4, seed=1, **settings)
    pool = clusters([150, 80, 40, 20], seed=2, **settings).embeddings
    helped = assemble(lambda seen: Auto().score(seen, pool), examples).head
    assert accuracy(helped, test) > accuracy(head(examples), test) + 0.02


def test_misleading_names_give_no_confidence_about_a_part_that_no_example_had():
    examples = clusters([8] * 4)
    misled = head(replace(examples, names=np.roll(examples.names, 1, axis=0)))
    assert misled.judge(clusters([9] * 4, parts=("text",)).embeddings)[0].max() < 0.3


def test_suggestions_favour_the_class_that_is_short_of_labels():
    labelled, pool = clusters([6, 6, 6, 1]), clusters([100, 100, 100, 12], seed=1)
    picks = suggest(pool.embeddings, labelled.embeddings, head(labelled), 6)
    assert len(set(picks)) == 6
    assert np.count_nonzero(pool.labels[picks] == 3) >= 2
