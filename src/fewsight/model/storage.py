"""The saved model: a folder with `model.json` and one safetensors file. Loading runs no code."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from fewsight.embeddings import Array
from fewsight.encoders.backbones import Backbone, find_backbone
from fewsight.encoders.encoder import Encoder, Hardware
from fewsight.errors import FewsightError
from fewsight.files import atomic, check_output_folder, digest, write_bytes
from fewsight.heads.estimate import Estimate
from fewsight.heads.head import Head
from fewsight.model.model import Model
from fewsight.model.shortcut import Shortcut

FORMAT = 2
MANIFEST = "model.json"
_PLAIN_FIELDS = ("classes", "descriptions", "method", "settings", "counts", "history")


def save_model(model: Model, folder: Path) -> None:
    check_model_folder(folder)
    manifest, tensors = serialise(model)
    if not folder.exists():
        with atomic(folder) as draft:
            _write(draft, manifest, tensors)
        return
    _write(folder, manifest, tensors)
    for old in folder.glob("tensors-*.safetensors"):
        if old.name != manifest["tensors"]:
            old.unlink()


def _write(folder: Path, manifest: dict[str, Any], tensors: bytes) -> None:
    # The tensors are named by content, so replacing the manifest switches models in one step.
    write_bytes(folder / manifest["tensors"], tensors)
    write_bytes(folder / MANIFEST, json.dumps(manifest, indent=2, ensure_ascii=False).encode())


def check_model_folder(folder: Path) -> None:
    # Other tools write a model.json too, so the tensors are the surer mark.
    marker = next(folder.glob("tensors-*.safetensors"), None)
    check_output_folder(folder, marker.name if marker else "tensors-")


def serialise(model: Model) -> tuple[dict[str, Any], bytes]:
    tree = {"head": model.head.tensors(), "adapters": model.encoder.adapters, "seen": model.seen}
    tensors = save(
        _flatten(tree | {"shortcut": model.shortcut.tensors() if model.shortcut else {}})
    )
    backbone = model.encoder.backbone
    manifest = {
        "format": FORMAT,
        "backbone": {
            "name": backbone.name,
            "revision": backbone.revision,
            "checksum": backbone.checksum,
            "folder": str(backbone.folder) if backbone.local else None,
        },
        **{name: getattr(model, name) for name in _PLAIN_FIELDS},
        "estimate": model.estimate and asdict(model.estimate),
        "tensors": _tensor_file(tensors),
    }
    return manifest, tensors


def load_model(folder: Path, hardware: Hardware, backbone: str | Path | None = None) -> Model:
    """Open a saved model. `backbone` says where its backbone is on this machine."""
    if not (folder / MANIFEST).is_file():
        raise FewsightError(
            f"{folder} is not a model: it has no {MANIFEST}. `fewsight fit` writes one."
        )
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise FewsightError(
                f"{folder} has format {manifest['format']}, and this fewsight reads up to "
                f"{FORMAT}. Upgrade fewsight."
            )
        content = (folder / Path(manifest["tensors"]).name).read_bytes()
        if _tensor_file(content) != manifest["tensors"]:
            raise ValueError(f"{manifest['tensors']} does not match its checksum")
        tree = _nest(load(content))
        head = Head.from_tensors(tree["head"])
        if len(manifest["classes"]) != head.class_count:
            raise ValueError("the classes do not match the tensors")
        fields = {name: manifest[name] for name in _PLAIN_FIELDS}
        fields["shortcut"] = Shortcut.from_tensors(tree["shortcut"]) if "shortcut" in tree else None
        if estimate := manifest["estimate"] and Estimate(**manifest["estimate"]):
            estimate = replace(estimate, confusions=[(a, b, n) for a, b, n in estimate.confusions])
        record = {k: manifest["backbone"][k] for k in ("name", "revision", "checksum", "folder")}
    except FewsightError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise FewsightError(
            f"The model in {folder} is damaged ({type(error).__name__}: {error}). "
            "Copy the whole folder again, or fit it again."
        ) from error
    encoder = Encoder(_find_again(record, backbone), hardware, tree.get("adapters", {}))
    return Model(encoder=encoder, head=head, seen=tree["seen"], estimate=estimate, **fields)


def _find_again(record: dict[str, Any], given: str | Path | None) -> Backbone:
    name, folder = record["name"], record["folder"]
    if not given and folder and Path(folder).is_dir():
        given = folder
    if not given and folder == name:
        raise FewsightError(
            f"The model needs the backbone that was in {folder}. Give its folder with --backbone."
        )
    found = find_backbone(given or name, record["revision"] if given in (None, name) else None)
    if found.checksum != record["checksum"]:
        raise FewsightError(
            f"The model was fitted on {name}, and {found.weights} holds other weights. "
            "Give the original with --backbone, or fit the model again."
        )
    return found


def _tensor_file(content: bytes) -> str:
    return f"tensors-{digest(content)[:16]}.safetensors"


def _flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Array]:
    flat: dict[str, Array] = {}
    for key, value in tree.items():
        if isinstance(value, Mapping):
            flat |= _flatten(value, f"{prefix}{key}/")
        else:
            flat[prefix + key] = np.ascontiguousarray(value)
    return flat


def _nest(flat: Mapping[str, Array]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for path in sorted(flat):
        *branches, leaf = path.split("/")
        node = tree
        for branch in branches:
            node = node.setdefault(branch, {})
        node[leaf] = flat[path]
    return tree
