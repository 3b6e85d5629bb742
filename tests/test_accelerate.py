from dataclasses import replace

import numpy as np
import pytest
from helpers import COLOURS, clusters, encoded, swatch, write_backbone

from fewsight import Classifier, FewsightError, Item, Linear, Lora
from fewsight.embeddings import IMAGE, Embeddings, unit
from fewsight.encoders.pixels import Resizer, shrink
from fewsight.heads.affine import Affine
from fewsight.heads.assemble import assemble
from fewsight.heads.auto import auto
from fewsight.heads.cascade import plan
from fewsight.heads.exits import Exit
from fewsight.heads.students import Lessons, Student, teach
from fewsight.model import acceleration, shortcut_fitting
from fewsight.model.shortcut import SCORES, Shortcut
from fewsight.tuning.distil import distil


def pictures(seeds):
    return [encoded(swatch(colour, seed)) for seed in seeds for colour in COLOURS]


@pytest.fixture
def clock(monkeypatch):
    """A tiny backbone's time is all overhead, so the tests state the speed-up."""
    monkeypatch.setattr(shortcut_fitting, "FEWEST_PICTURES", 200)

    def state(speed_up):
        monkeypatch.setattr(acceleration, "_seconds", lambda m, _: 1 if m.shortcut else speed_up)

    return state


def left_early(classifier, items):
    batches = classifier.model_.predict(items)
    return np.concatenate([p.batch.embeddings.has(SCORES) for p in batches])


def test_easy_items_leave_early_with_the_same_answers(cli, clock, colours, model, tmp_path):
    clock(2)
    (tmp_path / "pool").mkdir()
    for i, content in enumerate(pictures(range(200, 280))):
        (tmp_path / "pool" / f"{i}.png").write_bytes(content)
    assert "100.0% agreement, at 2.00 times" in cli("accelerate", model, "pool", "-o", "fast").out

    original, fast = Classifier.load(model), Classifier.load("fast")
    job = [
        Item(p, text) for p in pictures(range(300, 305)) for text in (None, "green green green 1")
    ]
    assert left_early(fast, job).mean() > 0.3
    assert fast.predict(job).tolist() == original.predict(job).tolist()
    np.testing.assert_allclose(fast.predict_proba(job), original.predict_proba(job), atol=0.1)
    np.testing.assert_allclose(
        fast.predict_proba(job[::-3]), fast.predict_proba(job)[::-3], atol=1e-9
    )
    strange = [swatch((250, 250, 250)), swatch((230, 220, 20)), Item(text="a"), b"<html>"]
    assert list(fast.predict_rows(strange)) == list(original.predict_rows(strange))

    cli("evaluate", colours / "test", "--model", "fast", "--report", "report.html")
    assert "map of the class scores" in (tmp_path / "report.html").read_text()


def test_where_it_cannot_gain_it_says_so(clock, model):
    clock(1.01)
    classifier = Classifier.load(model)
    assert "too little time" in classifier.accelerate(pictures(range(200, 240))).refusal
    assert classifier.model_.shortcut is None
    with pytest.raises(FewsightError, match="at least 100 different"):
        classifier.accelerate(pictures([1]) * 50)


@pytest.mark.parametrize("method", ["zero-shot", "prototype", Linear(augment="none")])
def test_other_methods_are_accelerated_too(method, clock, colours, tiny):
    clock(2)
    examples = None if method == "zero-shot" else colours / "train"
    classifier = Classifier(list(COLOURS), method=method, backbone=tiny).fit(examples)
    job = pictures(range(300, 310))
    expected = classifier.predict(job).tolist()
    assert classifier.accelerate(pictures(range(200, 240))).refusal is None
    assert classifier.predict(job).tolist() == expected


def test_a_check_on_the_models_own_examples_is_pointed_out(caplog, clock, tiny):
    clock(2)
    examples = pictures(range(200, 240))
    Classifier(backbone=tiny).fit(examples, list(COLOURS) * 40).accelerate(examples)
    assert "30 of the 30 items kept for the check are the model's own" in caplog.text


def test_a_model_of_texts_still_marks_a_strange_text(clock, tiny):
    clock(2)
    texts = {name: [f"{name} {name} {name} {i}" for i in range(40)] for name in COLOURS}
    examples = [Item(text=text, label=name) for name in COLOURS for text in texts[name][::4]]
    classifier = Classifier(backbone=tiny).fit(examples)
    pool = [Item(swatch(name, i), text) for name in COLOURS for i, text in enumerate(texts[name])]
    assert classifier.accelerate(pool).refusal is None
    job = [Item(swatch(name), f"{name} {name} ?!?!?! @@@@") for name in COLOURS]
    assert left_early(classifier, job).any()
    assert all(row["unfamiliar"] for row in classifier.predict_rows(job))


@pytest.mark.parametrize("family", ["clip", "siglip"])
def test_the_small_tower_learns_a_tuned_encoder(family, colours, tmp_path):
    method = Lora(recipe="published", epochs=2, learning_rate=0.02, views=1)
    backbone = write_backbone(tmp_path / "backbone", family)
    model = Classifier(method=method, backbone=backbone, precision="float32")
    model = model.fit(colours / "train").model_
    resizer = Resizer.of(model.encoder.backbone)
    pixels = np.stack([resizer(resizer.open(p)) for p in pictures(range(110))])
    views = {name: unit(v) for name, v in model.encoder.runtime(IMAGE).run(pixels).items()}
    small = shrink(pixels, resizer.width // 2)
    taught = {name: view[:300] for name, view in views.items()}
    adapters = distil(model.encoder, small[:300], taught, model.head.scores[IMAGE])

    def error(adapters):
        tower = Shortcut(small.shape[1], adapters, {}).tower(model.encoder)
        return np.square(unit(tower.run(small[300:])[IMAGE]) - views[IMAGE][300:]).mean()

    assert model.encoder.adapters[IMAGE].keys() <= adapters.keys()
    assert error(adapters) < 0.7 * error({})


def test_close_calls_are_sent_on_even_if_the_sample_had_none():
    teacher = assemble(auto, clusters([8, 8, 8], noise=0.5)).head

    def blurred(examples):
        views = examples.views[IMAGE]
        noisy = unit(views + np.random.default_rng(0).normal(0, 0.02, views.shape))
        return Embeddings({IMAGE: noisy.astype("f4")}, examples.embeddings.keys)

    easy, everything = clusters([100] * 3, seed=1, noise=0.5), np.ones(300, bool)
    student = teach(teacher, Lessons(easy.embeddings, blurred(easy), everything, ~everything))
    (way_out,) = plan({12: student}, easy.labels, 0.02)[1].values()
    between = unit(easy.views[IMAGE][:100] + easy.views[IMAGE][100:200])
    hard = replace(easy[:100], embeddings=Embeddings({IMAGE: between}, easy.embeddings.keys[:100]))
    way_out = replace(way_out, familiarity=Affine({}, np.zeros(1)))
    scores, leaves = way_out.judge(blurred(hard).views | {"text": np.zeros((100, 48))})
    changed = scores.argmax(axis=1) != teacher.judge(hard.embeddings)[0].argmax(axis=1)
    assert changed.mean() > 0.2
    assert leaves[changed].mean() < 0.1


def test_a_rare_class_is_not_traded_away():
    sureness, labels = np.linspace(6, 1.5, 1000), np.zeros(1000, int)
    way_out = Exit({}, Affine({}, sureness), np.array([np.inf]))

    def lead():
        student = Student(way_out, np.ones(2), sureness, agrees=labels == 0)
        return plan({12: student}, labels, 0.02)[1][12].lead[0]

    assert lead() < sureness[850]
    labels[[850, 851]] = 1
    assert lead() > sureness[851]
