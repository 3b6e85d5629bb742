"""The table of labels. Every change is on disk, whole, before it counts."""

import os
from pathlib import Path
from typing import Any

from fewsight.errors import FewsightError
from fewsight.files import cache_dir, digest, write_bytes
from fewsight.items.images import read_content
from fewsight.items.item import Item
from fewsight.items.layout import Layout
from fewsight.items.source import Source
from fewsight.jobs.writers import csv_line

Identity = tuple[str, str]


class LabelFile:
    """An ordinary table of examples. Rows and columns that were already in it stay."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() != ".csv":
            raise FewsightError(f"The labels go in a .csv file, got {path}.")
        self.path = path
        self._state = self._state_on_disk()
        source = Source(path, labelled=True) if path.exists() and path.stat().st_size else None
        self.existing = list(source or ())
        if bad := next((item for item in self.existing if item.error), None):
            raise FewsightError(f"{bad.origin}: {bad.error}.")
        columns = source.columns if source else []
        roles = ("image", "text", "label")
        self._names = {r: next(iter(Layout().find(r, columns, str(path))), r) for r in roles}
        self._columns = list(dict.fromkeys([*columns, *self._names.values()]))
        self._rows = [(self.identity(item), dict(item.fields)) for item in self.existing]
        self._original = {identity for identity, _ in self._rows}

    def identity(self, item: Item) -> Identity:
        """What finds an item's row again in a later run."""
        image = self._location(item)
        return os.path.realpath(image) if isinstance(image, Path) else image or "", item.text or ""

    def write(self, changes: list[tuple[Item, str | None]]) -> None:
        """Set some labels. None takes a label back."""
        if self._state_on_disk() != self._state:
            raise FewsightError(f"Something else changed {self.path}. Restart to go on from it.")
        rows, label_column = self._rows, self._names["label"]
        for item, label in changes:
            key = self.identity(item)
            if all(identity != key for identity, _ in rows):
                rows = [*rows, (key, self._new_row(item))]
            rows = [
                (identity, row | {label_column: label} if identity == key else row)
                for identity, row in rows
                if identity != key or label is not None or key in self._original
            ]
        lines: list[Any] = [
            self._columns,
            *([row.get(column) for column in self._columns] for _, row in rows),
        ]
        write_bytes(self.path, "".join(map(csv_line, lines)).encode(errors="replace"))
        self._rows, self._state = rows, self._state_on_disk()

    def _state_on_disk(self) -> str | None:
        return digest(self.path.read_bytes()) if self.path.exists() else None

    def _location(self, item: Item) -> Path | str | None:
        """Where the table says the image is. One with no file of its own gets a copy beside it."""
        image = item.image
        if isinstance(image, bytes) or (
            isinstance(image, Path) and image.is_relative_to(cache_dir())
        ):
            return self.path.with_name(f"{self.path.stem}-images") / digest(image)
        return image if isinstance(image, Path | str) else None

    def _new_row(self, item: Item) -> dict[str, Any]:
        location = self._location(item)
        if isinstance(location, Path):
            if (
                item.image
                and location != item.image
                and isinstance(content := read_content(item.image), bytes)
            ):
                write_bytes(location, content)
            location, home = location.resolve(), self.path.resolve().parent
            same_drive = location.drive == home.drive
            location = Path(os.path.relpath(location, home) if same_drive else location).as_posix()
        return {self._names["image"]: location, self._names["text"]: item.text}
