"""Few-shot classification of images, or images with their text."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# These libraries report usage unless told not to before they are imported.
os.environ.update(
    OPENVINO_TELEMETRY_OPTOUT="1",
    ORT_DISABLE_TELEMETRY="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    RAY_USAGE_STATS_ENABLED="0",
)

if TYPE_CHECKING:
    from fewsight.classifier import Classifier as Classifier
    from fewsight.errors import FewsightError as FewsightError
    from fewsight.items.item import Item as Item
    from fewsight.items.layout import Layout as Layout
    from fewsight.items.source import Source as Source
    from fewsight.items.source import read_items as read_items
    from fewsight.methods.auto import Auto as Auto
    from fewsight.methods.linear import Linear as Linear
    from fewsight.methods.lora import Lora as Lora
    from fewsight.methods.prototype import Prototype as Prototype
    from fewsight.methods.zero_shot import ZeroShot as ZeroShot

# Imported on first use, which keeps `fewsight --help` instant.
_HOMES = {
    "Classifier": "classifier",
    "FewsightError": "errors",
    "Item": "items.item",
    "Layout": "items.layout",
    "Source": "items.source",
    "read_items": "items.source",
    "Auto": "methods.auto",
    "Linear": "methods.linear",
    "Lora": "methods.lora",
    "Prototype": "methods.prototype",
    "ZeroShot": "methods.zero_shot",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fewsight' has no attribute {name!r}")
    return getattr(import_module(f"fewsight.{_HOMES[name]}"), name)
