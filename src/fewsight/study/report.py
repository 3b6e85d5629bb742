"""A study's results as tables and plots."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from fewsight.reports import plots
from fewsight.reports.page import write_page
from fewsight.study.plan import Experiment, Plan
from fewsight.study.runs import Result

DETAILS = {
    "precision": "precision",
    "f1": "F1",
    "ece": "ECE × 100",
    "confidently_correct": "confidently right",
}


def write_study(path: Path, plan: Plan, results: list[Result], maps: list[Result]) -> None:
    def full_name(result: Result) -> str:
        backbone = [result["backbone"]] * (len(plan.backbones) > 1)
        return " · ".join(filter(None, [result["experiment"], result["variant"], *backbone]))

    by_experiment = _grouped(results, lambda r: r["experiment"])
    write_page(
        path,
        "study.html",
        title=plan.title,
        seeds=len(plan.seeds),
        overview=[
            {"title": name, "grid": _accuracy_grid(group, full_name)}
            for name, group in _grouped(results, lambda r: r["data"]).items()
        ],
        experiments=[
            {
                "title": experiment.title or experiment.name,
                "blocks": [
                    {"title": place} | _block(experiment, group)
                    for place, group in _grouped(by_experiment[experiment.name], _place).items()
                ],
            }
            for experiment in plan.experiment
        ],
        maps=[
            {
                "title": f"{each['title']}: {_place(each)}",
                "figures": list(map(_panel, each["panels"])),
            }
            for each in maps
        ],
    )


def _place(result: Result) -> str:
    return f"{result['data']} · {result['backbone']}"


def _variant(result: Result) -> str:
    return str(result["variant"] or result["method"])


def _grouped(results: Iterable[Result], key: Callable[[Result], Any]) -> dict[Any, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[key(result)].append(result)
    return groups


def _values(results: list[Result], metric: str = "accuracy") -> Any:
    return np.array([result["metrics"][metric] for result in results])


def _mean_and_spread(values: Any) -> str:
    spread = f" ± {100 * values.std(ddof=1):.1f}" if len(values) > 1 else ""
    return f"{100 * values.mean():.1f}{spread}"


def _accuracy_grid(results: list[Result], row: Callable[[Result], str]) -> dict[str, Any]:
    rows: dict[str, dict[str, str]] = {row(result): {} for result in results}
    best = {}
    for shots, column in sorted(_grouped(results, lambda r: r["shots"]).items()):
        cells = {name: _values(group) for name, group in _grouped(column, row).items()}
        best[f"{shots}-shot"] = max(cells, key=lambda name: cells[name].mean())
        for name, values in cells.items():
            rows[name][f"{shots}-shot"] = _mean_and_spread(values)
    return {"columns": list(best), "rows": rows, "best": best}


def _block(experiment: Experiment, results: list[Result]) -> dict[str, Any]:
    series = {}
    for name, group in _grouped(results, _variant).items():
        points = {
            k: _values(runs) for k, runs in sorted(_grouped(group, lambda r: r["shots"]).items())
        }
        series[name] = (list(points), *([f(v) for v in points.values()] for f in (np.mean, np.std)))
    details = {
        name: {title: _mean_and_spread(_values(group, key)) for key, title in DETAILS.items()}
        for name, group in _grouped(results, lambda r: f"{_variant(r)}, {r['shots']}-shot").items()
    }
    first = (max(experiment.shots), results[0]["seed"])
    shown = {_variant(r): r for r in results if (r["shots"], r["seed"]) == first}
    return {
        "grid": _accuracy_grid(results, _variant),
        "plot": len(experiment.shots) > 1
        and plots.lines(series, "examples per class", "accuracy", True),
        "details": "calibration" in experiment.show
        and {"columns": DETAILS.values(), "rows": details, "best": {}},
        "figures": _figures(experiment, shown),
    }


def _figures(experiment: Experiment, runs: dict[str, Result]) -> list[tuple[str, str]]:
    figures = []
    if "curves" in experiment.show:
        histories = {name: run["history"] for name, run in runs.items() if run["history"]}
        figures += [(curve, "") for curve in plots.training_curves(histories)]
    for name, run in runs.items():
        if "calibration" in experiment.show:
            diagram = plots.reliability(*np.array(run["reliability"]))
            figures.append((diagram, f"{name}: ECE {run['metrics']['ece']:.3f}"))
        if "confusion" in experiment.show:
            figures.append((plots.confusion(np.array(run["confusion"]), run["classes"]), name))
    return figures


def _panel(panel: Result) -> tuple[str, str]:
    picture = plots.scatter(np.array(panel["points"]), np.array(panel["labels"]), panel["classes"])
    return picture, f"{panel['title']}: silhouette {panel['silhouette']:.3f}"
