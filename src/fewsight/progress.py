"""Messages and progress bars. Both go to stderr."""

import logging
from typing import Any

from tqdm import tqdm

log = logging.getLogger("fewsight")


def progress_bar(description: str, total: int | None, unit: str = "item") -> "tqdm[Any]":
    """A bar with the time left, shown on a terminal once the work has lasted a second."""
    return tqdm(desc=description, total=total, unit=unit, delay=1, leave=False, disable=None)
