"""What the frozen blocks make of each picture: computed on the fast path, and kept on disk."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fewsight.embeddings import IMAGE, Array
from fewsight.encoders.encoder import Encoder
from fewsight.encoders.pixels import Resizer
from fewsight.items.item import Picture
from fewsight.threads import batched, map_ahead
from fewsight.tuning.augment import Level, augment


class States:
    """One copy of some pictures, as the input of block `start`."""

    def __init__(
        self,
        file: Path,
        pictures: Sequence[tuple[Picture, str]],
        encoder: Encoder,
        start: int,
        level: Level = "none",
        seed: tuple[int, ...] = (),
    ) -> None:
        resizer = Resizer.of(encoder.backbone)

        def pixels(keyed: tuple[Picture, str]) -> Array:
            return resizer(augment(keyed[0], resizer, level, keyed[1], *seed))

        self._file, self.count = file, len(pictures)
        with file.open("wb") as stream:
            for batch in batched(map_ahead(pixels, pictures, 32), 32):
                states = np.stack(batch)
                if start:
                    states = encoder.runtime(IMAGE).run(states, 0, start)["state"]
                    states = states.clip(-65504, 65504).astype(np.float16)
                stream.write(states.tobytes())
                self._like = states[0].copy()

    def __getitem__(self, rows: Array) -> Array:
        like = self._like
        read = [
            np.fromfile(self._file, like.dtype, like.size, offset=int(r) * like.nbytes)
            for r in rows
        ]
        return np.stack(read).reshape(-1, *like.shape)
