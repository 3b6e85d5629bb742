"""Generated pictures, backbones and embeddings for the tests."""

import csv
import io
import json
import subprocess
import sys
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from fewsight.embeddings import Embeddings, unit
from fewsight.heads.examples import Examples

COLOURS = {"red": (210, 40, 40), "green": (40, 180, 60), "blue": (40, 60, 210)}
FEWSIGHT = [sys.executable, "-m", "fewsight"]


class Result(NamedTuple):
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out, newline="")))

    @property
    def json(self):
        return json.loads(self.out)


def read_csv(path):
    with open(path, encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def python(code, *arguments, **options):
    """Run some code in a process of its own, and give its stdout."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def swatch(colour, seed=0, size=(48, 40)):
    """A picture of mostly one colour, with a dark corner that shows which way up it is."""
    rng = np.random.default_rng(seed)
    shade = np.array(COLOURS.get(colour, colour)) + rng.integers(-20, 20, 3)
    image = Image.new("RGB", size, tuple(shade.clip(0, 255).tolist()))
    corner = (0, 0, int(size[0] * rng.uniform(0.2, 0.5)), int(size[1] * rng.uniform(0.2, 0.5)))
    ImageDraw.Draw(image).rectangle(corner, fill=(20, 20, 20))
    return image


def encoded(image, format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def write_backbone(folder, family, seed=0):
    """A small open_clip model of a real architecture, with random weights."""
    import open_clip
    import torch
    from safetensors.torch import save_file

    vision = {"image_size": 32, "layers": 3, "width": 64, "head_width": 32, "patch_size": 8}
    text = {"context_length": 32, "vocab_size": 260, "width": 32, "heads": 2, "layers": 2}
    text |= {"hf_tokenizer_name": "bytes", "tokenizer_kwargs": {"clean": "canonicalize"}}
    config, preprocess = {"embed_dim": 32, "vision_cfg": vision, "text_cfg": text}, {}
    if family == "coca":
        vision |= {"attentional_pool": True, "attn_pooler_heads": 2, "output_tokens": True}
        text = {"context_length": 32, "vocab_size": 49408, "width": 32, "heads": 2, "layers": 2}
        config["text_cfg"] = text | {"embed_cls": True, "output_tokens": True}
        config |= {"multimodal_cfg": text | {"attn_pooler_heads": 2}, "custom_text": True}
    elif family == "resnet":
        config["vision_cfg"] = {"image_size": 64, "layers": [1, 1, 1, 1], "width": 8}
    elif family in ("siglip", "convnext"):
        trunk = {"siglip": ("test_vit3", "map", 160), "convnext": ("test_convnext", "", 64)}[family]
        keys = ("timm_model_name", "timm_pool", "image_size")
        config["vision_cfg"] = dict(zip(keys, trunk, strict=True)) | {"timm_proj": "linear"}
        text |= {"no_causal_mask": True, "pool_type": "last", "proj_bias": True}
        config["custom_text"] = True
        preprocess = {"mean": [0.5] * 3, "std": [0.5] * 3, "resize_mode": "squash"}
    folder.mkdir(exist_ok=True)
    settings = {"model_cfg": config, "preprocess_cfg": preprocess}
    (folder / "open_clip_config.json").write_text(json.dumps(settings))
    torch.manual_seed(seed)
    model = open_clip.create_model(f"local-dir:{folder}")
    weights = {name: tensor.clone().contiguous() for name, tensor in model.state_dict().items()}
    # timm's layer scales start near zero, which would switch the blocks off.
    weights |= {name: torch.ones_like(t) for name, t in weights.items() if name.endswith(".gamma")}
    save_file(weights, folder / "open_clip_model.safetensors")
    if family != "coca":
        _byte_tokenizer().save(str(folder / "tokenizer.json"))
    return folder


def _byte_tokenizer():
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    symbols = ["<pad>", *sorted(pre_tokenizers.ByteLevel.alphabet()), "<end>"]
    tokenizer = Tokenizer(models.BPE({symbol: i for i, symbol in enumerate(symbols)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.post_processor = processors.TemplateProcessing("$A <end>", None, [("<end>", 257)])
    return tokenizer


def clusters(counts, seed=0, noise=1.0, name_noise=0.5, parts=("image",), world=0):
    """Examples scattered round fixed class centres, with names that point near them."""
    fixed, rng = np.random.default_rng(world), np.random.default_rng(seed + 1000)
    centres = fixed.normal(size=(len(counts), 48))
    names = unit(centres + name_noise * fixed.normal(size=centres.shape) + 3).astype(np.float32)
    labels = np.repeat(np.arange(len(counts)), counts)
    views = {
        part: unit(centres[labels] + noise * rng.normal(size=(len(labels), 48)) + 3).astype("f4")
        for part in parts
    }
    keys = [
        [f"{seed}-{i}" * (part in parts) for part in ("image", "text")] for i in range(len(labels))
    ]
    return Examples(Embeddings(views, np.array(keys).reshape(-1, 2)), labels, names)
