"""Going through a study's grid."""

import json
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from fewsight.encoders.backbones import find_backbone
from fewsight.encoders.encoder import Encoder, Hardware
from fewsight.files import check_output_folder, write_bytes
from fewsight.jobs.writers import csv_line
from fewsight.progress import log
from fewsight.study.plan import Experiment, Plan
from fewsight.study.report import write_study
from fewsight.study.runs import Result, Runs
from fewsight.study.splits import read_splits

PLAN = "study.json"
COORDINATES = ("experiment", "data", "backbone", "method", "variant", "shots", "seed")
METRICS = (
    "n",
    "accuracy",
    "balanced_accuracy",
    "precision",
    "recall",
    "f1",
    "ece",
    "confidently_correct",
)


def run_study(plan: Plan, folder: str | Path, **hardware: Any) -> list[Result]:
    """Run what is not yet in `folder`, then write results.csv and report.html there."""
    folder = Path(folder)
    check_output_folder(folder, PLAN)
    data = {name: read_splits(entry, plan.protocol) for name, entry in plan.data.items()}
    encoders = {name: Encoder(find_backbone(name), Hardware(**hardware)) for name in plan.backbones}
    places = {
        (name, Path(backbone).name): Runs(splits, encoder, folder / "runs")
        for (name, splits), (backbone, encoder) in product(data.items(), encoders.items())
    }
    for runs, experiment in product(places.values(), plan.experiment):
        # Too few items stop the study now, not hours into it.
        (runs.validation if experiment.choose else runs.splits.examples)(max(experiment.shots), 0)
    write_bytes(folder / PLAN, plan.model_dump_json(indent=2).encode())

    results: list[Result] = []
    maps: list[Result] = []
    for (name, backbone), runs in places.items():
        place = {"data": name, "backbone": backbone}
        for experiment in plan.experiment:
            for result in _run(experiment, plan, runs):
                results.append(place | result)
                where = " ".join(str(results[-1][key]) for key in COORDINATES[:5])
                log.info(
                    "%s, %d shots: %.1f%%",
                    where.strip(),
                    result["shots"],
                    100 * result["metrics"]["accuracy"],
                )
        for each in plan.map:
            panels = [
                {"title": p.title}
                | runs.mapped(p.build(plan.set), p.shots, plan.seeds[0], p.augment, each.classes)
                for p in each.panel
            ]
            maps.append(place | {"title": each.title or each.name, "panels": panels})

    rows = [
        [
            *(r[key] for key in COORDINATES),
            *(r["metrics"][key] for key in METRICS),
            json.dumps(r["settings"]),
        ]
        for r in results
    ]
    table = "".join(map(csv_line, [[*COORDINATES, *METRICS, "settings"], *rows]))
    write_bytes(folder / "results.csv", table.encode())
    write_study(folder / "report.html", plan, results, maps)
    return results


def _run(experiment: Experiment, plan: Plan, runs: Runs) -> Iterator[Result]:
    for shots, seed in product(experiment.shots, plan.seeds):
        variants = list(experiment.variants(plan.set))
        if experiment.choose:
            scores = [runs.validated(method, shots, seed) for _, method in variants]
            variants = [("chosen on validation data", variants[scores.index(max(scores))][1])]
        for variant, method in variants:
            cell = {"experiment": experiment.name, "method": method.name, "variant": variant}
            tested = runs.tested(method, shots, seed, "curves" in experiment.show)
            yield cell | {"shots": shots, "seed": seed} | tested
