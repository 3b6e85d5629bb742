import math

import numpy as np
import pytest
import torch
from helpers import COLOURS, encoded, swatch, write_backbone

from fewsight import Classifier, FewsightError, Item, Linear, Lora
from fewsight.encoders.backbones import find_backbone
from fewsight.encoders.encoder import Encoder, Hardware
from fewsight.encoders.pixels import Resizer
from fewsight.encoders.tokenizer import tokenizer_for
from fewsight.methods import lora
from fewsight.tuning import trainer as trainer_module
from fewsight.tuning.adapters import PooledDropout
from fewsight.tuning.augment import augment
from fewsight.tuning.losses import supcon
from fewsight.tuning.samplers import stratified_batches
from fewsight.tuning.trainer import Trainer

PICTURES = [(encoded(swatch(colour, i)), f"{colour}{i}") for i in range(2) for colour in COLOURS]
LABELS = np.array([0, 1, 2] * 2)


def test_supcon_equals_the_formula():
    z = torch.nn.functional.normalize(torch.randn(9, 5, generator=torch.manual_seed(0)))
    labels, tau, terms = [0, 0, 0, 1, 1, 2, 3, 3, 0], 0.1, []
    for i in range(9):
        others = [a for a in range(9) if a != i]
        denominator = sum(math.exp(z[i] @ z[a] / tau) for a in others)
        if positives := [p for p in others if labels[p] == labels[i]]:
            terms.append(
                -np.mean([math.log(math.exp(z[i] @ z[p] / tau) / denominator) for p in positives])
            )
    assert supcon(z * 3, torch.tensor(labels), tau).item() == pytest.approx(
        np.mean(terms), rel=1e-5
    )


@pytest.mark.parametrize("count", [1, 4])
def test_supcon_without_a_positive_pair_is_zero(count):
    z = torch.randn(count, 5, requires_grad=True)
    loss = supcon(z, torch.arange(count), 0.1)
    loss.backward()
    assert loss.item() == z.grad.abs().sum().item() == 0


def test_stratified_batches_hold_pairs_and_use_everything():
    labels = np.repeat(np.arange(16), 6)
    batches = stratified_batches(labels, 24, 3, np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == list(range(96))
    assert all(np.unique(labels[b], return_counts=True)[1].tolist() == [3] * 8 for b in batches)


def test_pooled_dropout_drops_its_share_afresh():
    dropout, x = PooledDropout(0.25), torch.ones(100, 1000)
    first, second = dropout(x), dropout(x)
    assert (first == 0).float().mean().item() == pytest.approx(0.25, abs=0.01)
    assert first.mean().item() == pytest.approx(1, abs=0.01)
    assert not torch.equal(first, second)
    assert torch.equal(dropout.eval()(x), x)


@pytest.mark.parametrize("level", ["low", "jitter", "high", "trivial"])
def test_augmentation_follows_its_seed(level):
    resizer = Resizer(32, 32, "squash", "bicubic")
    a, b, c = (augment(PICTURES[0][0], resizer, level, seed).tobytes() for seed in (1, 1, 2))
    assert a == b != c


def test_defaults_follow_the_studys_tables():
    assert (Linear().for_shots(1).dropout, Linear().for_shots(20).batch_size) == (0.5, 32)
    few, many = (Lora(recipe="published").for_shots(shots) for shots in (3, 20))
    assert (few.rank, few.blocks, few.epochs, few.batch_size, few.projection) == (4, 4, 20, 24, 128)
    assert (many.rank, many.blocks, many.epochs, many.sampler) == (8, 8, 30, "stratified")
    plain = Lora(recipe="published", loss="ce", rank=2).for_shots(5)
    assert (plain.rank, plain.epochs, plain.sampler) == (2, 15, "random")


@pytest.mark.parametrize(("family", "blocks"), [("clip", 2), ("coca", 3), ("siglip", 1)])
def test_training_moves_only_the_adapters_and_merging_keeps_their_effect(tmp_path, family, blocks):
    encoder = Encoder(find_backbone(write_backbone(tmp_path, family)), Hardware("cpu", "float32"))
    settings = Lora(blocks=blocks, attention=True, text_tower=True, epochs=1, learning_rate=0.1)
    tokens = tokenizer_for(encoder.backbone)(list(COLOURS))[0]
    trainer = Trainer(encoder, settings.for_shots(2), np.zeros((3, 32), "f4"), tokens, 0, tmp_path)
    before = {name: p.clone() for name, p in trainer.network.towers.named_parameters()}
    trainer.train(PICTURES, LABELS)

    moved = {n for n, p in trainer.network.towers.named_parameters() if not p.equal(before[n])}
    assert moved == {name for name in before if "lora_" in name}
    assert len(moved) == 2 * 3 * (blocks + min(blocks, 2))

    tuned, items = encoder.with_adapters(trainer.network.adapters()), [Item(p) for p, _ in PICTURES]
    unmerged = trainer.embed(trainer.states("clean", PICTURES))["image"]
    np.testing.assert_allclose(tuned.embed(items)[0].views["image"], unmerged, atol=2e-3)
    assert not np.allclose(encoder.embed(items)[0].views["image"], unmerged, atol=1e-2)
    texts = trainer.network.texts(torch.tensor(tokens)).detach()
    np.testing.assert_allclose(tuned.embed_texts(list(COLOURS)), texts, atol=1e-4)


def test_a_resnet_is_refused(tmp_path, colours):
    classifier = Classifier(
        method=Lora(recipe="published"), backbone=write_backbone(tmp_path, "resnet")
    )
    with pytest.raises(FewsightError, match="ViT backbone"):
        classifier.fit(colours / "train")


@pytest.mark.parametrize("method", [Linear(epochs=3), Lora(recipe="published", epochs=3, blocks=1)])
def test_each_epoch_is_recorded(tiny, colours, method):
    classifier = Classifier(method=method, backbone=tiny)
    history = classifier.fit(colours / "train", validation=colours / "test").model_.history
    fields = {"epoch", "loss", "accuracy", "gradient_norm", "learning_rate", "validation_accuracy"}
    assert [record.keys() >= fields for record in history] == [True] * 3
    assert history[-1]["learning_rate"] < history[0]["learning_rate"]
    if method.name == "lora":
        ends = [(history[i]["lambda"], history[i]["tau"]) for i in (0, -1)]
        assert ends == [pytest.approx((0.05, 0.2)), pytest.approx((0.3, 0.07))]


@pytest.mark.parametrize("views", [0, 2])
def test_an_interrupted_run_resumes_and_equals_an_unbroken_one(tiny, colours, monkeypatch, views):
    def fit(seed=0):
        method = Lora(recipe="published", epochs=4, blocks=2, views=views)
        return Classifier(method=method, backbone=tiny, seed=seed).fit(colours / "train").model_

    unbroken, epochs, run_epoch = fit(), [], trainer_module.run_epoch

    def interrupted_once(*arguments):
        epochs.append(arguments[-1])
        if epochs == [0, 1, 2]:
            raise KeyboardInterrupt
        return run_epoch(*arguments)

    monkeypatch.setattr(trainer_module, "run_epoch", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        fit()
    resumed = fit()
    assert epochs == [0, 1, 2, 2, 3]
    assert resumed.history == unbroken.history != fit(seed=1).history
    assert resumed.encoder.fingerprint("image") == unbroken.encoder.fingerprint("image")


@pytest.mark.parametrize("helps", [True, False])
def test_the_default_recipe_keeps_adapters_only_if_they_help(tiny, colours, monkeypatch, helps):
    losses = iter([0.2, 0.3, 0.1] if helps else [0.2, 0.3, 0.3])
    monkeypatch.setattr(lora, "_log_loss", lambda *_: next(losses))
    method = Lora(epochs=2, blocks=1, holdout=0.5)
    tuned = Classifier(method=method, backbone=tiny).fit(colours / "train")
    plain = Classifier(backbone=tiny).fit(colours / "train")
    assert bool(tuned.model_.encoder.adapters) == helps
    assert tuned.estimate_.examples == (9 if helps else 18)
    assert np.array_equal(*(c.predict_proba(colours / "test") for c in (tuned, plain))) != helps
    assert tuned.score(colours / "test") == 1
