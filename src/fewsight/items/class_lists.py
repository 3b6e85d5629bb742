"""Class names, and the descriptions that the text encoder reads in their place."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from fewsight.errors import FewsightError, listing
from fewsight.items import tables
from fewsight.items.cells import cell_text
from fewsight.items.item import Label
from fewsight.items.layout import ROLES, Layout, as_label
from fewsight.items.text_files import open_text

Names: TypeAlias = str | os.PathLike[str] | Iterable[Label] | Mapping[Any, str | None]


def read_classes(names: Names | None) -> dict[Label, str | None]:
    """Labels with their descriptions, from `"cat,dog"`, a file, a list or a mapping."""
    pairs: Iterable[tuple[Any, str | None]]
    if isinstance(names, Mapping):
        pairs = names.items()
    elif not isinstance(names, str | os.PathLike):
        pairs = ((name, None) for name in (() if names is None else names))
    elif os.path.isfile(names):
        pairs = _read_file(Path(names))
        if not any(name for name, _ in pairs):
            raise FewsightError(f"The class list {names} has no names.")
    elif isinstance(names, os.PathLike) or os.path.splitext(names)[1].lower() in tables.SUFFIXES:
        raise FewsightError(f"The class list {names} does not exist.")
    else:
        pairs = ((name.strip(), None) for name in names.split(","))
    named = [(label, text or None) for raw, text in pairs if (label := as_label(raw)) is not None]
    if repeated := [name for name, n in Counter(name for name, _ in set(named)).items() if n > 1]:
        raise FewsightError(f"{listing(repeated)} has two descriptions. Keep one.")
    return dict(named)


def _read_file(path: Path) -> list[tuple[str, str | None]]:
    known = ROLES["label"]
    if path.suffix.lower() not in tables.SUFFIXES - {".txt"}:
        with open_text(path)() as stream:
            lines = [line.strip() for line in stream]
        if tables.column_key(lines[0].split("\t")[0] if lines else "") != "label":
            return [(line, None) for line in lines]
    table = tables.open_table(path, known)
    label = Layout().find("label", table.columns, str(path))
    if not label and len(table.columns) == 1:
        table, label = tables.open_table(path, known, ["label"]), ["label"]
    if not label:
        raise FewsightError(
            f"{path} needs one name a line, or a `label` column. It has {listing(table.columns)}."
        )
    described = next((c for c in table.columns if tables.column_key(c) == "description"), "")
    rows = list(table.rows())
    if bad := next((row for row in rows if row.fault), None):
        raise FewsightError(f"{path}, row {bad.number}: {bad.fault}.")
    return [
        (cell_text(row.cells[label[0]]).strip(), cell_text(row.cells.get(described)).strip())
        for row in rows
    ]
