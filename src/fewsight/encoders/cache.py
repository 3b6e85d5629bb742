"""Embeddings on disk, keyed by content and encoder. A broken cache only ever costs time."""

import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from safetensors.numpy import load, save

from fewsight.embeddings import Array
from fewsight.errors import FewsightError
from fewsight.files import cache_dir
from fewsight.progress import log

DEFAULT_MEGABYTES = 2000
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, checksum INTEGER, views BLOB);
CREATE TABLE IF NOT EXISTS uses (key TEXT PRIMARY KEY, at REAL) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_age ON uses (at);
"""


class EmbeddingCache:
    """A SQLite file that drops the entries used longest ago when it outgrows its limit."""

    def __init__(self, enabled: bool = True) -> None:
        setting = os.environ.get("FEWSIGHT_CACHE_MB") or DEFAULT_MEGABYTES
        try:
            self._limit = float(setting) * 1e6
        except ValueError:
            raise FewsightError(f"FEWSIGHT_CACHE_MB must be a number, got {setting!r}.") from None
        self._path = cache_dir() / "embeddings.sqlite"
        self._lock = threading.Lock()
        self._hits: list[str] = []
        self._db: sqlite3.Connection | None = None
        if enabled and self._limit > 0:
            with self._guard():
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._db = sqlite3.connect(self._path, timeout=10, check_same_thread=False)
                self._db.executescript(_SCHEMA)

    def get(self, key: str) -> dict[str, Array] | None:
        with self._guard():
            query = "SELECT checksum, views FROM entries WHERE key = ?"
            row = self._db and self._db.execute(query, (key,)).fetchone()
            if row and isinstance(row[1], bytes) and row[0] == _checksum(key, row[1]):
                self._hits.append(key)
                return dict(load(row[1]))
        return None

    def put(self, entries: Mapping[str, dict[str, Array]]) -> None:
        """Store new entries, and note which old ones were used."""
        with self._guard():
            used, self._hits = [*self._hits, *entries], []
            if not self._db:
                return
            blobs = {key: save(views) for key, views in entries.items()}
            with self._db as db:
                rows = [(key, _checksum(key, blob), blob) for key, blob in blobs.items()]
                db.executemany("REPLACE INTO entries VALUES (?, ?, ?)", rows)
                db.executemany("REPLACE INTO uses VALUES (?, ?)", [(k, time.time()) for k in used])
                oldest = "key IN (SELECT key FROM uses ORDER BY at LIMIT 16)"
                while _bytes_used(db) > self._limit:
                    db.execute(f"DELETE FROM entries WHERE {oldest}")
                    if not db.execute(f"DELETE FROM uses WHERE {oldest}").rowcount:
                        break

    def close(self) -> None:
        with self._guard():
            db, self._db = self._db, None
            if db:
                db.close()

    @contextmanager
    def _guard(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (sqlite3.Error, OSError) as error:
                log.info("Going on without the embedding cache %s: %s", self._path, error)
                if self._db:
                    self._db.close()
                self._db = None
                # Operational errors pass (locked, full, read-only). A corrupt file does not.
                if type(error) is sqlite3.DatabaseError:
                    for suffix in ("", "-wal", "-shm"):
                        with suppress(OSError):
                            os.remove(f"{self._path}{suffix}")


def _checksum(key: str, blob: bytes) -> int:
    return zlib.crc32(blob, zlib.crc32(key.encode()))


def _bytes_used(db: sqlite3.Connection) -> int:
    query = (
        "SELECT (page_count - freelist_count) * page_size "
        "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    )
    return int(db.execute(query).fetchone()[0])
