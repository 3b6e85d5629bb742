"""`fewsight accelerate`."""

from pathlib import Path
from typing import Annotated

import typer

from fewsight.cli.options import ModelFolder, Reading, Running, output
from fewsight.errors import FewsightError


def accelerate(
    model: ModelFolder,
    unlabelled: Annotated[list[Path], typer.Argument(help="Items like those of the real job.")],
    fast: Annotated[Path, output("The model folder to write.")],
    reading: Reading,
    running: Running,
) -> None:
    """Learn a cheaper way to a model's answers, for the items that are easy."""
    from fewsight.model.storage import check_model_folder

    check_model_folder(fast)
    if fast.exists() and model.exists() and fast.samefile(model):
        raise FewsightError(f"{fast} is also an input. Write to another folder.")
    classifier = running.load(model)
    verdict = classifier.accelerate(reading.source(unlabelled))
    classifier.save(fast)
    if verdict.by_class:
        same, total = verdict.agreement
        print(f"On {total} items that it did not learn from:")
        print(f"  {same / total:.1%} agreement, at {verdict.speed_up:.2f} times the speed")
        differing = {
            name: counts for name, counts in verdict.by_class.items() if counts[0] < counts[1]
        }
        for name, (same, total) in differing.items():
            print(f"  {name}: {same} of {total}")
        print(f"  full agreement in {len(verdict.by_class) - len(differing)} classes")
    print(
        f"No gain: {verdict.refusal}. {fast} is the original model."
        if verdict.refusal
        else f"Saved {fast}."
    )
