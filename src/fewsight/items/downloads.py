"""Fetching images that a table gives as URLs."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from fewsight.errors import FewsightError
from fewsight.files import cache_dir, digest, write_bytes
from fewsight.items.item import Item, Url
from fewsight.threads import map_ahead

if TYPE_CHECKING:
    import urllib3

CONNECTIONS = 8
MAX_BYTES = 50_000_000
MAX_SECONDS = 30.0
# An address may be given a new picture, so a copy is trusted for one day.
FRESH_SECONDS = 24 * 3600


def resolve_urls(items: Iterable[Item], download: bool) -> Iterator[Item]:
    """Replace each URL by its picture, or refuse the first one unless `download` is set."""
    if download:
        yield from map_ahead(_fetched, items, 4 * CONNECTIONS, CONNECTIONS)
        return
    for item in items:
        if isinstance(item.image, Url):
            raise FewsightError(
                f"{item.origin or 'An item'} gives its image as a URL. Add --download "
                "(download=True in read_items) to fetch such images."
            )
        yield item


def _fetched(item: Item) -> Item:
    if not isinstance(item.image, Url):
        return item
    if not item.image.lower().startswith(("http://", "https://")):
        return replace(item, image=str(item.image))  # A plain string, which fsspec opens.
    import urllib3

    name = digest(item.image)
    copy = cache_dir() / "downloads" / name[:2] / name
    if copy.exists() and time.time() - copy.stat().st_mtime < FRESH_SECONDS:
        return replace(item, image=copy)
    try:
        content = _get(str(item.image))
    except (urllib3.exceptions.HTTPError, FewsightError) as error:
        cause = getattr(error, "reason", error)
        return replace(item, image=None, error=f"cannot download the image: {cause}")
    try:
        write_bytes(copy, content)
    except OSError:
        return replace(item, image=content)
    return replace(item, image=copy)


def _get(url: str) -> bytes:
    with _pool().request("GET", url, preload_content=False) as response:
        if response.status != 200:
            raise FewsightError(f"HTTP {response.status}")
        deadline = time.monotonic() + MAX_SECONDS
        content = bytearray()
        while piece := response.read1(1 << 16):
            content += piece
            if len(content) > MAX_BYTES:
                raise FewsightError(f"over {MAX_BYTES:,} bytes")
            if time.monotonic() > deadline:
                raise FewsightError(f"not complete after {MAX_SECONDS:g} s")
        return bytes(content)


@cache
def _pool() -> "urllib3.PoolManager":
    import urllib3

    retries = urllib3.Retry(
        connect=2,
        read=2,
        status=3,
        redirect=5,
        backoff_factor=0.5,
        status_forcelist=(429, 500, 502, 503, 504),
        retry_after_max=60,
        raise_on_status=False,
    )
    return urllib3.PoolManager(
        maxsize=CONNECTIONS, retries=retries, timeout=10.0, headers={"User-Agent": "fewsight"}
    )
