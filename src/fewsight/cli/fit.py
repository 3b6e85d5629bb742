"""`fewsight fit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fewsight.cli.options import Fitting, Reading, Running, output

if TYPE_CHECKING:
    from fewsight.classifier import Classifier


def fit(
    fitting: Fitting,
    reading: Reading,
    running: Running,
    model: Annotated[Path, output("The model folder to write.")],
    examples: Annotated[
        list[Path] | None, typer.Argument(help="A folder with a sub-folder per class, or a table.")
    ] = None,
) -> None:
    """Fit a classifier and save it."""
    from fewsight.model.storage import check_model_folder

    check_model_folder(model)
    classifier = fitting.fit(examples, reading, running)
    classifier.save(model)
    fitted = classifier.model_
    print(f"Saved {model}: {len(fitted.classes)} classes, {sum(fitted.counts)} examples.")
    _print_expectations(classifier)


def _print_expectations(classifier: "Classifier") -> None:
    estimate = classifier.estimate_
    if estimate is None:
        print("No estimate of accuracy: that takes two examples of a class.")
        return
    print(
        f"Expect about {estimate.accuracy:.0%} right (95% interval {estimate.low:.0%} to "
        f"{estimate.high:.0%}), judging by {estimate.examples} held-out examples."
    )
    if estimate.confusions:
        print("Most confused:")
    for truth, predicted, count in estimate.confusions:
        print(f"  {truth} taken for {predicted}: {count}")
    if classifier.suspects_:
        print(f"May be mislabelled ({len(classifier.suspects_)}):")
    for suspect in classifier.suspects_[:10]:
        item, likeness = suspect.item, f"{suspect.looks_like} ({suspect.confidence:.0%})"
        print(f"  {item.name}: {item.label}, looks like {likeness}")
