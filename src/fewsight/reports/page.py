"""Filling a template, with pictures and plots inside the page."""

from base64 import b64encode
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fewsight.errors import FewsightError
from fewsight.files import check_report, write_bytes
from fewsight.items.images import thumbnail
from fewsight.items.item import Item


def write_page(path: str | Path, template: str, **context: Any) -> None:
    check_report(path)
    pages = Environment(
        loader=PackageLoader("fewsight.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"picture": _picture, "percent": _percent}
    write_bytes(Path(path), pages.get_template(template).render(context).encode(errors="replace"))


def _picture(item: Item) -> str | None:
    if item.image is None:
        return None
    try:
        return "data:image/jpeg;base64," + b64encode(thumbnail(item.image)).decode()
    except FewsightError:
        return None


def _percent(share: float, digits: int = 1) -> str:
    return f"{share:.{digits}%}"
