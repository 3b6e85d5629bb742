"""`fewsight evaluate`."""

import json
from typing import Annotated, Any

import typer

from fewsight.cli.options import (
    Choosing,
    Data,
    Deciding,
    Fitting,
    Reading,
    Report,
    Running,
    option,
)
from fewsight.errors import FewsightError
from fewsight.files import check_report


def evaluate(
    data: Data,
    choosing: Choosing,
    fitting: Fitting,
    deciding: Deciding,
    reading: Reading,
    running: Running,
    as_json: Annotated[bool, typer.Option("--json", help="Print the metrics as JSON.")] = False,
    report: Report = None,
    folds: Annotated[
        int | None, option("Classifier", "Cross-validate on DATA, in this many folds.")
    ] = None,
    group_column: Annotated[
        str | None, option("Classifier", "Keep rows that share this column in one fold.")
    ] = None,
) -> None:
    """Measure a classifier on labelled data."""
    check_report(report, [*data, *choosing.inputs(fitting)])
    options = vars(deciding.options())
    source = reading.source(data, labelled=True)
    if folds is not None:
        if choosing != Choosing() or fitting.unlabelled or fitting.validation:
            raise FewsightError("--folds fits on DATA alone. Drop --model and any other data.")
        evaluation = fitting.classifier(running).cross_validate(
            source, folds=folds, group_column=group_column, **options
        )
    elif group_column:
        raise FewsightError("--group-column needs --folds.")
    else:
        classifier = choosing.classifier(fitting, reading, running)
        evaluation = classifier.evaluate(source, **options)
    metrics = evaluation.metrics
    print(json.dumps(metrics, indent=2, ensure_ascii=False) if as_json else _as_text(metrics))
    if report:
        from fewsight.reports.evaluation import write_evaluation

        write_evaluation(report, evaluation)
    if metrics["errors"]:
        raise typer.Exit(3)


def _as_text(metrics: dict[str, Any]) -> str:
    def interval(bounds: list[float]) -> str:
        return f"95% interval {bounds[0]:.1%} to {bounds[1]:.1%}"

    shares = ("balanced_accuracy", "precision", "recall", "f1", "confidently_correct", "unfamiliar")
    lines = {
        "items": str(metrics["n"]),
        "accuracy": f"{metrics['accuracy']:.1%} ({interval(metrics['accuracy_interval'])})",
        **{name: f"{metrics[name]:.1%}" for name in shares},
        "calibration_error": f"{metrics['ece']:.3f}",
    }
    if "coverage" in metrics:
        lines["coverage"] = (
            f"{metrics['coverage']:.1%}, {metrics['mean_candidates']:.2f} candidates"
        )
    for name in ("misses", "false_alarms"):
        if found := metrics.get(name):
            lines[name] = f"{found['count']} of {found['of']} ({interval(found['interval'])})"
    text = [f"{name.replace('_', ' '):<21}{value}" for name, value in lines.items()]
    width = max(5, *map(len, metrics["per_class"]))
    text += ["", f"{'class':<{width}}   items  precision  recall      f1"]
    text += [
        f"{name:<{width}}{c['n']:>8}{c['precision']:>11.1%}{c['recall']:>8.1%}{c['f1']:>8.1%}"
        for name, c in metrics["per_class"].items()
    ]
    return "\n".join(text)
