"""Text files in the encodings that people save them in."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TextIO

from fewsight.errors import FewsightError

ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def open_text(path: Path) -> Callable[[], TextIO]:
    """A function that opens the file afresh, in its encoding, with line ends untouched."""
    import chardet

    content = path.read_bytes()
    found = chardet.detect(content, max_bytes=len(content) or 1, include_encodings=ENCODINGS)
    if not found["encoding"]:
        raise FewsightError(f"{path} is not a text file. Save it as UTF-8.")
    return partial(open, path, encoding=found["encoding"], newline="")
