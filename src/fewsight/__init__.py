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
    from fewsight.analysis.inspection import inspect as inspect
    from fewsight.classifier import Classifier as Classifier
    from fewsight.errors import FewsightError as FewsightError
    from fewsight.items.item import Item as Item
    from fewsight.items.layout import Layout as Layout
    from fewsight.items.source import Source as Source
    from fewsight.items.source import read_items as read_items
    from fewsight.jobs.sorting import Sorting as Sorting
    from fewsight.methods.auto import Auto as Auto
    from fewsight.methods.linear import Linear as Linear
    from fewsight.methods.lora import Lora as Lora
    from fewsight.methods.prototype import Prototype as Prototype
    from fewsight.methods.zero_shot import ZeroShot as ZeroShot
    from fewsight.reports.evaluation import write_evaluation as write_evaluation
    from fewsight.reports.inspection import write_inspection as write_inspection
    from fewsight.study.plan import read_plan as read_plan
    from fewsight.study.runner import run_study as run_study

# Imported on first use, which keeps `fewsight --help` instant.
_HOMES = {
    "Classifier": "classifier",
    "FewsightError": "errors",
    "Item": "items.item",
    "Layout": "items.layout",
    "Source": "items.source",
    "read_items": "items.source",
    "Sorting": "jobs.sorting",
    "Auto": "methods.auto",
    "Linear": "methods.linear",
    "Lora": "methods.lora",
    "Prototype": "methods.prototype",
    "ZeroShot": "methods.zero_shot",
    "inspect": "analysis.inspection",
    "write_evaluation": "reports.evaluation",
    "write_inspection": "reports.inspection",
    "read_plan": "study.plan",
    "run_study": "study.runner",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fewsight' has no attribute {name!r}")
    return getattr(import_module(f"fewsight.{_HOMES[name]}"), name)
