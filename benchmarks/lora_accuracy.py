"""`lora` against `auto` on the same examples: the first K of each class."""

import argparse
import time
from pathlib import Path

from protocol import show

from fewsight import Classifier, Lora, read_items
from fewsight.items.draws import by_class


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, nargs="+", help="folders with train.csv and test.csv")
    parser.add_argument("--shots", type=int, default=16)
    parser.add_argument("--backbone", default="siglip2-b16")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    lora = Lora(**dict(entry.split("=") for entry in options.set))
    show("set", ["auto (ECE)", "lora (ECE)", "adapters kept", "seconds to fit"])
    for folder in options.sets:
        groups = by_class(read_items(folder / "train.csv")).values()
        examples, cells = [item for group in groups for item in group[: options.shots]], []
        for method in ("auto", lora):
            start = time.perf_counter()
            classifier = Classifier(method=method, backbone=options.backbone).fit(examples)
            seconds = time.perf_counter() - start
            metrics = classifier.evaluate(folder / "test.csv").metrics
            cells.append(f"{100 * metrics['accuracy']:.1f} ({metrics['ece']:.3f})")
        kept = "yes" if classifier.model_.encoder.adapters else "no"
        show(folder.name, [*cells, kept, f"{seconds:.0f}"])


if __name__ == "__main__":
    main()
