"""Items from files, folders and tables."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

from fewsight.errors import FewsightError, listing
from fewsight.items import images, remote, tables
from fewsight.items.downloads import resolve_urls
from fewsight.items.folders import walk
from fewsight.items.item import Item
from fewsight.items.labels import label_key
from fewsight.items.layout import Layout
from fewsight.progress import log

Paths: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def read_items(data: Paths, *, labelled: bool = True, **layout: Any) -> list[Item]:
    """Read image files, folders or tables.

    In a folder, each sub-folder is a class, unless `labelled` is false. The other keywords
    are the fields of `Layout`, such as `text_column="title"`.
    """
    return list(Source(data, Layout(**layout), labelled))


@dataclass(frozen=True)
class _Part:
    columns: list[str]
    items: Callable[[], Iterator[Item]]
    length: int | None
    types: dict[str, Any] = field(default_factory=dict)


class Source:
    """Items that are read from disk on each iteration, and never held all at once."""

    def __init__(
        self,
        data: Paths,
        layout: Layout | None = None,
        labelled: bool = False,
        only_unlabelled: bool = False,
    ) -> None:
        paths = [data] if isinstance(data, str | os.PathLike) else data
        self.layout = layout or Layout()
        self.paths = [Path(path) for path in paths]
        #: The files that are read whole, which no output may replace.
        self.files = list(self.paths)
        self._labelled = labelled or bool(self.layout.only_labels)
        self._only_unlabelled = only_unlabelled
        self._parts = [part for path in self.paths for part in self._open(path)]
        self.columns = list(dict.fromkeys(c for part in self._parts for c in part.columns))
        first = self._parts[0].types if self._parts else {}
        self.types = {
            column: kind
            for column, kind in first.items()
            if all(part.types.get(column) == kind for part in self._parts)
        }

    @property
    def expected_length(self) -> int | None:
        lengths = [part.length for part in self._parts]
        if None in lengths or self._only_unlabelled or self.layout.only_labels:
            return None
        return sum(filter(None, lengths))

    def __iter__(self) -> Iterator[Item]:
        return resolve_urls(self._selected(), self.layout.download)

    def examples(self) -> Iterator[Item]:
        """The same items, but the unlabelled ones without pictures, which nobody need fetch."""
        items = (replace(i, image=None) if i.label is None else i for i in self._selected())
        return resolve_urls(items, self.layout.download)

    def _selected(self) -> Iterable[Item]:
        items: Iterable[Item] = (item for part in self._parts for item in part.items())
        if wanted := {label_key(label) for label in self.layout.only_labels}:
            items = (i for i in items if i.label is not None and label_key(i.label) in wanted)
        if self._only_unlabelled:
            items = (item for item in items if item.label is None)
        return items

    def _open(self, path: Path) -> list[_Part]:
        if address := remote.as_address(path):
            return self._open_remote(address)
        if path.is_dir():
            if count := sum(1 for _ in walk(path, images.SUFFIXES)):
                return [_Part(["image"], lambda: self._folder_items(path), count)]
            if shards := list(walk(path, {".parquet"})):
                self.files += shards
                return [self._table(shard) for shard in shards]
            raise FewsightError(
                f"There are no images in {path}. fewsight looks for "
                f"{', '.join(sorted(images.SUFFIXES))} files at any depth."
            )
        if not path.exists():
            raise FewsightError(f"{path} does not exist.")
        if path.suffix.lower() in tables.SUFFIXES:
            return [self._table(path)]
        if path.suffix.lower() in images.SUFFIXES or not path.suffix:
            return [_Part(["image"], lambda: iter([self._file_item(path)]), 1)]
        raise FewsightError(
            f"{path} is neither an image nor a table. Tables end in "
            f"{listing(sorted(tables.SUFFIXES))}."
        )

    def _open_remote(self, address: str) -> list[_Part]:
        files = [(f"{address}/{name}".rstrip("/"), name) for name in remote.files_under(address)]
        if found := [
            (at, name) for at, name in files if Path(at).suffix.lower() in images.SUFFIXES
        ]:
            items = [self._file_item(at, name.split("/")) for at, name in found]
            return [_Part(["image"], lambda: iter(items), len(items))]
        if found := [(at, name) for at, name in files if not name or name.endswith(".parquet")]:
            return [self._table(remote.local_copy(at), at.rpartition("/")[0]) for at, _ in found]
        raise FewsightError(f"There are no images at {address}.")

    def _folder_items(self, folder: Path) -> Iterator[Item]:
        for path in walk(folder, images.SUFFIXES):
            yield self._file_item(path, path.relative_to(folder).parts)

    def _file_item(self, path: Path | str, parts: Sequence[str] = ()) -> Item:
        label = parts[0] if len(parts) > 1 and self._labelled else None
        # A name that is not valid Unicode could not be written to any output.
        fields = {"image": os.fsencode(path).decode(errors="replace")}
        return Item(path, label=label, fields=fields, label_is_folder=True)

    def _table(self, path: Path, root: str | None = None) -> _Part:
        table = tables.open_table(path, self.layout.known_columns, self.layout.columns)
        labelled = self._labelled or self._only_unlabelled
        binding = self.layout.bind(table.columns, str(path), root or str(path.parent), labelled)
        if self._only_unlabelled and not binding.label:
            raise FewsightError(f"{path} has no label column. Name it with --label-column.")
        if not binding.image and set(table.columns) - {*binding.texts, binding.label, "label"}:
            log.info("%s has no image column that fewsight knows: reading its text alone.", path)
        return _Part(table.columns, lambda: binding.items(table.rows()), table.length, table.types)
