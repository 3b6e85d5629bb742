"""A model as one ONNX graph, checked under onnxruntime before it takes its name."""

import json
import logging
import tempfile
import warnings
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fewsight.embeddings import IMAGE, KINDS, TEXT, Array
from fewsight.encoders.encoder import Hardware
from fewsight.encoders.pixels import Resizer
from fewsight.encoders.probes import probe_images, probe_texts
from fewsight.encoders.tokenizer import tokenizer_for
from fewsight.errors import FewsightError
from fewsight.files import check_output_file
from fewsight.heads.affine import Affine
from fewsight.items.item import Item
from fewsight.model.model import Model

TOLERANCE = 1e-3


class _Graph(nn.Module):
    """Inputs: one per part, and with two parts, the mask of the items that have each."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.towers = nn.ModuleDict(
            {part: model.encoder.specs[part].load() for part in model.parts}
        )
        self.rules = {
            kind: (
                _as_torch(model.head.scores[kind]),
                (m := model.head.familiarity_for(kind)) and _as_torch(m),
            )
            for kind, parts in KINDS.items()
            if set(parts) <= set(model.parts)
        }

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        views: dict[str, Tensor] = {}
        for tower, batch in zip(self.towers.values(), inputs, strict=False):
            views |= {
                k: F.normalize(v) for k, v in tower(batch).items() if not k.startswith("state")
            }
        results = []
        for scores, margins in self.rules.values():
            logits = scores(views)
            nearest = (margins(views) if margins else logits * 0).amax(dim=1, keepdim=True)
            results.append(torch.hstack([logits, nearest]))
        chosen = results[-1]
        if len(self.towers) == 2:
            has_image, has_text = (mask[:, None] for mask in inputs[2:])
            chosen = torch.where(has_image, torch.where(has_text, chosen, results[0]), results[1])
        return chosen[:, :-1].softmax(dim=1), chosen[:, -1] < 0


def _as_torch(affine: Affine) -> Affine:
    tensors: dict[str, Any] = {name: torch.tensor(t) for name, t in affine.tensors().items()}
    return Affine.from_tensors(tensors)


def export_model(model: Model, output: Path) -> float:
    """Write the graph. Returns how far its probabilities are from fewsight's in float32."""
    if output.suffix.lower() != ".onnx":
        raise FewsightError(f"The output must end in .onnx, got {output}.")
    check_output_file(output, [])
    exact = replace(model.encoder, hardware=Hardware("cpu", "float32", cache=False))
    model = replace(model, encoder=exact, shortcut=None)
    items, feeds = _trial(model)
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=output.parent) as scratch:
        draft = Path(scratch, output.name)
        program = _trace(_Graph(model).eval(), {name: values[:2] for name, values in feeds.items()})
        program.model.metadata_props.update(_describe(model, draft))
        program.save(draft)
        difference = _check(model, draft, items, feeds)
        for file in sorted(Path(scratch).iterdir(), key=lambda file: file == draft):
            file.replace(output.with_name(file.name))
    return difference


def _trial(model: Model) -> tuple[list[Item], dict[str, Array]]:
    """Items of every kind that the graph takes, and the same as its inputs."""
    count, tokenizer = 6, tokenizer_for(model.encoder.backbone)
    images, texts = list(probe_images(count, seed=2)), probe_texts(count, seed=2)
    feeds: dict[str, Array] = {}
    if IMAGE in model.parts:
        feeds["pixels"] = np.stack([Resizer.of(model.encoder.backbone)(image) for image in images])
    if TEXT in model.parts:
        feeds["tokens"] = tokenizer([tokenizer.clean(text) for text in texts])[0]
    has = {part: np.full(count, part in model.parts) for part in (IMAGE, TEXT)}
    if len(feeds) == 2:
        has[IMAGE][:2] = has[TEXT][-2:] = False
        feeds |= {f"has_{part}": mask for part, mask in has.items()}
    items = [
        Item(images[i] if has[IMAGE][i] else None, texts[i] if has[TEXT][i] else None)
        for i in range(count)
    ]
    return items, feeds


def _trace(graph: nn.Module, feeds: dict[str, Array]) -> Any:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program: Any = torch.onnx.export(
            graph,
            tuple(map(torch.tensor, feeds.values())),
            input_names=list(feeds),
            output_names=["probabilities", "unfamiliar"],
            dynamic_shapes=(tuple({0: torch.export.Dim("batch")} for _ in feeds),),
            verbose=False,
        )
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with the paths of this machine.
    return program


def _describe(model: Model, draft: Path) -> dict[str, str]:
    """The graph's metadata. Writes the tokenizer beside it if it reads text."""
    preprocessing: dict[str, Any] = {}
    if IMAGE in model.parts:
        preprocessing["pixels"] = asdict(Resizer.of(model.encoder.backbone)) | {
            "layout": "uint8 RGB, batch × height × width × 3, upright, transparency on white"
        }
    if TEXT in model.parts:
        tokenizer, file = (
            tokenizer_for(model.encoder.backbone),
            draft.with_suffix(".tokenizer.json"),
        )
        tokenizer.save(file)
        preprocessing["tokens"] = {"tokenizer": file.name, "length": tokenizer.length}
    return {"classes": json.dumps(model.classes), "preprocessing": json.dumps(preprocessing)}


def _check(model: Model, file: Path, items: list[Item], feeds: dict[str, Array]) -> float:
    import onnxruntime

    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    ours = np.concatenate([predictions.probabilities for predictions in model.predict(items)])
    difference = float(np.abs(session.run(["probabilities"], feeds)[0] - ours).max())
    if not difference <= TOLERANCE:
        raise FewsightError(
            f"The graph's probabilities differ from the model's by {difference:.4f}, so it was "
            "not written. Please report this, with the backbone and the method."
        )
    return difference
