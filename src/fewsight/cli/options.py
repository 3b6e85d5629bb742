"""The options that several commands share, and the objects that they stand for."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fewsight.errors import FewsightError

if TYPE_CHECKING:
    from fewsight.classifier import Classifier
    from fewsight.items.layout import Layout
    from fewsight.items.source import Source
    from fewsight.model.answers import Options

Data = Annotated[list[Path], typer.Argument(help="Image files, folders or tables.")]
Report = Annotated[Path | None, typer.Option(help="Also write a report.", metavar="FILE.html")]
ModelFolder = Annotated[Path, typer.Argument(help="A folder that `fit` wrote.")]


def option(panel: str, text: str, *flags: str, metavar: str | None = None) -> Any:
    return typer.Option(
        *flags, help=text, rich_help_panel=panel, metavar=metavar, show_default=False
    )


def output(text: str) -> Any:
    return typer.Option("-o", "--output", help=text)


Classes = Annotated[
    str | None, option("Fitting", "Class names: cat,dog or a file.", metavar="NAMES")
]
Probabilities = Annotated[
    bool, option("Decisions", "Add p:<class> for each class.", "--probabilities")
]
Ray = Annotated[
    str | None, option("Running", "Run on Ray. -o is then a folder.", metavar="[ADDRESS]")
]
BackboneFolder = Annotated[
    str | None, option("Running", "Where the model's backbone is.", metavar="DIR")
]


def pairs(entries: list[str], flag: str) -> dict[str, str]:
    """`KEY=VALUE` entries as a dict."""
    if bad := [entry for entry in entries if "=" not in entry]:
        raise FewsightError(f"{flag} takes KEY=VALUE, got {bad[0]!r}.")
    return {key.strip(): value for key, _, value in (entry.partition("=") for entry in entries)}


@dataclass
class Reading:
    image_column: Annotated[str | None, option("Tables", "The column of image paths.")] = None
    text_column: Annotated[
        list[str] | None, option("Tables", "The column of texts. Repeat it to join several.")
    ] = None
    label_column: Annotated[str | None, option("Tables", "The column of labels.")] = None
    image_root: Annotated[
        str | None, option("Tables", "Where image paths start. {label} is the row's label.")
    ] = None
    columns: Annotated[
        str | None, option("Tables", "Names for a table with no header: image,text,label.")
    ] = None
    only_labels: Annotated[
        str | None, option("Tables", "Keep only the items with these labels.", metavar="NAMES")
    ] = None
    download: Annotated[bool, option("Tables", "Fetch images given as URLs.", "--download")] = False

    @property
    def layout(self) -> "Layout":
        from fewsight.items.class_lists import read_classes
        from fewsight.items.layout import Layout

        lists: dict[str, Any] = {
            "text_column": self.text_column or (),
            "columns": self.columns.split(",") if self.columns else (),
            "only_labels": list(read_classes(self.only_labels)),
        }
        return Layout(**asdict(self) | lists)

    def source(self, data: Path | list[Path], labelled: bool = False, **more: Any) -> "Source":
        from fewsight.items.source import Source

        return Source(data, self.layout, labelled, **more)


@dataclass
class Computing:
    device: Annotated[str, option("Running", "auto (default), cpu, cuda, cuda:1 or mps.")] = "auto"
    precision: Annotated[str, option("Running", "auto (default), int8, bfloat16 or float32.")] = (
        "auto"
    )
    no_cache: Annotated[bool, option("Running", "Skip the embedding cache.", "--no-cache")] = False

    @property
    def params(self) -> dict[str, Any]:
        return {"device": self.device, "precision": self.precision, "cache": not self.no_cache}


@dataclass
class Running(Computing):
    backbone: Annotated[
        str | None,
        option(
            "Running", "siglip2-b16 (default), clip-b16, clip-rn50, coca-l14, hf-hub:… or a folder."
        ),
    ] = None

    @property
    def params(self) -> dict[str, Any]:
        return super().params | ({"backbone": self.backbone} if self.backbone else {})

    def load(self, model: Path) -> "Classifier":
        from fewsight.classifier import Classifier

        return Classifier.load(model, **self.params)


@dataclass
class Fitting:
    classes: Classes = None
    method: Annotated[
        str | None, option("Fitting", "auto (default), zero-shot, prototype, linear or lora.")
    ] = None
    settings: Annotated[
        list[str] | None,
        option("Fitting", "A setting of the method.", "--set", metavar="KEY=VALUE"),
    ] = None
    shots: Annotated[int | None, option("Fitting", "Draw exactly this many examples a class.")] = (
        None
    )
    seed: Annotated[int, option("Fitting", "The seed of the draw and of any training.")] = 0
    skip_bad: Annotated[
        bool, option("Fitting", "Leave out examples that cannot be read.", "--skip-bad")
    ] = False
    unlabelled: Annotated[
        Path | None, option("Fitting", "Unlabelled items for auto to learn from.", metavar="DATA")
    ] = None
    validation: Annotated[
        Path | None, option("Fitting", "Labelled items to score after each epoch.", metavar="DATA")
    ] = None

    def fit(self, examples: list[Path] | None, reading: Reading, running: Running) -> "Classifier":
        return self.classifier(running).fit(
            reading.source(examples, labelled=True) if examples else None,
            validation=reading.source(self.validation, labelled=True) if self.validation else None,
            unlabelled=reading.source(self.unlabelled) if self.unlabelled else None,
        )

    def classifier(self, running: Running) -> "Classifier":
        from fewsight.classifier import Classifier
        from fewsight.methods import make_method

        method = make_method(self.method or "auto", pairs(self.settings or [], "--set"))
        draw: dict[str, Any] = {"shots": self.shots, "seed": self.seed, "skip_bad": self.skip_bad}
        return Classifier(self.classes, method=method, **draw | running.params)


@dataclass
class Choosing:
    model: Annotated[Path | None, option("Classifier", "A folder that `fit` wrote.")] = None
    examples: Annotated[
        list[Path] | None, option("Classifier", "Labelled examples to fit on the spot.")
    ] = None

    def inputs(self, fitting: Fitting) -> list[Any]:
        return [*(self.examples or []), fitting.classes, fitting.unlabelled, fitting.validation]

    def classifier(self, fitting: Fitting, reading: Reading, running: Running) -> "Classifier":
        if self.model:
            if self.examples or fitting != Fitting():
                raise FewsightError(
                    "--model is already fitted. Drop --examples and the fitting options."
                )
            return running.load(self.model)
        if not (self.examples or fitting.classes):
            raise FewsightError("Give a classifier: --model, or --examples and/or --classes.")
        return fitting.fit(self.examples, reading, running)


@dataclass
class Deciding:
    coverage: Annotated[
        float | None, option("Decisions", "List candidates that hold the true class this often.")
    ] = None
    priors: Annotated[
        str | None, option("Decisions", "How common classes are: good=0.99,crack=0.002.")
    ] = None
    background: Annotated[
        str | None, option("Decisions", "The ordinary class. Adds a `review` column.")
    ] = None
    recall: Annotated[
        float | None, option("Decisions", "The share of the other items that `review` must catch.")
    ] = None

    def options(self, probabilities: bool = False) -> "Options":
        from fewsight.model.answers import Options

        given = pairs(self.priors.split(","), "--priors") if self.priors else {}
        try:
            priors = {name: float(share) for name, share in given.items()}
        except ValueError:
            raise FewsightError(f"--priors takes CLASS=NUMBER, got {self.priors!r}.") from None
        return Options(probabilities, self.coverage, priors, self.background, self.recall)


@dataclass
class Listening:
    port: Annotated[int, typer.Option(help="0 takes any free port.")] = 8000
    host: Annotated[str, typer.Option(help="Anything but loopback needs a token.")] = "127.0.0.1"
    token: Annotated[
        str | None, typer.Option(help="A secret that callers must send.", envvar="FEWSIGHT_TOKEN")
    ] = None
