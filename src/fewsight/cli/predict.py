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
    check_report,
    option,
    output,
)
from fewsight.errors import FewsightError

if TYPE_CHECKING:
    from fewsight.jobs.run import Tally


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
    from fewsight.jobs.run import Watcher, check_output, run_job
    from fewsight.jobs.sorting import Sorter
    from fewsight.model.answers import Answerer, Options

    if not sort_into and (copy or min_confidence is not None):
        raise FewsightError("--copy and --min-confidence need --sort-into.")
    options = Options(probabilities, **deciding.options)
    source = reading.source(data, only_unlabelled=only_unlabelled)
    check_report(report, [*source.files, *choosing.inputs(fitting)])
    if ray:
        if not out or report or sort_into:
            raise FewsightError("--ray needs -o, and takes neither --report nor --sort-into.")
        classifier = choosing.classifier(fitting, reading, running)
        return finish(classifier.predict_to(source, out, ray=ray, **vars(options)), out)
    if out:
        check_output(out, [*source.files, *choosing.inputs(fitting)])
    model = choosing.classifier(fitting, reading, running).model_
    watchers: list[Watcher] = []
    if sort_into:
        watchers.append(Sorter(sort_into, model.classes, source.files, min_confidence, copy))
    if report:
        from fewsight.reports.predictions import Gallery

        watchers.append(gallery := Gallery(model))
    tally = run_job(Answerer(model, options), source, out, watchers)
    if report:
        gallery.write(report)
    return finish(tally, out)


def finish(tally: "Tally", out: Path | None) -> None:
    if out:
        typer.echo(f"Wrote {tally.rows:,} rows to {out}.", err=True)
    if tally.errors:
        typer.echo(f"{tally.errors:,} of {tally.rows:,} rows carry an `error`.", err=True)
        raise typer.Exit(3)
