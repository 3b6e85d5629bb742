"""The pretrained models: their names, their files, and how to get them."""

import json
import shutil
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from hashlib import file_digest
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fewsight.errors import FewsightError, listing
from fewsight.files import atomic, cache_dir, check_output_folder, digest, write_bytes
from fewsight.progress import log

CONFIG = "open_clip_config.json"
ORIGIN = "fewsight_backbone.json"
WEIGHTS = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")
TOKENIZER = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")


@dataclass(frozen=True)
class Release:
    """Where a backbone is published, and what we have measured about it."""

    repository: str
    revision: str | None = None
    #: An open_clip configuration to use in place of the repository's.
    architecture: str | None = None
    #: The towers that lose no accuracy in int8 (docs/performance.md).
    int8: tuple[str, ...] = ()


DEFAULT = "siglip2-b16"
NAMED = {
    "siglip2-b16": Release(
        "timm/ViT-B-16-SigLIP2", "eee10eff6dd8cabae2d7f379d4e8cfcd352030aa", int8=("image", "text")
    ),
    "clip-b16": Release(
        "timm/vit_base_patch16_clip_224.openai",
        "977e3dd0ec55ab8da155f2fbeb6b5f54948b6e3d",
        int8=("image",),
    ),
    "clip-rn50": Release("timm/resnet50_clip.openai", "ec3d92cf63a5f9d591f0d611b736895966c73076"),
    "coca-l14": Release(
        "laion/mscoco_finetuned_CoCa-ViT-L-14-laion2B-s13B-b90k", architecture="coca_ViT-L-14"
    ),
}


@dataclass(frozen=True)
class Backbone:
    """An open_clip model on disk."""

    name: str
    revision: str | None
    weights: Path
    #: Whether the user gave a folder, where a saved model should look again.
    local: bool = False

    @property
    def folder(self) -> Path:
        return self.weights.parent

    @property
    def location(self) -> str:
        """What finds this backbone again on this machine."""
        return str(self.folder) if self.local else self.name

    @property
    def release(self) -> Release:
        return NAMED.get(self.name, Release(self.name))

    @cached_property
    def config(self) -> dict[str, Any]:
        if architecture := self.release.architecture:
            # Found without importing open_clip, which would import torch.
            package = Path(str(getattr(find_spec("open_clip"), "origin", ""))).parent
            path = package / "model_configs" / f"{architecture}.json"
            return {"model_cfg": json.loads(path.read_bytes())}
        try:
            config: dict[str, Any] = json.loads((self.folder / CONFIG).read_bytes())
            config["model_cfg"]["vision_cfg"], config["model_cfg"]["text_cfg"]
        except (OSError, ValueError, KeyError) as error:
            raise FewsightError(
                f"{self.folder} needs the {CONFIG} of an image and text model: {error!r}"
            ) from error
        return config

    @property
    def is_resizable(self) -> bool:
        """Whether the image tower is a ViT with square input, which can take a smaller one."""
        vision = self.config["model_cfg"]["vision_cfg"]
        is_vit = "vit" in (vision.get("timm_model_name") or "") or bool(vision.get("patch_size"))
        return is_vit and isinstance(vision.get("image_size", 224), int)

    def __reduce__(self) -> tuple[Any, ...]:
        # On another machine, such as a Ray worker, the files are somewhere else.
        return find_backbone, (self.location, self.revision)

    @cached_property
    def checksum(self) -> str:
        """The SHA-256 of the weights, computed once for each state of the file."""
        stat = self.weights.stat()
        state = digest(str(self.weights.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime)
        note = cache_dir() / "checksums" / state
        with suppress(OSError, ValueError):
            if len(known := bytes.fromhex(note.read_text())) == 32:
                return known.hex()
        with self.weights.open("rb") as stream:
            checksum = file_digest(stream, "sha256").hexdigest()
        with suppress(OSError):
            write_bytes(note, checksum.encode())
        return checksum


def find_backbone(name: str | Path, revision: str | None = None) -> Backbone:
    """Find a backbone by short name, `hf-hub:` name or folder, downloading it on first use."""
    name = str(name)
    if name in NAMED or name.startswith("hf-hub:"):
        release = NAMED.get(name, Release(name.removeprefix("hf-hub:")))
        weights = _from_hub(name, release.repository, revision or release.revision)
        return Backbone(name, weights.parent.name, weights)
    folder = Path(name).absolute()
    if not folder.is_dir():
        raise FewsightError(
            f"Unknown backbone {name!r}. Use one of {listing(NAMED)}, hf-hub:OWNER/MODEL, "
            "or the folder of an open_clip model."
        )
    found = [folder / w for w in WEIGHTS if (folder / w).exists()]
    if not found:
        raise FewsightError(f"{folder} has no weights: expected {' or '.join(WEIGHTS)}.")
    origin = {"name": str(folder), "revision": None}
    if (folder / ORIGIN).exists():
        origin = json.loads((folder / ORIGIN).read_bytes())
    return Backbone(str(origin["name"]), origin["revision"], found[0], local=True)


def download_backbone(name: str, folder: Path) -> None:
    """Write a folder that serves as the backbone on a machine with no network."""
    check_output_folder(folder, ORIGIN)
    backbone = find_backbone(name)
    origin = {"name": backbone.name, "revision": backbone.revision}
    write_bytes(folder / ORIGIN, json.dumps(origin).encode())
    write_bytes(folder / CONFIG, json.dumps(backbone.config, indent=2).encode())
    for file in (*TOKENIZER, backbone.weights.name):
        if (backbone.folder / file).exists():
            with atomic(folder / file) as draft:
                shutil.copyfile(backbone.folder / file, draft)


def _from_hub(name: str, repository: str, revision: str | None) -> Path:
    from huggingface_hub import try_to_load_from_cache

    for file in WEIGHTS:
        cached = try_to_load_from_cache(repository, file, revision=revision)
        if isinstance(cached, str) and _is_complete(name, Path(cached).parent):
            return Path(cached)
    try:
        return _download(repository, revision)
    except Exception as error:  # The hub's client has no common base for its failures.
        raise FewsightError(
            f"Cannot download the backbone {name} from huggingface.co/{repository}: "
            f"{str(error).strip().splitlines()[0]}\nCheck the name and the connection. For a "
            f"machine with no network, run `fewsight download {name} -o DIR` elsewhere, "
            "copy DIR over, and add --backbone DIR."
        ) from error


def _is_complete(name: str, folder: Path) -> bool:
    """Another program may have cached the weights without the files beside them."""
    if name in NAMED and NAMED[name].architecture:
        return True
    needed = (CONFIG, TOKENIZER[0]) if name in NAMED else (CONFIG,)
    return all((folder / file).exists() for file in needed)


def _download(repository: str, revision: str | None) -> Path:
    from huggingface_hub import hf_hub_download, list_repo_files

    files = list_repo_files(repository, revision=revision)
    weights = [file for file in WEIGHTS if file in files][:1]
    if not weights:
        raise FewsightError("it has no open_clip weights.")
    log.info("Downloading %s. This happens once.", repository)
    # The weights come last, so their presence means that the rest is there too.
    wanted = [file for file in (CONFIG, *TOKENIZER) if file in files] + weights
    return [Path(hf_hub_download(repository, file, revision=revision)) for file in wanted][-1]
