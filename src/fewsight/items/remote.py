"""Tables and folders at an fsspec address, such as s3://bucket/photos."""

import re
from pathlib import Path, PurePosixPath
from typing import Any

from fewsight.errors import FewsightError
from fewsight.files import atomic, cache_dir, digest
from fewsight.items.folders import is_litter


def as_address(path: object) -> str | None:
    """The address in a string or a `Path`, which turns its two slashes into one."""
    found = re.fullmatch(r"([a-z][a-z0-9+]+):[/\\]{1,2}(.*)", str(path))
    if not found:
        return None
    scheme, rest = found[1], found[2].replace("\\", "/").rstrip("/")
    return f"file:///{rest.lstrip('/')}" if scheme == "file" else f"{scheme}://{rest}"


def files_under(address: str) -> list[str]:
    """The files below an address, relative to it. For a single file, one empty name."""
    system, root = _open(address)
    names = [name.removeprefix(root).lstrip("/") for name in sorted(system.find(root))]
    return [name for name in names if not any(map(is_litter, name.split("/")))]


def local_copy(address: str) -> Path:
    system, path = _open(address)
    copy = cache_dir() / "downloads" / digest(address) / PurePosixPath(path).name
    with atomic(copy) as draft:
        system.get_file(path, str(draft))
    return copy


def _open(address: str) -> tuple[Any, str]:
    import fsspec

    try:
        system, path = fsspec.url_to_fs(address)
    except (ImportError, ValueError) as error:
        raise FewsightError(f"Cannot open {address}: {error}") from error
    if not system.exists(path):
        raise FewsightError(f"{address} does not exist.")
    return system, path
