"""Time and memory to fit `auto` on embeddings of SigLIP2's shape. Each size gets a process."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from protocol import fit_head, show

from fewsight.embeddings import Embeddings, unit
from fewsight.heads.examples import Examples

VIEWS = ["image", *(f"image@{depth}.{kind}" for depth in (33, 67) for kind in ("mean", "spread"))]


def synthetic(classes, shots):
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(classes), shots)
    centres = rng.standard_normal((classes, 768), np.float32)
    views = {
        v: unit(centres[labels] + 8 * rng.standard_normal((len(labels), 768), np.float32))
        for v in VIEWS
    }
    keys = np.array([(str(row), "") for row in range(len(labels))])
    return Examples(
        Embeddings(views, keys),
        labels,
        unit(centres + 3 * rng.standard_normal(centres.shape, np.float32)),
    )


def cost(classes, shots):
    fit_head(synthetic(2, 2))  # Imports are not part of the fit.
    examples, start = synthetic(classes, shots), time.perf_counter()
    fit_head(examples)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


if __name__ == "__main__":
    for size in [(10, 16), (100, 20), (1000, 16), (10, 5000)]:
        with ProcessPoolExecutor(1) as pool:
            seconds, gigabytes = pool.submit(cost, *size).result()
        show("{:,} classes × {:,}".format(*size), [f"{seconds:.2f} s", f"{gigabytes:.1f} GB"])
