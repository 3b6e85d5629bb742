"""Resizing a picture to a backbone's input, exactly as open_clip does."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from fewsight.embeddings import Array
from fewsight.encoders.backbones import Backbone
from fewsight.items.images import decode
from fewsight.items.item import Picture
from fewsight.threads import map_ahead

# A JPEG is decoded at no less than this many times the input size.
DECODE_MARGIN = 1.5


@dataclass(frozen=True)
class Resizer:
    width: int
    height: int
    #: `squash`, `shortest` (then crop the centre) or `longest` (then pad).
    mode: str
    interpolation: str

    @classmethod
    def of(cls, backbone: Backbone) -> "Resizer":
        size = backbone.config["model_cfg"]["vision_cfg"].get("image_size", 224)
        height, width = (size, size) if isinstance(size, int) else size
        config = backbone.config.get("preprocess_cfg", {})
        mode = config.get("resize_mode") or "shortest"
        return cls(width, height, mode, config.get("interpolation") or "bicubic")

    def open(self, picture: Picture) -> Image.Image:
        return decode(picture, int(DECODE_MARGIN * max(self.width, self.height)))

    def __call__(self, image: Image.Image) -> Array:
        """Height × width × RGB bytes. The tower does the scaling by mean and deviation."""
        size = (self.width, self.height)
        resample = Image.Resampling["BILINEAR" if self.interpolation == "bilinear" else "BICUBIC"]
        if self.mode == "squash":
            return np.asarray(image.resize(size, resample))
        if self.mode == "longest":
            return np.asarray(ImageOps.pad(image, size, resample))
        scale = max(self.width / image.width, self.height / image.height)
        width, height = (int(side * scale + 1e-6) for side in image.size)
        if width * height > 100 * self.width * self.height:
            # Enlarging all of a thin strip could take gigabytes.
            return np.asarray(ImageOps.fit(image, size, resample))
        left, top = round((width - self.width) / 2), round((height - self.height) / 2)
        box = (left, top, left + self.width, top + self.height)
        return np.asarray(image.resize((width, height), resample).crop(box))


def shrink(pixels: Array | list[Array], side: int) -> Array:
    def one(picture: Array) -> Array:
        return np.asarray(Image.fromarray(picture).resize((side, side), Image.Resampling.BICUBIC))

    return np.stack(list(map_ahead(one, pixels, len(pixels))))
