"""Where fewsight keeps its caches, and how it writes without leaving half a file."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from fewsight.errors import FewsightError


def cache_dir() -> Path:
    return Path(os.environ.get("FEWSIGHT_CACHE_DIR") or platformdirs.user_cache_dir("fewsight"))


def digest(*parts: object) -> str:
    """A short name for some content. Bytes count as they are, anything else by its repr."""
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(part if isinstance(part, bytes) else repr(part).encode())
        hasher.update(b"\0")
    return hasher.hexdigest()[:32]


@contextmanager
def atomic(path: Path, staging: Path | None = None) -> Iterator[Path]:
    """Yield a temporary path for a file or folder, which becomes `path` only when complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = (staging or path.parent) / f".{uuid.uuid4().hex[:12]}.tmp"
    try:
        yield draft
        for file in draft.iterdir() if draft.is_dir() else [draft]:
            with file.open("r+b") as stream:
                os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as draft:
        draft.write_bytes(content)


def check_output_file(output: Path, inputs: Iterable[str | Path | None]) -> None:
    """Refuse an output that would destroy something."""
    if output.is_dir():
        raise FewsightError(f"{output} is a folder. Give the name of a file to write.")
    if output.exists() and any(p and os.path.exists(p) and output.samefile(p) for p in inputs):
        raise FewsightError(f"{output} is also an input. Write to another file.")


def check_report(report: str | Path | None, inputs: Iterable[str | Path | None] = ()) -> None:
    if report and Path(report).suffix.lower() not in (".html", ".htm"):
        raise FewsightError(f"A report's name must end in .html, got {report}.")
    if report:
        check_output_file(Path(report), inputs)


def check_output_folder(output: Path, marker: str) -> None:
    """Refuse a place that is neither free, nor empty, nor marked as fewsight's by `marker`."""
    if output.is_file() or (
        output.is_dir() and any(output.iterdir()) and not (output / marker).is_file()
    ):
        raise FewsightError(
            f"{output} exists and fewsight did not write it. Choose a new or empty folder."
        )
