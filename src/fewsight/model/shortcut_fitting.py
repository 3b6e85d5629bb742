"""Fitting a shortcut: tune a small tower on some items, then set its exits on others."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image, ImageOps

from fewsight.embeddings import IMAGE, TEXT, Array, Embeddings
from fewsight.encoders.pipeline import unit_views
from fewsight.encoders.pixels import Resizer, shrink
from fewsight.encoders.views import middle_cuts
from fewsight.heads.cascade import plan
from fewsight.heads.students import Lessons, teach
from fewsight.items.item import Item
from fewsight.model.model import Model
from fewsight.model.shortcut import Shortcut
from fewsight.progress import log
from fewsight.threads import CORES, map_ahead

#: The small tower's side, as a share of the backbone's own.
SCALE = 1 / 2
#: The small tower's share of the full one's time. Its stem and pool shrink less than its blocks.
SMALL_COST = 0.29
#: Crops make up the tuning pictures to this many, and to at least twice the items.
FEWEST_PICTURES = 1000
#: An exit before the last block knows a class only from the sample, which must hold this many.
FEWEST_IN_CLASS = 3


def fit_shortcut(
    model: Model, items: Sequence[Item], full: Embeddings, tuned: int
) -> tuple[float, Shortcut]:
    """The shortcut, and its expected cost as a share of the model's.

    The tower is tuned on the first `tuned` items and crops of them. The rest, and their mirror
    images, set the exits.
    """
    from fewsight.tuning.distil import distil

    cropped = np.resize(np.arange(tuned), max(FEWEST_PICTURES - tuned, tuned))
    rows = np.r_[np.arange(len(items)), cropped, np.arange(tuned, len(items))]
    unseen = rows >= tuned
    pixels, views = _pictures(model, items, full, rows, unseen)
    log.info("Teaching a small tower from %d pictures. This takes minutes.", (~unseen).sum())
    taught = views[~unseen].only(IMAGE).views
    adapters = distil(model.encoder, pixels[~unseen], taught, model.head.scores[IMAGE])
    shortcut = Shortcut(pixels.shape[1], adapters, {})

    tower = shortcut.tower(model.encoder)
    cheap = unit_views(tower.run(pixels))
    labels = model.head.judge(views)[0].argmax(axis=1)
    rarest = np.bincount(labels[: len(items)], minlength=len(model.classes)).min()
    early = middle_cuts(tower.depth) if rarest >= FEWEST_IN_CLASS else {}
    students, is_example = {}, model.has_seen(views)
    names: list[str] = []
    for stop, percent in [*early.items(), (tower.depth, None)]:
        names = [v for v in cheap if v in names or percent is None or f"@{percent}." in v]
        so_far = Embeddings({name: cheap[name] for name in names}, views.keys)
        students[stop] = teach(model.head, Lessons(views, so_far, unseen, is_example))
    cost, exits = plan(students, labels[unseen], SMALL_COST / tower.depth)
    return cost, replace(shortcut, exits=exits)


def _pictures(
    model: Model, items: Sequence[Item], full: Embeddings, rows: Array, mirrored: Array
) -> tuple[Array, Embeddings]:
    """Small pixels and full views: of the items, then of a crop or mirror for each further row."""
    from fewsight.tuning.augment import augment

    resizer = Resizer.of(model.encoder.backbone)
    sources = [item.image for item in items if item.image is not None]
    images = list(map_ahead(lambda s: Image.fromarray(resizer(resizer.open(s))), sources, CORES))

    def copy(index: int) -> Image.Image:
        image = images[rows[index]]
        return ImageOps.mirror(image) if mirrored[index] else augment(image, resizer, "low", index)

    copies = [copy(index) for index in range(len(items), len(rows))]
    pixels = shrink([np.asarray(image) for image in images + copies], round(SCALE * resizer.width))
    fresh, _ = model.encoder.uncached().embed([Item(image) for image in copies])
    # A copy keeps its item's text, and its key, so that the two share a fold.
    views = Embeddings.join([full.only(IMAGE), fresh]).views | full[rows].only(TEXT).views
    return pixels, Embeddings(views, full.keys[rows])
