"""Which columns of a table hold the image, the text and the label."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL.Image import Image

from fewsight.errors import FewsightError, listing
from fewsight.items.cells import cell_text, is_blank
from fewsight.items.item import Item, Label, Picture, Url
from fewsight.items.tables import Row, column_key

# The first name of each role wins outright. The others count when only one is present.
ROLES = {
    "image": (
        *("image", "img", "photo", "picture", "file", "filename", "filepath", "path"),
        *("image_path", "image_file", "image_name", "image_url"),
    ),
    "text": ("text", "title", "caption", "description"),
    "label": ("label", "class", "category"),
}


@dataclass(frozen=True)
class Layout:
    """How to read tables that do not have the columns `image`, `text` and `label`."""

    image_column: str | None = None
    #: One name or several, whose texts are joined.
    text_column: str | Sequence[str] = ()
    label_column: str | None = None
    #: Where image paths start. `{label}` stands for the row's label.
    image_root: str | Path | None = None
    #: Names for the columns of a table that has no header.
    columns: Sequence[str] = ()
    #: Keep only the items with one of these labels.
    only_labels: Sequence[str] = ()
    #: Fetch images that are given as http(s) URLs.
    download: bool = False

    @property
    def known_columns(self) -> list[str]:
        named = [name for role in ROLES for name in self._named(role)]
        return named + [name for names in ROLES.values() for name in names]

    def _named(self, role: str) -> list[str]:
        value = getattr(self, f"{role}_column") or ()
        return [value] if isinstance(value, str) else list(value)

    def find(self, role: str, columns: Sequence[str], source: str) -> list[str]:
        """The columns that play a role: none, one, or for text the several that were named."""
        if named := self._named(role):
            # An empty name says that the table has no such column.
            return [find_column(name, columns, source) for name in named if name]
        taken = {column_key(name) for other in ROLES for name in self._named(other)}
        keys = [column_key(name) for name in ROLES[role] if column_key(name) not in taken]
        fitting = [c for c in columns if column_key(c) in keys]
        fitting = [c for c in fitting if column_key(c) == role] or fitting
        if len(fitting) > 1:
            raise FewsightError(
                f"{source}: {listing(fitting)} could each be the {role}. Name one with "
                f"--{role}-column. The columns are {listing(columns, 40)}."
            )
        return fitting

    def bind(self, columns: Sequence[str], source: str, root: str, labelled: bool) -> "Binding":
        image, text = self.find("image", columns, source), self.find("text", columns, source)
        if not image and not text:
            raise FewsightError(
                f"{source} has no image or text column, only {listing(columns, 40)}. Name one "
                "with --image-column or --text-column, or give --columns if there is no header."
            )
        root = root if self.image_root is None else str(self.image_root)
        needs_labels = labelled or bool(self.only_labels) or "{label}" in root
        label = self.find("label", columns, source) if needs_labels else []
        return Binding(source, root, next(iter(image), None), text, next(iter(label), None))


@dataclass(frozen=True)
class Binding:
    """A layout applied to one table's columns."""

    source: str
    root: str
    image: str | None
    texts: list[str]
    label: str | None

    def items(self, rows: Iterable[Row], typed_labels: bool = False) -> Iterator[Item]:
        for row in rows:
            cells, origin = row.cells, f"{self.source}, row {row.number}"
            label = as_label(cells[self.label]) if self.label else None
            if label is not None and not typed_labels:
                label = cell_text(label)
            root = self.root.replace("{label}", cell_text(label).strip())
            image = as_picture(cells[self.image], root) if self.image else None
            text = " ".join(filter(None, (cell_text(cells[c]).strip() for c in self.texts)))
            content = (None, None) if row.fault else (image, text or None)
            yield Item(*content, label, cells, origin, row.fault)


def find_column(name: str, columns: Sequence[str], source: str) -> str:
    for column in [c for c in columns if c == name] + list(columns):
        if column_key(column) == column_key(name):
            return column
    raise FewsightError(f"{source} has no column {name!r}, only {listing(columns, 40)}.")


def as_label(value: Any) -> Label | None:
    """A label as a plain string or integer. A blank is no label."""
    value = value.item() if hasattr(value, "item") else value
    if is_blank(value):
        return None
    # A column of integers with blanks arrives as floats.
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, str | int) else str(value)


def as_picture(value: Any, root: str = "") -> Picture | None:
    if isinstance(value, dict):
        value = value.get("bytes") or value.get("path")
    if isinstance(value, bytes | Image):
        return value
    if is_blank(value):
        return None
    name = str(value).strip()
    if "://" in name:
        return Url(name)
    if "://" in root:
        return root.rstrip("/") + "/" + name.replace("\\", "/")
    path = Path(root, name)
    if "\\" in name and not os.path.exists(path):
        return Path(root, name.replace("\\", "/"))
    return path
