"""fewsight against open_clip_script.py: whole processes, one at a time, empty embedding cache."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import urllib3
from PIL import Image
from protocol import show

from fewsight import Classifier, read_items
from fewsight.encoders.backbones import find_backbone
from fewsight.files import cache_dir
from fewsight.jobs.writers import csv_line

FEWSIGHT = [sys.executable, "-m", "fewsight"]
PYTHON_API = "import sys, fewsight; fewsight.Classifier.load(sys.argv[1]).predict(sys.argv[2])"


def seconds(*command, repeats=1):
    times = []
    for _ in range(repeats):
        for file in cache_dir().glob("embeddings.sqlite*"):
            file.unlink()
        start = time.perf_counter()
        subprocess.run(list(map(str, command)), check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def make_large(paths, folder):
    """12-megapixel JPEGs with sensor-like grain, so that they take a camera's few megabytes."""
    folder.mkdir()
    grain = np.random.default_rng(0).normal(0, 4, (3000, 4000, 1)).astype(np.int16)
    for index, path in enumerate(paths):
        if index < 20:
            pixels = np.asarray(Image.open(path).resize((4000, 3000), Image.BICUBIC)) + grain
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(
                folder / f"{index}.jpg", quality=92
            )
        else:  # The same pictures again, with a trailing byte that keeps the cache out of it.
            content = (folder / f"{index % 20}.jpg").read_bytes() + bytes([index // 20])
            (folder / f"{index}.jpg").write_bytes(content)
    return folder


def over_http(model, paths):
    command = [*FEWSIGHT, "serve", model, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        address = next(
            found[0] for line in server.stderr if (found := re.search(r"http://\S+/", line))
        )
        pool = urllib3.PoolManager(maxsize=16)

        def post(path):
            fields = {"image": (path.name, path.read_bytes())}
            return pool.request("POST", address + "predict", fields=fields).status

        start = time.perf_counter()
        with ThreadPoolExecutor(16) as clients:
            statuses = set(clients.map(post, paths))
        elapsed = time.perf_counter() - start
        server.terminate()
    assert statuses == {200}
    return elapsed


def main(options, scratch):
    os.environ["FEWSIGHT_CACHE_DIR"] = str(scratch / "cache")
    backbone, model, out = find_backbone(options.backbone), scratch / "model", scratch / "out.csv"
    paths = [item.image for item in read_items(options.photos / "test.csv")][:1000]
    fit = [
        "fit",
        options.photos / "train.csv",
        "--shots",
        1,
        "--backbone",
        options.backbone,
        "-o",
        model,
    ]
    show("first fit ever, with conversion", [f"{seconds(*FEWSIGHT, *fit):.1f} s"])
    show("--help", [f"{seconds(*FEWSIGHT, '--help', repeats=3):.2f} s"])

    (scratch / "photos").mkdir()
    for path in paths:
        shutil.copy(path, scratch / "photos")
    texts = list(dict.fromkeys(" ".join(item.text.split()) for item in read_items(options.texts)))[
        :1000
    ]
    (scratch / "texts.txt").write_text(
        "".join(csv_line([t]) for t in ["text", *texts]), encoding="utf-8"
    )
    large = make_large(paths[:200], scratch / "large")
    jobs = {
        "one image": paths[0],
        "1,000 photos": scratch / "photos",
        "200 of 12 MP": large,
        "1,000 texts": scratch / "texts.txt",
    }
    show("job", ["open_clip", "fewsight", "ratio"])
    script, times = Path(__file__).with_name("open_clip_script.py"), {}
    for name, data in jobs.items():
        repeats = 3 if name == "one image" else 1
        peer = seconds(sys.executable, script, backbone.folder, data, out, repeats=repeats)
        times[name] = (
            peer,
            seconds(*FEWSIGHT, "predict", data, "--model", model, "-o", out, repeats=repeats),
        )
        show(name, [f"{peer:.1f} s", f"{times[name][1]:.1f} s", f"{peer / times[name][1]:.2f}×"])
    peer, ours = (
        times["one image"][0],
        seconds(sys.executable, "-c", PYTHON_API, model, paths[0], repeats=3),
    )
    show("one image, from Python", [f"{peer:.1f} s", f"{ours:.1f} s", f"{peer / ours:.2f}×"])
    served = over_http(model, paths[:500]) * len(paths) / 500
    show(
        "HTTP, 16 clients, as a share of predict's throughput",
        [f"{times['1,000 photos'][1] / served:.0%}"],
    )

    exact, sample = (
        Classifier(backbone=options.backbone, precision="float32"),
        sorted(large.iterdir())[:8],
    )
    cosines = (exact.transform(sample) * exact.transform(list(map(Image.open, sample)))).sum(axis=1)
    show(
        "cosine of reduced to full decoding",
        [f"mean {cosines.mean():.4f}", f"least {cosines.min():.4f}"],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder with train.csv and test.csv")
    parser.add_argument("texts", type=Path, help="a table with 1,000 texts")
    parser.add_argument("--backbone", default="siglip2-b16")
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args(), Path(folder))
