"""The items to label, embedded in the background."""

import threading
from collections.abc import Sequence

import numpy as np

from fewsight.embeddings import Embeddings
from fewsight.encoders.encoder import Encoder
from fewsight.items.item import Item


class Pool:
    def __init__(self, items: Sequence[Item], encoder: Encoder) -> None:
        self.items = items
        #: The items before this one are embedded, or known to be unreadable.
        self.done = 0
        self.readable = np.zeros(len(items), bool)
        self.failure: str | None = None
        self._embeddings = Embeddings({}, np.full((len(items), 2), "", "U32"))
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._embed, args=(encoder,), daemon=True)
        self._thread.start()

    def embeddings(self, rows: Sequence[int]) -> Embeddings:
        return self._embeddings[np.array(rows, int)]

    def wait(self) -> None:
        self._thread.join()

    def stop(self) -> None:
        self._stopping.set()
        self.wait()

    def _embed(self, encoder: Encoder) -> None:
        try:
            for batch in encoder.stream(self.items):
                rows, views = (
                    slice(batch.start, batch.start + len(batch.items)),
                    dict(self._embeddings.views),
                )
                for name, values in batch.embeddings.views.items():
                    if name not in views:
                        views[name] = np.zeros((len(self.items), values.shape[1]), np.float32)
                    views[name][rows] = values
                self._embeddings.keys[rows] = batch.embeddings.keys
                self._embeddings = Embeddings(dict(sorted(views.items())), self._embeddings.keys)
                self.readable[rows] = [error is None for error in batch.errors]
                self.done = rows.stop
                if self._stopping.is_set():
                    return
        except Exception as error:  # Shown on the page, where a dead thread would not be.
            self.failure = str(error)
