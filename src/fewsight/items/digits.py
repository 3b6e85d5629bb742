"""The demo's data: scikit-learn's copy of Alpaydin and Kaynak's handwritten digits (CC BY 4.0)."""

from pathlib import Path

import numpy as np
from PIL import Image

from fewsight.files import check_output_folder, write_bytes

NAMES = {str(digit): f"handwritten digit {digit}" for digit in range(10)}
SHOTS, TESTS = 5, 20
CREDIT = "DIGITS.txt"


def write_digits(folder: Path) -> tuple[Path, Path]:
    """Write a folder of examples and one of test pictures, each with a sub-folder per digit."""
    from sklearn.datasets import load_digits

    check_output_folder(folder, CREDIT)
    write_bytes(folder / CREDIT, f"{__doc__}\n".encode())
    digits = load_digits()
    rng = np.random.default_rng(0)
    for name in NAMES:
        rows = rng.permutation(np.flatnonzero(digits.target == int(name)))
        for place, row in enumerate(rows[: SHOTS + TESTS]):
            path = folder / ("examples" if place < SHOTS else "test") / name / f"{row}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            ink = np.pad(digits.images[row], 1) * 255 / 16
            picture = Image.fromarray((255 - ink).astype(np.uint8))
            picture.resize((80, 80), Image.Resampling.BICUBIC).save(path)
    return folder / "examples", folder / "test"
