import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import COLOURS, python, swatch, write_backbone

from fewsight import Classifier, FewsightError, Item
from fewsight.model import storage

FIXTURES = Path(__file__).parent / "fixtures"


def fixture_job():
    pictures = [swatch(colour, 50) for colour in [*COLOURS, (120, 110, 130)]]
    return [*pictures, Item(text="the colour of grass"), Item(pictures[3], "sky")]


@pytest.mark.weights
@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("format-*")), ids=lambda path: path.name)
def test_models_from_every_format_still_open(folder):
    expected = json.loads((folder / "expected.json").read_text())
    classifier = Classifier.load(folder, precision="float32", device="cpu")
    assert classifier.classes_.tolist() == expected["classes"]
    probabilities = classifier.predict_proba(fixture_job())
    np.testing.assert_allclose(probabilities, expected["probabilities"], atol=2e-3)
    assert [r["unfamiliar"] for r in classifier.predict_rows(fixture_job())] == expected[
        "unfamiliar"
    ]


def test_the_current_format_has_a_fixture():
    assert any(FIXTURES.glob(f"format-{storage.FORMAT}-*"))


def test_a_model_holds_no_pickle_path_or_text(model):
    assert sorted(file.suffix for file in model.iterdir()) == [".json", ".safetensors"]
    content = b"".join(file.read_bytes() for file in model.iterdir())
    assert b"red red" not in content
    assert b".png" not in content


@pytest.mark.parametrize("damage", ["json", "tensors", "missing", "classes", "newer", "empty"])
def test_damage_is_explained(model, tmp_path, damage):
    copy = Path(shutil.copytree(model, tmp_path / "m"))
    manifest, (tensors,) = copy / "model.json", copy.glob("*.safetensors")
    fields = json.loads(manifest.read_text())
    {
        "json": lambda: manifest.write_text("{"),
        "tensors": lambda: tensors.write_bytes(tensors.read_bytes()[:-4] + b"oops"),
        "missing": tensors.unlink,
        "classes": lambda: manifest.write_text(json.dumps(fields | {"classes": ["a"]})),
        "newer": lambda: manifest.write_text(json.dumps({"format": 99})),
        "empty": manifest.unlink,
    }[damage]()
    cure = {"newer": "Upgrade fewsight", "empty": "not a model"}.get(damage, "fit it again")
    with pytest.raises(FewsightError, match=cure):
        Classifier.load(copy)


@pytest.mark.parametrize("failing_write", [0, 1])
def test_a_failed_save_leaves_the_old_model(tiny, model, tmp_path, monkeypatch, failing_write):
    copy = shutil.copytree(model, tmp_path / "m")
    newer, writes, sync = Classifier(["a", "b"], backbone=tiny).fit(), [], os.fsync

    def full_disk(descriptor):
        writes.append(descriptor)
        if len(writes) > failing_write:
            raise OSError("No space left on device")
        sync(descriptor)

    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(os, "fsync", full_disk)
        newer.save(copy)
    assert Classifier.load(copy).classes_.tolist() == sorted(COLOURS)
    (copy / "notes.txt").write_text("mine")
    newer.save(copy)
    assert Classifier.load(copy).classes_.tolist() == ["a", "b"]
    assert sorted(file.suffix for file in copy.iterdir()) == [".json", ".safetensors", ".txt"]


def test_a_foreign_folder_is_never_replaced(fitted, tmp_path):
    (tmp_path / "model.json").write_text("another tool's")
    with pytest.raises(FewsightError, match="did not write"):
        fitted.save(tmp_path)


def test_other_weights_are_refused(model, tmp_path):
    with pytest.raises(FewsightError, match="other weights"):
        Classifier.load(model, backbone=write_backbone(tmp_path, "clip", seed=1))


NO_NETWORK = """
import sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        print("NETWORK", arguments, flush=True)
        raise OSError("no network")
sys.addaudithook(refuse)
from fewsight.cli.main import run
try:
    run()
except SystemExit as stop:
    print("exit", stop.code)
"""


@pytest.mark.weights
def test_an_offline_machine_needs_only_the_downloaded_folder(cli, colours, tmp_path):
    cli("download", "clip-rn50", "-o", "rn50")
    cli("fit", colours / "train", "--backbone", "clip-rn50", "-o", "m")
    online = {k: v for k, v in os.environ.items() if k not in ("CI", "HF_HUB_CACHE")}
    online["FEWSIGHT_CACHE_DIR"] = str(tmp_path / "empty")
    offline = online | {"HF_HOME": str(tmp_path / "hub")}
    predict = ("predict", colours / "test.csv", "--model", "m")

    with_folder = python(NO_NETWORK, *predict, "--backbone", "rn50", env=offline)
    assert with_folder.endswith("exit 0\n")
    assert "NETWORK" not in with_folder
    assert python(NO_NETWORK, *predict, env=online) == with_folder
    capture = "import sys; sys.stderr = sys.stdout\n" + NO_NETWORK
    assert "fewsight download clip-rn50" in python(
        capture, *predict, env=offline | {"HF_HUB_OFFLINE": "1"}
    )
