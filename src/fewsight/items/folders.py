"""Finding the files in a folder."""

import os
from collections.abc import Container, Iterator
from pathlib import Path

LITTER = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})


def is_litter(name: str) -> bool:
    return name.startswith(".") or name in LITTER


def walk(root: Path, suffixes: Container[str]) -> Iterator[Path]:
    """The files with these suffixes at any depth, in name order, each folder read once."""
    seen: set[str] = set()
    # Links wait until the real folders are read, so a link never claims another class's files.
    links = [root]

    def visit(folder: Path) -> Iterator[Path]:
        real = os.path.realpath(folder)
        if real in seen or (folder != root and root.resolve().is_relative_to(real)):
            return
        seen.add(real)
        with os.scandir(folder) as scan:
            entries = sorted(scan, key=lambda entry: entry.name)
        for entry in entries:
            if is_litter(entry.name):
                continue
            path = folder / entry.name
            if not os.path.isdir(entry):
                if path.suffix.lower() in suffixes:
                    yield path
            elif entry.is_symlink():
                links.append(path)
            else:
                yield from visit(path)

    while links:
        yield from visit(links.pop(0))
