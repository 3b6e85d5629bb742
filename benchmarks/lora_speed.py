"""The whole `fit` of the published LoRA recipe on CLIP B/16, against peft_script.py."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from protocol import show

from fewsight import Classifier, read_items
from fewsight.encoders.backbones import find_backbone
from fewsight.items.draws import draw_shots

FEWSIGHT = [sys.executable, "-m", "fewsight"]


def run(*command):
    return subprocess.run(
        list(map(str, command)), check=True, capture_output=True, text=True
    ).stdout


def as_folder(items, folder):
    for item in items:
        (folder / item.label).mkdir(parents=True, exist_ok=True)
        shutil.copy(item.image, folder / item.label)
    return folder


def ours(examples, test, seed, views):
    model, start = examples.with_name(f"model-{seed}-{views}"), time.perf_counter()
    settings = ["--method", "lora", "--set", "recipe=published", "--set", f"views={views}"]
    run(
        *FEWSIGHT,
        "fit",
        examples,
        "--backbone",
        "clip-b16",
        "--no-cache",
        "--seed",
        seed,
        *settings,
        "-o",
        model,
    )
    seconds = time.perf_counter() - start
    metrics = json.loads(run(*FEWSIGHT, "evaluate", test, "--model", model, "--json"))
    return seconds, metrics["accuracy"], metrics["ece"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with train.csv and test.csv")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    script, backbone = Path(__file__).with_name("peft_script.py"), find_backbone("clip-b16").folder
    train, results = read_items(options.data / "train.csv"), []
    Classifier(backbone="clip-b16").fit(train[:20])  # Converts the base model, which happens once.
    with tempfile.TemporaryDirectory() as scratch:
        test = as_folder(read_items(options.data / "test.csv"), Path(scratch, "test"))
        for seed in options.seeds:
            examples = as_folder(draw_shots(train, 5, seed), Path(scratch, f"examples-{seed}"))
            peer = [
                *map(float, run(sys.executable, script, backbone, examples, test, seed).split()),
                np.nan,
            ]
            results.append([peer, ours(examples, test, seed, 0), ours(examples, test, seed, 5)])
            print(np.round(results[-1], 3).tolist(), file=sys.stderr, flush=True)
    means, spreads = np.mean(results, axis=0), np.std(results, axis=0)
    show("", ["seconds", "speed-up", "accuracy", "ECE"])
    names = ("open_clip + peft", "fewsight, fresh views", "fewsight, bank of 5")
    for name, (seconds, accuracy, ece), spread in zip(names, means, spreads, strict=True):
        scores = f"{100 * accuracy:.1f} ± {100 * spread[1]:.1f}"
        show(name, [f"{seconds:.0f}", f"{means[0, 0] / seconds:.2f}×", scores, f"{ece:.3f}"])


if __name__ == "__main__":
    main()
