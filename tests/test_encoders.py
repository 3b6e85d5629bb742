import io
import json
import os
import shutil
import sqlite3
from dataclasses import replace
from itertools import pairwise

import numpy as np
import open_clip
import pytest
import torch
from helpers import encoded, python, swatch, write_backbone
from PIL import Image

from fewsight import FewsightError, Item
from fewsight.embeddings import unit
from fewsight.encoders import backbones
from fewsight.encoders.backbones import find_backbone
from fewsight.encoders.cache import EmbeddingCache
from fewsight.encoders.devices import open_runtime
from fewsight.encoders.encoder import Encoder, Hardware
from fewsight.encoders.openvino_cpu import processor, runtime, store
from fewsight.encoders.pixels import Resizer
from fewsight.encoders.probes import probe_images
from fewsight.encoders.tokenizer import tokenizer_for
from fewsight.encoders.torch_runtime import TorchRuntime
from fewsight.encoders.towers import ImageTower

PICTURES = [p.resize((301, 237)) for p in probe_images(3, seed=7)] + [swatch("red", size=(50, 90))]
TEXTS = ["A photo of a Dog!", "caf&eacute; crÃ¨me_2 寿司", "word " * 300]
EXACT = Hardware("cpu", "float32", cache=False)


def assert_matches_open_clip(backbone, tokenize):
    name = f"local-dir:{backbone.folder}"
    model, _, transform = open_clip.create_model_and_transforms(name, require_pretrained=True)
    with torch.no_grad():
        images = model.eval().encode_image(torch.stack([transform(p) for p in PICTURES]), True)
        texts = model.encode_text(tokenize(TEXTS), normalize=True)
    encoder = Encoder(backbone, EXACT)
    ours = encoder.embed([Item(encoded(p)) for p in PICTURES])[0].views["image"]
    assert (ours * images.numpy()).sum(axis=1).min() >= 0.9999
    assert (encoder.embed_texts(TEXTS) * texts.numpy()).sum(axis=1).min() >= 0.9999


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FEWSIGHT_CACHE_DIR", str(tmp_path / "cache"))
    open_runtime.cache_clear()
    yield tmp_path / "cache"
    open_runtime.cache_clear()


@pytest.fixture
def runs(monkeypatch):
    """The number of inputs in each call of a tower."""
    counts, original = [], runtime.OpenVinoRuntime.run

    def counted(self, inputs, *blocks):
        counts.append(len(inputs))
        return original(self, inputs, *blocks)

    monkeypatch.setattr(runtime.OpenVinoRuntime, "run", counted)
    return counts


@pytest.mark.parametrize("family", ["clip", "coca", "resnet", "siglip", "convnext"])
def test_small_models_match_open_clip(tmp_path, family):
    backbone = find_backbone(write_backbone(tmp_path, family))
    ours = tokenizer_for(backbone)

    def tokenize(texts):
        if family == "coca":
            return open_clip.get_tokenizer(f"local-dir:{tmp_path}")(texts)
        return torch.tensor(ours([ours.clean(text) for text in texts])[0])

    assert_matches_open_clip(backbone, tokenize)


@pytest.mark.weights
@pytest.mark.parametrize("name", ["siglip2-b16", "clip-b16", "clip-rn50"])
def test_real_models_match_open_clip(name):
    backbone = find_backbone(name)
    assert_matches_open_clip(backbone, open_clip.get_tokenizer(f"local-dir:{backbone.folder}"))


@pytest.mark.weights
def test_the_default_path_stays_close_to_float32_even_on_large_photos():
    backbone = find_backbone("siglip2-b16")
    photos = [encoded(p.resize((4000, 3000), Image.BICUBIC), "JPEG") for p in PICTURES[:3]]
    fast = Encoder(backbone).embed([Item(photo) for photo in photos])[0]
    full = [Item(Image.open(io.BytesIO(photo))) for photo in photos]
    exact = Encoder(backbone, EXACT).embed(full)[0]
    assert (fast.views["image"] * exact.views["image"]).sum(axis=1).min() > 0.98


@pytest.mark.parametrize("start_stop", [(0, 1, 3), (0, 2, 3), (0, 1, 2, 3)])
def test_block_ranges_add_up_in_both_runtimes(tiny, start_stop):
    spec = Encoder(find_backbone(tiny)).specs["image"]
    pixels = spec.probes(3, seed=0)
    whole = open_runtime(spec, "cpu", "float32").run(pixels)
    for tower in (open_runtime(spec, "cpu", "float32"), TorchRuntime(spec, "float32", "cpu")):
        views = {"state": pixels}
        for start, stop in pairwise(start_stop):
            views |= tower.run(views.pop("state"), start, stop)
        assert views.keys() == whole.keys()
        for name in whole:
            np.testing.assert_allclose(views[name], whole[name], atol=1e-4)


def test_the_torch_runtime_halves_batches_that_do_not_fit(tiny, monkeypatch):
    spec = Encoder(find_backbone(tiny)).specs["image"]
    tower, pixels, forward = (
        TorchRuntime(spec, "auto", "cpu"),
        spec.probes(9, 0),
        ImageTower.forward,
    )
    expected = unit(tower.run(pixels)["image"])

    def cramped(self, x, *blocks):
        if len(x) > 2:
            raise torch.OutOfMemoryError
        return forward(self, x, *blocks)

    monkeypatch.setattr(ImageTower, "forward", cramped)
    np.testing.assert_allclose(unit(tower.run(pixels)["image"]), expected, atol=0.02)
    assert tower.batch_size == 2


def test_int8_is_used_only_where_it_is_listed_sound_and_faithful(tiny, monkeypatch):
    if not processor.has_sound_int8():
        pytest.skip("this processor has no sound int8")
    backbone = find_backbone(tiny)

    def chosen(precision="auto"):
        return runtime.OpenVinoRuntime(Encoder(backbone).specs["image"], precision).precision

    assert chosen() != "int8"
    monkeypatch.setitem(backbones.NAMED, backbone.name, replace(backbone.release, int8=("image",)))
    assert chosen() == "int8"
    with monkeypatch.context() as patch:
        patch.setattr(processor, "has_sound_int8", lambda: False)
        assert chosen() != "int8"
    monkeypatch.setitem(runtime.FAITHFUL, "int8", 1.1)
    assert chosen() != "int8"
    with pytest.raises(FewsightError, match="strays"):
        chosen("int8")


@pytest.mark.skipif(not processor.has_sound_int8(), reason="needs an x86 processor")
def test_saturating_int8_is_noticed():
    code = "import fewsight.encoders.openvino_cpu.processor as p; print(p.has_sound_int8())"
    assert python(code, env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}).strip() == "False"


def test_the_cache_follows_content_and_encoder(tiny, tmp_path, runs):
    encoder, path = Encoder(find_backbone(tiny), Hardware(precision="float32")), tmp_path / "a.png"
    swatch("red", 7001).save(path)
    first = encoder.embed([Item(path, "a text of its own")])[0]
    again = encoder.embed([Item(path.read_bytes(), "a text of its own")])[0]
    assert runs == [1, 1]
    assert all(np.array_equal(first.views[name], again.views[name]) for name in first.views)

    factors = {"up": np.ones((256, 1), "f4"), "down": np.eye(1, 64, dtype="f4")}
    layer = "visual.transformer.resblocks.2.mlp.c_fc.weight"
    tuned = encoder.with_adapters({"image": {f"{layer}.{k}": v for k, v in factors.items()}})
    assert not np.allclose(tuned.embed([Item(path)])[0].views["image"], first.views["image"])
    swatch("blue").save(path)
    assert not np.allclose(encoder.embed([Item(path)])[0].views["image"], first.views["image"])


def test_repeated_texts_are_encoded_once_and_long_ones_counted(tiny, runs, caplog):
    caplog.set_level("INFO", "fewsight")
    Encoder(find_backbone(tiny), EXACT).embed_texts(["Same", "same!", "word " * 300] * 40)
    assert runs == [2]
    assert caplog.text.count("tokens: 40.") == 1


def test_the_cache_keeps_to_its_limit_and_drops_the_least_used(own_cache, monkeypatch):
    monkeypatch.setenv("FEWSIGHT_CACHE_MB", "1")
    cache = EmbeddingCache()
    for i in range(300):
        cache.put({str(i): {"image": np.full(2500, i, np.float32)}})
        assert cache.get("0")["image"][0] == 0
    assert (cache.get("1"), cache.get("299")["image"][0]) == (None, 299)
    cache.close()
    assert (own_cache / "embeddings.sqlite").stat().st_size <= 1.05e6


@pytest.mark.parametrize("damage", ["garbage", "entry", "converted", "unwritable"])
def test_a_broken_cache_costs_only_time(tiny, own_cache, damage):
    def embed():
        open_runtime.cache_clear()
        return Encoder(find_backbone(tiny)).embed([Item(PICTURES[0])])[0].views["image"]

    expected = embed()
    if damage == "garbage":
        (own_cache / "embeddings.sqlite").write_bytes(b"garbage" * 999)
    elif damage == "entry":
        with sqlite3.connect(own_cache / "embeddings.sqlite") as db:
            (blob,) = db.execute("SELECT views FROM entries").fetchone()
            db.execute("UPDATE entries SET views = ?", (blob[:-2000] + bytes(2000),))
        db.close()
    elif damage == "converted":
        (own_cache / "embeddings.sqlite").unlink()
        for weights in own_cache.glob("converted/*/model.bin"):
            weights.write_bytes(bytes(weights.stat().st_size))
    else:
        shutil.rmtree(own_cache)
        own_cache.write_text("a file where the folder should be")
    np.testing.assert_array_equal(embed(), expected)


def test_old_conversions_are_dropped(own_cache):
    for i in range(store.MOST_KEPT + 5):
        store.built(str(i), lambda folder: folder.mkdir())
    assert (
        len([p for p in (own_cache / "converted").iterdir() if p.is_dir()]) == store.MOST_KEPT + 1
    )


def test_a_thin_strip_is_resized_without_blowing_up():
    resizer = Resizer(224, 224, "shortest", "bicubic")
    assert resizer(Image.new("RGB", (1, 60_000), "white")).shape == (224, 224, 3)


def test_bad_backbones_say_what_to_do(tiny, tmp_path):
    with pytest.raises(FewsightError, match="siglip2-b16"):
        find_backbone("siglip")
    with pytest.raises(FewsightError, match="no weights"):
        find_backbone(tmp_path)
    shutil.copytree(tiny, tmp_path / "cut")
    (tmp_path / "cut" / "open_clip_model.safetensors").write_text(json.dumps({}))
    with pytest.raises(FewsightError, match="download it again"):
        Encoder(find_backbone(tmp_path / "cut")).embed_texts(["a"])
