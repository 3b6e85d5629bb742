"""Augmented copies of the examples. The same image, seed and copy number give the same picture."""

import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Literal

import numpy as np
from PIL.Image import Image

from fewsight.embeddings import IMAGE, Array, Embeddings
from fewsight.encoders.encoder import Encoder
from fewsight.encoders.pixels import Resizer
from fewsight.files import digest
from fewsight.items.item import Item, Picture

Level = Literal["none", "low", "jitter", "high", "trivial"]

# torchvision draws from torch's one global generator.
_drawing = threading.Lock()


def augment(picture: Picture, resizer: Resizer, level: Level, *seed: object) -> Image:
    image = resizer.open(picture)
    if level == "none":
        return image
    import torch

    with _drawing, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(digest(*seed)[:15], 16))
        return _transform(level, resizer.height, resizer.width)(image)


def embed_copies(
    items: Sequence[Item], clean: Embeddings, encoder: Encoder, level: Level, copies: int, seed: int
) -> Array | None:
    """Image embeddings of augmented copies, as copies × items × width."""
    if level == "none" or IMAGE not in clean.views:
        return None
    resizer = Resizer.of(encoder.backbone)
    pictures = [(i.image, str(k)) for i, k in zip(items, clean.keys[:, 0], strict=True) if i.image]
    result = np.zeros((copies, *clean.views[IMAGE].shape), np.float32)
    for copy in range(copies):
        augmented = (Item(augment(p, resizer, level, key, seed, copy)) for p, key in pictures)
        result[copy, clean.has(IMAGE)] = encoder.embed(augmented, len(pictures))[0].views[IMAGE]
    return result


@cache
def _transform(level: Level, height: int, width: int) -> Callable[[Image], Image]:
    from torchvision import transforms as T

    bicubic = T.InterpolationMode.BICUBIC
    crop = T.RandomResizedCrop((height, width), scale=(0.5, 1), interpolation=bicubic)
    jitter = T.ColorJitter(0.4, 0.4, 0.4, 0.1)
    extras: dict[str, list[Any]] = {
        "low": [],
        "jitter": [T.ColorJitter(0.2, 0.2, 0.2)],
        "high": [jitter, T.RandomGrayscale(0.2)],
        "trivial": [T.TrivialAugmentWide(interpolation=T.InterpolationMode.BILINEAR)],
    }
    return T.Compose([crop, T.RandomHorizontalFlip(), *extras[level]])
