"""One thing to classify."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from PIL.Image import Image

Label: TypeAlias = str | int
# A plain string is an address that fsspec opens, such as s3://bucket/a.jpg.
Picture: TypeAlias = Path | str | bytes | Image


class Url(str):
    """An address that the data names, and that is fetched only with the user's consent."""


@dataclass(frozen=True, slots=True)
class Item:
    """An image, a text or both, with a label if it has one."""

    image: Picture | None = None
    text: str | None = None
    label: Label | None = None
    #: The row as it was read, which outputs repeat.
    fields: Mapping[str, Any] = field(default_factory=dict, repr=False)
    #: Where the item came from, for messages.
    origin: str = ""
    #: A fault found while reading it.
    error: str | None = None
    #: Separate folders are separate classes, however alike their names.
    label_is_folder: bool = False

    @property
    def name(self) -> str:
        if isinstance(self.image, Path | str):
            return str(self.image)
        return self.origin or (self.text or "an image")[:60]

    @property
    def short_name(self) -> str:
        """Enough to find the item, without the folders of the machine that it is on."""
        if isinstance(self.image, Path):
            return "/".join(self.image.parts[-2:])
        return self.origin.replace("\\", "/").rpartition("/")[2]
