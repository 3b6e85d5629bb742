import numpy as np
import pytest
from helpers import COLOURS, encoded, swatch

from fewsight import Classifier, FewsightError, Item
from fewsight.heads.affine import Affine
from fewsight.heads.exits import Exit, Student, set_lead
from fewsight.model import acceleration
from fewsight.model.shortcut import SCORES


def pictures(seeds):
    return [encoded(swatch(colour, seed)) for seed in seeds for colour in COLOURS]


@pytest.fixture
def clock(monkeypatch):
    """A tiny backbone's time is all overhead, so the tests state the speed-up."""

    def state(speed_up):
        monkeypatch.setattr(acceleration, "_seconds", lambda m, _: 1 if m.shortcut else speed_up)

    return state


def test_easy_items_leave_early_with_the_same_answers(cli, clock, model, tmp_path):
    clock(2)
    (tmp_path / "pool").mkdir()
    for i, content in enumerate(pictures(range(200, 280))):
        (tmp_path / "pool" / f"{i}.png").write_bytes(content)
    assert "100.0% agreement, at 2.00 times" in cli("accelerate", model, "pool", "-o", "fast").out

    original, fast = Classifier.load(model), Classifier.load("fast")
    job = [
        Item(p, text) for p in pictures(range(300, 305)) for text in (None, "green green green 1")
    ]
    early = np.concatenate([p.batch.embeddings.has(SCORES) for p in fast.model_.predict(job)])
    assert early.mean() > 0.3
    assert fast.predict(job).tolist() == original.predict(job).tolist()
    np.testing.assert_allclose(fast.predict_proba(job), original.predict_proba(job), atol=0.1)
    np.testing.assert_allclose(
        fast.predict_proba(job[::-3]), fast.predict_proba(job)[::-3], atol=1e-9
    )
    strange = [swatch((250, 250, 250)), swatch((230, 220, 20)), Item(text="a"), b"<html>"]
    assert list(fast.predict_rows(strange)) == list(original.predict_rows(strange))


def test_where_it_cannot_gain_it_says_so(clock, model):
    clock(1.01)
    classifier = Classifier.load(model)
    assert "too little time" in classifier.accelerate(pictures(range(200, 240))).refusal
    assert classifier.model_.shortcut is None
    with pytest.raises(FewsightError, match="at least 100 different"):
        classifier.accelerate(pictures([1]) * 50)


def test_a_rare_class_is_not_traded_away():
    leads, labels = np.linspace(10, 0, 1000), np.zeros(1000, int)
    labels[[500, 501]] = 1
    student = Student(Exit({}, Affine({}, leads), np.inf), leads, leads * 0, agrees=labels == 0)
    _, leaving = set_lead(student, np.ones(1000, bool), labels, budget=0.007)
    assert leaving.sum() == 500
