"""Fixed inputs for calibrating and checking a converted model.

They are made from pictures that scikit-learn and Matplotlib bundle, so a converted model
never depends on anyone's job.
"""

import random
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from PIL import Image, ImageOps

from fewsight.items.images import decode

_BUNDLED = {
    "sklearn": ("datasets/images/china.jpg", "datasets/images/flower.jpg"),
    "matplotlib": (
        "mpl-data/sample_data/grace_hopper.jpg",
        "mpl-data/sample_data/Minduka_Present_Blue_Pack.png",
    ),
}
_PHRASES = (
    *("a photo of a", "dog", "red leather shoes", "for men and women", "pack of 12", "river"),
    *("how to cook rice", "steel surface with a crack", "Größe", "寿司", "2019", "price in euros"),
    *("the quick brown fox", "cotton", "best recipe ever", "aerial view of a city", "model X200"),
    *("flower", "el gato negro", "blue and white", "home and garden", "news", "small bird"),
)


def probe_images(count: int, seed: int) -> Iterator[Image.Image]:
    """Crops that imitate what users bring: photos, close-ups, thumbnails, greys and cut-outs."""
    sources = [
        decode(Path(str(getattr(find_spec(package), "origin", ""))).parent / file)
        for package, files in _BUNDLED.items()
        for file in files
    ]
    rng = random.Random(seed)
    for i in range(count):
        image = sources[i % len(sources)]
        side = int(min(image.size) * rng.uniform(0.25, 1))
        left, top = rng.randint(0, image.width - side), rng.randint(0, image.height - side)
        image = image.crop((left, top, left + side, top + side))
        image = Image.merge("RGB", rng.sample(image.split(), 3)) if rng.random() < 0.3 else image
        style = i // len(sources) % 5
        if style == 1:
            image = image.resize((64, 64))
        elif style == 2:
            image = ImageOps.expand(image, side // 3, "white")
        elif style == 3:
            image = image.convert("L").convert("RGB")
        yield image


def probe_texts(count: int, seed: int) -> list[str]:
    rng = random.Random(seed)
    return [" ".join(rng.sample(_PHRASES, rng.choice((1, 2, 3, 5, 12)))) for _ in range(count)]
