"""The methods. Each is a small settings object that can fit a head, and perhaps an encoder."""

from collections.abc import Mapping
from typing import Any

from fewsight.errors import FewsightError, listing
from fewsight.methods.auto import Auto
from fewsight.methods.base import Method
from fewsight.methods.linear import Linear
from fewsight.methods.lora import Lora
from fewsight.methods.prototype import Prototype
from fewsight.methods.zero_shot import ZeroShot

__all__ = ["METHODS", "Auto", "Linear", "Lora", "Method", "Prototype", "ZeroShot", "make_method"]

METHODS: dict[str, type[Method]] = {m.name: m for m in (Auto, ZeroShot, Prototype, Linear, Lora)}


def make_method(method: str | Method, settings: Mapping[str, Any] | None = None) -> Method:
    """A method from its name and settings, which may be strings as typed."""
    if isinstance(method, Method):
        return method
    if method not in METHODS:
        raise FewsightError(f"The method must be one of {listing(METHODS)}, got {method!r}.")
    return METHODS[method](**settings or {})
