"""The converted models on disk: built once, under a lock, and rebuilt if damaged."""

import atexit
import json
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import FileLock

from fewsight.errors import FewsightError
from fewsight.files import atomic, cache_dir
from fewsight.progress import log

MANIFEST = "manifest.json"
#: Every fine-tuned model has conversions of its own, so old ones must go.
MOST_KEPT = 16


def built(name: str, build: Callable[[Path], None]) -> Path:
    """The folder that `build` writes, from the cache if it is there and unchanged."""
    root = cache_dir() / "converted"
    if _is_whole(root / name):
        with suppress(OSError):
            (root / name).touch()
        return root / name
    try:
        return _build(root / name, build)
    except FewsightError:
        raise
    except (OSError, RuntimeError) as error:  # OpenVINO reports a full disk as a RuntimeError.
        log.info("Cannot keep a converted model in %s: %s", root, error)
        return _build(_scratch() / name, build)


def _build(folder: Path, build: Callable[[Path], None]) -> Path:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not _is_whole(folder):
            kept = sorted((p for p in folder.parent.iterdir() if p.is_dir()), key=_last_used)
            for stale in [folder, *kept[:-MOST_KEPT]]:
                shutil.rmtree(stale, ignore_errors=True)
            with atomic(folder) as draft:
                build(draft)
                (draft / MANIFEST).write_text(json.dumps(_describe(draft)))
    return folder


def _last_used(folder: Path) -> float:
    return folder.stat().st_mtime


def _describe(folder: Path) -> dict[str, list[int]]:
    stats = {file.name: file.stat() for file in folder.iterdir() if file.name != MANIFEST}
    return {name: [stat.st_size, stat.st_mtime_ns] for name, stat in stats.items()}


def _is_whole(folder: Path) -> bool:
    try:
        return bool(json.loads((folder / MANIFEST).read_bytes()) == _describe(folder))
    except (OSError, ValueError):
        return False


@cache
def _scratch() -> Path:
    folder = tempfile.mkdtemp(prefix="fewsight-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
