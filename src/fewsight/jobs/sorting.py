"""Sorting pictures into a folder per class. The originals are never moved or changed."""

import filecmp
import json
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fewsight.errors import FewsightError
from fewsight.files import atomic, check_output_folder, digest
from fewsight.items.item import Item, Label
from fewsight.model.answers import Answer

RECORD = ".fewsight-sorted.jsonl"
UNSURE = "_unsure"
_FORBIDDEN = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^\.|[. ]$')
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


@dataclass(frozen=True)
class Sorting:
    into: str | Path
    #: Send pictures under this confidence, and unfamiliar ones, to `_unsure`.
    min_confidence: float | None = None
    #: Copy, where otherwise a hard link is made.
    copy: bool = False

    def __post_init__(self) -> None:
        if not 0 <= (self.min_confidence or 0) <= 1:
            raise FewsightError(f"--min-confidence must be from 0 to 1, got {self.min_confidence}.")


class Sorter:
    """Places each picture that it is shown. A second run mends the first one's folders."""

    def __init__(self, sorting: Sorting, classes: Sequence[Label], inputs: Sequence[Path]) -> None:
        root = Path(sorting.into)
        if any(root.resolve().is_relative_to(path.resolve()) for path in inputs):
            raise FewsightError(f"{root} is inside the folder being sorted. Choose one outside it.")
        check_output_folder(root, RECORD)
        root.mkdir(parents=True, exist_ok=True)
        (root / RECORD).touch()
        self._root, self._min_confidence, self._copy = root, sorting.min_confidence, sorting.copy
        self._folders = folder_names(classes)
        lines = (root / RECORD).read_text().splitlines()
        self._placed: dict[str, str] = dict(json.loads(x) for x in lines if _is_whole(x))

    def __call__(self, item: Item, answer: Answer) -> None:
        if item.image is None or answer["error"]:
            return
        if not isinstance(item.image, Path):
            raise FewsightError(f"--sort-into needs image files, and {item.name} is not one.")
        doubtful = self._min_confidence is not None and (
            answer["unfamiliar"] or answer["confidence"] < self._min_confidence
        )
        folder = self._root / (UNSURE if doubtful else self._folders[answer["prediction"]])
        source, name = item.image.resolve(), Path(item.image.name)
        key = digest(source)
        if earlier := self._placed.get(key):
            old = self._root / earlier
            if old.is_file() and filecmp.cmp(old, source, shallow=False):
                if old.parent == folder:
                    return
                old.unlink()
        target = folder / name
        while os.path.lexists(target):
            target = folder / f"{name.stem[:80]}-{digest(key, target.name)[:8]}{name.suffix}"
        # Recorded first, so that a run killed here leaves no picture that it does not know.
        self._placed[key] = target.relative_to(self._root).as_posix()
        with (self._root / RECORD).open("a") as record:
            record.write("\n" + json.dumps([key, self._placed[key]]))
        self._place(source, target)

    def _place(self, source: Path, target: Path) -> None:
        target.parent.mkdir(exist_ok=True)
        if not self._copy:
            try:
                return target.hardlink_to(source)
            except OSError:
                pass  # Another drive, or a file system without links.
        with atomic(target) as draft:
            shutil.copyfile(source, draft)
            os.utime(draft, (source.stat().st_atime, source.stat().st_mtime))
        return None


def folder_names(classes: Sequence[Label]) -> dict[Label, str]:
    """For each class, a name that is one safe folder on every system, and no other class's."""
    names: dict[Label, str] = {}
    taken = {UNSURE, ""}
    for label in classes:
        name = _FORBIDDEN.sub("_", str(label)[:60])
        name = f"_{name}" if _DEVICES.fullmatch(name) else name
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        names[label] = name
    return names


def _is_whole(line: str) -> bool:
    try:
        return ".." not in Path(json.loads(line)[1]).parts
    except ValueError:
        return False
