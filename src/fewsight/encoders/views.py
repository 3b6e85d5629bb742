"""The middle views of an image tower, which keep the texture and colour that its end drops."""

#: Relative depths, in percent.
DEPTHS = (33, 67)


def middle_cuts(blocks: int) -> dict[int, int]:
    """The number of blocks before each middle view, with its relative depth."""
    cuts = {round(blocks * percent / 100): percent for percent in DEPTHS}
    return {cut: percent for cut, percent in cuts.items() if 0 < cut < blocks}
