"""The one exception that means "fix your input", and help in wording it."""

from collections.abc import Iterable


class FewsightError(ValueError):
    """Bad usage or input. The message names the cause and the cure."""


def listing(values: Iterable[object], most: int = 12) -> str:
    """Quote some values for a message, and count the rest."""
    quoted = [repr(str(value)) for value in values]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
