"""What every method takes and gives."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from fewsight.embeddings import Array, Embeddings, unit
from fewsight.encoders.encoder import Encoder
from fewsight.errors import FewsightError, listing
from fewsight.heads.assemble import Assembly
from fewsight.heads.examples import Examples
from fewsight.items.item import Item

TEMPLATES = ("{}", "a photo of a {}.", "this is a photo of {}.")

Share = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True)
class Task:
    """Readable, labelled items, with what the untuned encoder makes of them."""

    items: list[Item]
    embeddings: Embeddings
    labels: Array
    #: For each class, the words that the text encoder reads.
    wordings: list[str]
    seed: int = 0
    validation: "Task | None" = None
    unlabelled: Embeddings | None = None

    @property
    def shots(self) -> int:
        """The usual number of examples in a class."""
        counts = np.bincount(self.labels)
        return int(np.median(counts[counts > 0]))


@dataclass(frozen=True)
class Fit:
    encoder: Encoder
    assembly: Assembly
    #: One record per epoch, for the methods that train.
    history: list[dict[str, float]] = field(default_factory=list)


class Method(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    name: ClassVar[str]
    needs_examples: ClassVar[bool] = True
    needs_every_class: ClassVar[bool] = False

    #: Prompts, with `{}` for the class. A class's embedding is the mean over them.
    templates: tuple[str, ...] = Field(default=TEMPLATES, min_length=1)

    def __init__(self, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            fault = error.errors()[0]
            key = fault["loc"][0]
            if fault["type"] == "extra_forbidden":
                known = listing(type(self).model_fields, 40)
                raise FewsightError(f"{self.name} has no setting {key!r}, only {known}.") from None
            cause = fault["msg"].removeprefix("Value error, ")
            raise FewsightError(f"{self.name}'s {key}: {cause}, got {fault['input']!r}.") from None

    @field_validator("templates", mode="before")
    @classmethod
    def _with_slots(cls, value: Any) -> Any:
        templates = value.split("|") if isinstance(value, str) else value
        templates = [str(template).replace("{class}", "{}") for template in templates]
        if not all("{}" in template for template in templates):
            raise ValueError("each template needs {} where the class goes")
        return templates

    @abstractmethod
    def fit(self, task: Task, encoder: Encoder) -> Fit:
        """A head, and the encoder that it belongs to."""

    def defaults(self, shots: int) -> dict[str, Any]:
        """Values for the settings that were left at None."""
        return {}

    def for_shots(self, shots: int) -> Self:
        unset = {key: v for key, v in self.defaults(shots).items() if getattr(self, key) is None}
        return self.model_copy(update=unset)

    def prompts(self, task: Task) -> list[str]:
        return [t.replace("{}", wording) for wording in task.wordings for t in self.templates]

    def examples(self, task: Task, encoder: Encoder) -> Examples:
        prompts = encoder.embed_texts(self.prompts(task))
        names = unit(prompts.reshape(len(task.wordings), len(self.templates), -1).mean(axis=1))
        return Examples(task.embeddings, task.labels, names)


def by_shots(table: dict[int, Any], shots: int) -> Any:
    """The row of the largest shot count that `shots` reaches."""
    return table[max(count for count in table if count <= max(shots, 1))]
