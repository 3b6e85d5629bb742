"""Values that change as training goes from 0 to 1."""

import math


def cosine(start: float, end: float, progress: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2


def linear(start: float, end: float, progress: float) -> float:
    return start + (end - start) * progress


def learning_rate(peak: float, final: float, warmup: float, progress: float) -> float:
    """A straight rise over the first `warmup` share of training, then a cosine down to `final`."""
    if progress < warmup:
        return peak * progress / warmup
    return cosine(peak, final, (progress - warmup) / (1 - warmup))
