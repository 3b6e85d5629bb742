"""The study file, checked whole before any work starts."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from fewsight.encoders.backbones import DEFAULT, NAMED
from fewsight.errors import FewsightError, listing
from fewsight.items.layout import Layout
from fewsight.items.text_files import open_text
from fewsight.methods import METHODS, Method, make_method
from fewsight.tuning.augment import Level
from fewsight.tuning.settings import Count

PUBLISHED = Path(__file__).with_name("published")


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Data(Strict):
    train: Path
    test: Path
    #: Fields of `Layout`, and those that differ for the test split.
    layout: Layout = Layout()
    test_image_root: str | None = None


class Protocol(Strict):
    #: Keep the first so many classes, in the order of the training data.
    classes: Annotated[int, Field(ge=2)] | None = None
    #: Keep the first so many items of each class.
    train_pool: Count | None = None
    test_pool: Count | None = None
    #: The share of each class in the training pool that is set aside.
    validation: Annotated[float, Field(ge=0, lt=1)] = 0
    validation_seed: int = 42


class Fitted(Strict):
    method: str = "auto"
    settings: dict[str, Any] = {}

    def build(self, overrides: Mapping[str, Any], **varied: Any) -> Method:
        fields = METHODS[self.method].model_fields if self.method in METHODS else {}
        extra = {key: value for key, value in overrides.items() if key in fields}
        return make_method(self.method, self.settings | extra | varied)


class Experiment(Fitted):
    name: str
    title: str = ""
    shots: Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=1)]
    #: Settings to try in every combination.
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    #: Report only the combination that does best on the validation data.
    choose: bool = False
    show: list[Literal["curves", "calibration", "confusion"]] = []

    def variants(self, overrides: Mapping[str, Any]) -> Iterator[tuple[str, Method]]:
        for values in product(*self.grid.values()):
            varied = dict(zip(self.grid, values, strict=True))
            yield ", ".join(f"{k}={v}" for k, v in varied.items()), self.build(overrides, **varied)


class Panel(Fitted):
    title: str
    augment: Level = "none"
    #: With none, the encoder is the frozen one.
    shots: Annotated[int, Field(ge=0)] = 0


class Map(Strict):
    name: str
    title: str = ""
    classes: Annotated[int, Field(ge=2)] = 15
    panel: list[Panel]


class Plan(Strict):
    title: str = "Study"
    backbones: Annotated[list[str], Field(min_length=1)] = [DEFAULT]
    seeds: Annotated[list[int], Field(min_length=1)] = [0]
    data: Annotated[dict[str, Data], Field(min_length=1)]
    protocol: Protocol = Protocol()
    experiment: list[Experiment] = []
    map: list[Map] = []
    #: Settings for every method that has them.
    set: dict[str, Any] = {}

    @model_validator(mode="after")
    def _check(self) -> Self:
        known = {key for method in METHODS.values() for key in method.model_fields}
        if unknown := self.set.keys() - known:
            raise ValueError(f"no method has the setting {listing(unknown)}")
        for name in self.backbones:
            if not (name in NAMED or name.startswith("hf-hub:") or Path(name).is_dir()):
                raise ValueError(f"unknown backbone {name!r}; the names are {listing(NAMED)}")
        names = [part.name for part in self.parts]
        if not names or len({*names}) < len(names):
            raise ValueError("give at least one [[experiment]] or [[map]], each with its own name")
        for experiment in self.experiment:
            for _, method in experiment.variants(self.set):
                if 0 in experiment.shots and method.needs_examples:
                    raise ValueError(f"{experiment.name}: {method.name} cannot run with 0 shots")
        for panel in (panel for each in self.map for panel in each.panel):
            panel.build(self.set)
        return self

    @property
    def parts(self) -> list[Experiment | Map]:
        return [*self.experiment, *self.map]


def read_plan(
    study: str | Path,
    *,
    data: Sequence[Path] = (),
    only: Sequence[str] = (),
    shots: Sequence[int] = (),
    classes: int | None = None,
    **replaced: Any,
) -> Plan:
    """Read a study file, or a published study by name. `replaced` holds top-level keys."""
    file, base = Path(study), Path(study).parent
    if not file.is_file():
        file, base = PUBLISHED / f"{Path(study).stem}.toml", Path()
    if not file.is_file():
        names = listing(path.stem for path in sorted(PUBLISHED.glob("*.toml")))
        raise FewsightError(f"{study} is neither a file nor a published study: {names}.")
    try:
        with open_text(file)() as stream:
            fields = tomllib.loads(stream.read()) | {k: v for k, v in replaced.items() if v}
        if data:
            fields["data"], base = {path.resolve().name: _splits_in(path) for path in data}, Path()
        if classes:
            fields["protocol"] = {**fields.get("protocol", {}), "classes": classes}
        plan = Plan.model_validate(fields)
    except tomllib.TOMLDecodeError as error:
        raise FewsightError(f"{file}: {error}.") from error
    except ValidationError as error:
        faults = (
            f"{'.'.join(map(str, f['loc']))}: {f['msg']}".lstrip(": ") for f in error.errors()
        )
        raise FewsightError(f"{file}: {'; '.join(faults).replace('Value error, ', '')}") from None
    plan.data = {name: _anchored(entry, base) for name, entry in plan.data.items()}
    return _narrowed(plan, only, shots)


def _splits_in(folder: Path) -> dict[str, Path]:
    found = {s: [*folder.glob(f"{s}.*"), *folder.glob(s)] for s in ("train", "test")}
    if not all(found.values()):
        raise FewsightError(f"{folder} needs `train` and `test`, each a table or a folder.")
    return {split: paths[0] for split, paths in found.items()}


def _anchored(data: Data, base: Path) -> Data:
    def anchor(root: str | Path | None) -> str | None:
        return None if root is None else str(base / root)

    layout = replace(data.layout, image_root=anchor(data.layout.image_root))
    test_root = anchor(data.test_image_root)
    return Data(
        train=base / data.train, test=base / data.test, layout=layout, test_image_root=test_root
    )


def _narrowed(plan: Plan, only: Sequence[str], shots: Sequence[int]) -> Plan:
    names = [part.name for part in plan.parts]
    if unknown := [name for name in only if name not in names]:
        raise FewsightError(f"The study has no {listing(unknown)}, only {listing(names, 40)}.")
    for experiment in plan.experiment:
        experiment.shots = [k for k in experiment.shots if not shots or not k or k in shots]
    plan.experiment = [e for e in plan.experiment if e.shots and e.name in (only or names)]
    plan.map = [each for each in plan.map if each.name in (only or names)]
    return plan
