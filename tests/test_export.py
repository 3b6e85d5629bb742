import json

import numpy as np
import pytest
from helpers import python
from PIL import Image

from fewsight import Classifier, Lora, read_items

# What a user writes on a machine with neither fewsight nor torch.
STANDALONE = """
import json, sys
import numpy as np, onnxruntime, tokenizers
from PIL import Image, ImageOps

session = onnxruntime.InferenceSession("m.onnx")
about = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
paths, texts = json.loads(sys.argv[1])
size = about["preprocessing"]["pixels"]["width"], about["preprocessing"]["pixels"]["height"]
feeds = {"pixels": np.stack([ImageOps.fit(Image.open(path), size) for path in paths])}
if tokens := about["preprocessing"].get("tokens"):
    encoded = tokenizers.Tokenizer.from_file(tokens["tokenizer"]).encode_batch(texts)
    feeds["tokens"] = np.array([e.ids for e in encoded])
    feeds |= {"has_image": np.ones(len(paths), bool), "has_text": np.array(list(map(bool, texts)))}
assert not {"torch", "fewsight"} & set(sys.modules)
print(json.dumps([about["classes"], *(output.tolist() for output in session.run(None, feeds))]))
"""


@pytest.mark.parametrize(
    ("method", "examples"),
    [
        ("auto", "train.csv"),
        ("prototype", "train"),
        ("linear", "train"),
        (Lora(recipe="published", epochs=2, blocks=2, attention=True), "train"),
    ],
    ids=["auto", "prototype", "linear", "lora"],
)
def test_the_graph_answers_as_the_model_does(cli, tiny, colours, tmp_path, method, examples):
    Classifier(method=method, backbone=tiny).fit(colours / examples).save("m")
    cli("export", "m", "-o", "m.onnx")
    paths = []
    for i, item in enumerate(read_items(colours / "test")[::2]):
        paths.append(f"{i}.png")
        Image.open(item.image).resize((32, 32)).save(paths[-1])
    texts = ["  Blue, BLUE_blue! 3", ""] * 3 if examples == "train.csv" else [""] * 6
    job = [{"image": path, "text": text} for path, text in zip(paths, texts, strict=True)]
    ours = Classifier.load("m", precision="float32")

    classes, probabilities, unfamiliar = json.loads(python(STANDALONE, json.dumps([paths, texts])))
    assert classes == ours.classes_.tolist()
    np.testing.assert_allclose(probabilities, ours.predict_proba(job), atol=1e-3)
    assert unfamiliar == [row["unfamiliar"] for row in ours.predict_rows(job)]
    assert b"site-packages" not in (tmp_path / "m.onnx").read_bytes()
