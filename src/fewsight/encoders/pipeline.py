"""One pass over some items: through the cache, with decoding ahead of inference."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from fewsight.embeddings import IMAGE, KINDS, TEXT, Array, Embeddings, unit
from fewsight.encoders.cache import EmbeddingCache
from fewsight.encoders.pixels import Resizer
from fewsight.encoders.tokenizer import tokenizer_for
from fewsight.errors import FewsightError
from fewsight.files import digest
from fewsight.items.images import content_key, read_content
from fewsight.items.item import Item
from fewsight.limits import MAX_TEXT_CHARACTERS
from fewsight.progress import log
from fewsight.threads import batched, map_ahead

if TYPE_CHECKING:
    from fewsight.encoders.encoder import Encoder

Views = dict[str, Array]
#: Takes pixels and the items' text embeddings, and gives each item's image views.
ImageRunner = Callable[[Array, Array], list[Views]]

RECENT_TEXTS = 4096
#: A runner's later stages see few of its items, so it needs more of them to fill the cores.
RUNNER_BATCHES = 4


@dataclass(frozen=True)
class Batch:
    #: The row number of the first item.
    start: int
    items: list[Item]
    embeddings: Embeddings
    errors: list[str | None]

    def rows_of(self, kind: str) -> Array:
        """The items in which exactly the parts of `kind` could be read."""
        wanted = [part in KINDS[kind] for part in (IMAGE, TEXT)]
        return np.flatnonzero(((self.embeddings.keys != "") == wanted).all(axis=1))


@dataclass
class _Work:
    """One item on its way through the pipeline."""

    item: Item
    error: str | None
    image_key: str = ""
    pixels: Array | None = None
    text: str = ""
    views: Views = field(default_factory=dict)


class Pipeline:
    def __init__(
        self, encoder: "Encoder", cache: EmbeddingCache, runner: ImageRunner | None
    ) -> None:
        self._encoder, self._cache, self._runner = encoder, cache, runner
        self._resizer = Resizer.of(encoder.backbone)
        self._tokenizer = tokenizer_for(encoder.backbone)
        self._fingerprints: dict[str, str] = {}
        self._recent: dict[str, Views] = {}
        self._cut = 0

    def batches(self, items: Iterable[Item]) -> Iterator[Batch]:
        size, start = self._encoder.hardware.batch_size * (RUNNER_BATCHES if self._runner else 1), 0
        for batch in batched(map_ahead(self._prepare, self._open_towers(items), size), size):
            self._cache.put(self._embed_texts(batch) | self._embed_images(batch))
            shapes = {name: v.shape for work in batch for name, v in work.views.items()}
            views = {
                name: np.stack([w.views.get(name, np.zeros(shape, np.float32)) for w in batch])
                for name, shape in sorted(shapes.items())
            }
            keys = np.array([(work.image_key, work.text and digest(work.text)) for work in batch])
            errors = [work.error for work in batch]
            yield Batch(start, [work.item for work in batch], Embeddings(views, keys), errors)
            start += len(batch)
        if self._cut:
            limit = self._tokenizer.length
            log.info("Texts cut to the model's limit of %d tokens: %d.", limit, self._cut)

    def _open_towers(self, items: Iterable[Item]) -> Iterator[Item]:
        """Open each tower when the first item needs it, before any thread does."""
        for item in items:
            for tower, content in ((IMAGE, item.image), (TEXT, item.text)):
                if content is not None and tower not in self._fingerprints:
                    self._fingerprints[tower] = self._encoder.fingerprint(tower)
            yield item

    def _prepare(self, item: Item) -> _Work:
        work = _Work(item, item.error)
        if item.text and len(item.text) > MAX_TEXT_CHARACTERS:
            work.error = f"the text is over the limit of {MAX_TEXT_CHARACTERS:,} characters"
        elif item.text:
            work.text = self._tokenizer.clean(item.text)
        if item.image is not None:
            try:
                content = read_content(item.image)
                key = content_key(content)
                work.views = self._cache.get(self._fingerprints[IMAGE] + key) or {}
                if not work.views:
                    work.pixels = self._resizer(self._resizer.open(content))
                work.image_key = key
            except FewsightError as error:
                work.error = str(error)
        if not (work.image_key or work.text or work.error):
            work.error = "the row has no image and no text"
        return work

    def _embed_images(self, batch: list[_Work]) -> dict[str, Views]:
        waiting = [work for work in batch if work.pixels is not None]
        if not waiting:
            return {}
        pixels = np.stack([work.pixels for work in waiting if work.pixels is not None])
        if self._runner:
            absent = np.zeros(self._encoder.width, np.float32)
            results = self._runner(pixels, np.stack([w.views.get(TEXT, absent) for w in waiting]))
        else:
            results = split_views(self._encoder.runtime(IMAGE).run(pixels))
        fresh = {}
        for work, views in zip(waiting, results, strict=True):
            work.views |= views
            fresh[self._fingerprints[IMAGE] + work.image_key] = views
        return fresh

    def _embed_texts(self, batch: list[_Work]) -> dict[str, Views]:
        keys = {w.text: self._fingerprints[TEXT] + digest(w.text) for w in batch if w.text}
        known = {t: self._recent.pop(t, {}) or self._cache.get(k) or {} for t, k in keys.items()}
        if missing := [text for text, views in known.items() if not views]:
            tokens, cut = self._tokenizer(missing)
            results = split_views(self._encoder.runtime(TEXT).run(tokens))
            for text, views, was_cut in zip(missing, results, cut, strict=True):
                known[text] = views | {"cut": np.array([was_cut])}
        for work in batch:
            if work.text:
                work.views[TEXT] = known[work.text][TEXT]
                self._cut += int(known[work.text]["cut"][0])
        self._recent |= known
        while len(self._recent) > RECENT_TEXTS:
            del self._recent[next(iter(self._recent))]
        return {keys[text]: known[text] for text in missing}


def unit_views(outputs: Views) -> Views:
    """A runtime's outputs as views, with one row of length one per item."""
    views = {name: unit(values) for name, values in outputs.items() if name != "state"}
    if not all(np.isfinite(values).all() for values in views.values()):
        raise FewsightError(
            "The encoder gave values that are not numbers. Use --precision float32."
        )
    return views


def split_views(outputs: Views) -> list[Views]:
    """A runtime's outputs as the views of each item."""
    views = unit_views(outputs)
    return [dict(zip(views, row, strict=True)) for row in zip(*views.values(), strict=True)]
