"""`fewsight predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fewsight.cli.options import (
    Choosing,
    Data,
    Deciding,
    Fitting,
    Probabilities,
    Ray,
    Reading,
    Report,
    Running,
    option,
    output,
)
from fewsight.errors import FewsightError
from fewsight.files import check_report

if TYPE_CHECKING:
    from fewsight.jobs.job import Tally


def predict(
    data: Data,
    choosing: Choosing,
    fitting: Fitting,
    deciding: Deciding,
    reading: Reading,
    running: Running,
    out: Annotated[Path | None, output(".csv, .jsonl, .parquet or .xlsx. Default: stdout.")] = None,
    report: Report = None,
    ray: Ray = None,
    probabilities: Probabilities = False,
    only_unlabelled: Annotated[
        bool, option("Tables", "Predict only the rows with a blank label.", "--only-unlabelled")
    ] = False,
    sort_into: Annotated[
        Path | None, option("Sorting", "Link the pictures into a folder per class.", metavar="DIR")
    ] = None,
    copy: Annotated[bool, option("Sorting", "Copy the pictures instead.", "--copy")] = False,
    min_confidence: Annotated[
        float | None, option("Sorting", "Send doubtful and unfamiliar pictures to _unsure.")
    ] = None,
) -> None:
    """Write a prediction for each item."""
    from fewsight.jobs.run import check_destination
    from fewsight.jobs.sorting import Sorting

    if not sort_into and (copy or min_confidence is not None):
        raise FewsightError("--copy and --min-confidence need --sort-into.")
    sorting = Sorting(sort_into, min_confidence, copy) if sort_into else None
    options = vars(deciding.options(probabilities))
    source = reading.source(data, only_unlabelled=only_unlabelled)
    inputs = [*source.files, *choosing.inputs(fitting)]
    check_report(report, inputs)
    check_destination(out, inputs, ray, watched=bool(report or sorting))
    classifier = choosing.classifier(fitting, reading, running)
    finish(
        classifier.predict_to(source, out, report=report, sorting=sorting, ray=ray, **options), out
    )


def finish(tally: "Tally", out: Path | None) -> None:
    if out:
        typer.echo(f"Wrote {tally.rows:,} rows to {out}.", err=True)
    if tally.errors:
        typer.echo(f"{tally.errors:,} of {tally.rows:,} rows carry an `error`.", err=True)
        raise typer.Exit(3)
