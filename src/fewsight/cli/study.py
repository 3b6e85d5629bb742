"""`fewsight study`."""

from pathlib import Path
from typing import Annotated

import typer

from fewsight.cli.options import Computing, option, output, pairs

PANEL = "In place of the file's"


def study(
    file: Annotated[
        str, typer.Argument(help="A TOML file, or a published study: coca, image-text.")
    ],
    folder: Annotated[Path, output("The folder to write. A second run carries on in it.")],
    computing: Computing,
    data: Annotated[
        list[Path] | None, option(PANEL, "Folders that hold `train` and `test`.")
    ] = None,
    backbone: Annotated[list[str] | None, option(PANEL, "Backbones.")] = None,
    seed: Annotated[list[int] | None, option(PANEL, "Seeds.")] = None,
    settings: Annotated[
        list[str] | None,
        option(PANEL, "For each method that has it.", "--set", metavar="KEY=VALUE"),
    ] = None,
    only: Annotated[
        list[str] | None, option("Narrowing", "Only these experiments and maps.")
    ] = None,
    shots: Annotated[list[int] | None, option("Narrowing", "Only these shot counts.")] = None,
    first_classes: Annotated[int | None, option("Narrowing", "Only so many classes.")] = None,
) -> None:
    """Run a grid of experiments, and write results.csv and a report."""
    from fewsight.study.plan import read_plan
    from fewsight.study.runner import run_study

    plan = read_plan(
        file,
        data=data or (),
        only=only or (),
        shots=shots or (),
        classes=first_classes,
        backbones=backbone,
        seeds=seed,
        set=pairs(settings or [], "--set"),
    )
    results = run_study(plan, folder, **computing.params)
    print(f"{len(results)} runs. See {folder / 'report.html'} and {folder / 'results.csv'}.")
