"""Finished answers, kept beside the output so that an interrupted job can carry on."""

import json
import os
import shutil
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

from filelock import FileLock, Timeout

from fewsight.errors import FewsightError
from fewsight.files import check_output_folder, digest, write_bytes
from fewsight.items.item import Item
from fewsight.jobs.job import Job
from fewsight.model.answers import Answer
from fewsight.progress import log

MARKER = "unfinished.txt"
SECONDS_PER_CHUNK = 2.0
ROWS_PER_CHUNK = 512

Answered = Iterator[tuple[Item, Answer]]


def answered(job: Job, items: Iterable[Item]) -> Answered:
    """Each item with its answer."""
    # Not `itertools.tee`, which frees items only in blocks.
    waiting: deque[Item] = deque()

    def remembered() -> Iterator[Item]:
        for item in items:
            waiting.append(item)
            yield item

    for answer in chain.from_iterable(job(remembered())):
        yield waiting.popleft(), answer


@contextmanager
def workspace(output: Path) -> Iterator[Path]:
    """A folder for one run's unfinished work, removed when the run succeeds."""
    folder = output.with_name(output.name + ".partial")
    check_output_folder(folder, MARKER)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARKER).write_text(f"Work towards {output.name}. Run the command again to finish.\n")
    try:
        with FileLock(folder / "lock", timeout=0):
            for draft in folder.glob(".*.tmp"):
                draft.unlink()
            yield folder
    except Timeout:
        raise FewsightError(f"Another run is writing {output}. Wait for it to end.") from None
    except BaseException:
        if not any(folder.glob("*.chunk")):
            shutil.rmtree(folder)
        raise
    shutil.rmtree(folder)


def resume(job: Job, items: Iterable[Item], folder: Path) -> Answered:
    """Like `answered`, replaying the chunks in `folder` for as long as they fit the items."""
    remaining: Iterator[Item] = iter(items)
    fingerprint, done = job.fingerprint, 0
    while chunk := _read(_chunk_file(folder, done)):
        expected, answers = chunk
        batch = list(islice(remaining, len(answers)))
        if expected != digest(fingerprint, [stamp(item) for item in batch]):
            remaining = chain(batch, remaining)
            break
        yield from zip(batch, answers, strict=True)
        done += len(batch)
    if done:
        log.info("Carrying on after %d rows from an earlier run.", done)
    for stale in folder.glob("*.chunk"):
        if stale >= _chunk_file(folder, done):
            stale.unlink()

    stamps: deque[str] = deque()

    def stamped() -> Iterator[Item]:
        # Stamped before it is read, so that a change during the run cannot go unnoticed.
        for item in remaining:
            stamps.append(stamp(item))
            yield item

    fresh: list[Answer] = []
    last = time.monotonic()
    for item, answer in answered(job, stamped()):
        yield item, answer
        fresh.append(answer)
        if len(fresh) >= ROWS_PER_CHUNK or time.monotonic() - last > SECONDS_PER_CHUNK:
            body = json.dumps([digest(fingerprint, [stamps.popleft() for _ in fresh]), fresh])
            write_bytes(_chunk_file(folder, done), f"{digest(body)}{body}".encode())
            done, fresh, last = done + len(fresh), [], time.monotonic()


def _chunk_file(folder: Path, first_row: int) -> Path:
    return folder / f"{first_row:012}.chunk"


def _read(file: Path) -> tuple[str, list[Answer]] | None:
    try:
        content = file.read_text()
    except (OSError, UnicodeDecodeError):
        return None
    checksum, body = content[:32], content[32:]
    return tuple(json.loads(body)) if digest(body) == checksum else None


def stamp(item: Item) -> str:
    """Changes when anything that the item's answer rests on does."""
    state: object = None
    if isinstance(item.image, Path) and os.path.exists(item.image):
        stat = item.image.stat()
        state = (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    return digest(item.image, state, item.text, item.error)
