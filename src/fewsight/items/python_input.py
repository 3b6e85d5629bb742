"""Items from whatever a Python caller passes."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from PIL.Image import Image

from fewsight.errors import FewsightError
from fewsight.items import tables
from fewsight.items.downloads import resolve_urls
from fewsight.items.item import Item
from fewsight.items.layout import Layout, as_label, as_picture
from fewsight.items.source import Source
from fewsight.items.tables import Row


def iterate_items(data: Any, labelled: bool = False) -> Iterable[Item]:
    """Items from a path, a DataFrame, or a sequence of items, paths, bytes, images or dicts."""
    if isinstance(data, Source):
        return data
    if isinstance(data, str | os.PathLike) and (
        os.path.isdir(data) or os.path.splitext(data)[1].lower() in tables.SUFFIXES
    ):
        return Source(data, labelled=labelled)
    if hasattr(data, "columns") and hasattr(data, "notna"):
        frame = data.astype(object).where(data.notna(), None).rename(columns=str)
        items = _from_records(frame.to_dict("records"), list(frame), "the DataFrame", labelled)
    else:
        single = isinstance(data, str | os.PathLike | bytes | Image | Item | Mapping)
        items = (_one(value, labelled) for value in ([data] if single else data))
    return resolve_urls(items, download=False)


def labelled_items(data: Any, labels: Any = None) -> list[Item]:
    """Items with their own labels, or with `labels` in their place."""
    found = () if data is None else iterate_items(data, labelled=labels is None)
    if labels is None:
        return list(found.examples() if isinstance(found, Source) else found)
    items = list(found)
    if hasattr(labels, "notna"):
        labels = labels.astype(object).where(labels.notna(), None)
    given = [as_label(label) for label in labels]
    if len(given) != len(items):
        raise FewsightError(f"Got {len(items)} items and {len(given)} labels. Give one for each.")
    return [
        replace(item, label=label, label_is_folder=item.label_is_folder and label == item.label)
        for item, label in zip(items, given, strict=True)
    ]


def _from_records(
    records: Iterable[dict[str, Any]], columns: list[str], source: str, labelled: bool
) -> Iterator[Item]:
    rows = (Row(number, record) for number, record in enumerate(records))
    return Layout().bind(columns, source, "", labelled).items(rows, typed_labels=True)


def _one(value: Any, labelled: bool) -> Item:
    if isinstance(value, Item):
        return value
    if isinstance(value, Mapping):
        return next(_from_records([dict(value)], list(value), "the dict", labelled))
    if isinstance(value, str | os.PathLike | bytes | Image):
        return Item(as_picture(value))
    raise FewsightError(
        f"Expected a path, bytes, a PIL image, a dict or an Item, and got {type(value).__name__}."
    )


def as_source(data: Any) -> Source:
    return data if isinstance(data, Source) else Source(data)
