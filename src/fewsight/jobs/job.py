"""What a job is: a function from items to answers, which can say what it will write."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from fewsight.embeddings import IMAGE, TEXT
from fewsight.encoders.encoder import Encoder
from fewsight.files import digest
from fewsight.items.item import Item
from fewsight.model.answers import Answer


@dataclass
class Tally:
    rows: int = 0
    errors: int = 0


class Job(Protocol):
    @property
    def fields(self) -> dict[str, Any]:
        """The name and type of each field that the job adds to a row."""

    @property
    def fingerprint(self) -> str:
        """Changes whenever the answers could."""

    def __call__(self, items: Iterable[Item]) -> Iterator[list[Answer]]:
        """One answer for each item, in order."""


@dataclass(frozen=True)
class Embedder:
    """The job behind `embed`."""

    encoder: Encoder

    @property
    def fields(self) -> dict[str, Any]:
        return {"image_embedding": [np.float32], "text_embedding": [np.float32], "error": str}

    @property
    def fingerprint(self) -> str:
        return digest([s.fingerprint for s in self.encoder.specs.values()], self.encoder.hardware)

    def __call__(self, items: Iterable[Item]) -> Iterator[list[Answer]]:
        for batch in self.encoder.stream(items):
            answers = [dict.fromkeys(self.fields) | {"error": error} for error in batch.errors]
            for part in (IMAGE, TEXT):
                for row in np.flatnonzero(batch.embeddings.has(part)):
                    answers[row][f"{part}_embedding"] = batch.embeddings.views[part][row].tolist()
            yield answers
