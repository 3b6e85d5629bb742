"""Plots, each returned as an image address that holds the SVG itself."""

import io
import warnings
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fewsight.embeddings import Array

P = ParamSpec("P")

COLOURS = (
    "#2563eb",
    "#ea580c",
    "#059669",
    "#9333ea",
    "#dc2626",
    "#0891b2",
    "#ca8a04",
    "#db2777",
    "#475569",
    "#65a30d",
)
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "fewsight",
    "text.parse_math": False,
    "font.size": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["Inter", "Segoe UI", "Helvetica", "Arial", "DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#94a3b8",
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#eef2f6",
    "legend.frameon": False,
}


def plot(
    width: float, height: float
) -> Callable[[Callable[Concatenate[Axes, P], None]], Callable[P, str]]:
    """Turn a function that draws on axes into one that gives the finished picture."""

    def decorate(draw: Callable[Concatenate[Axes, P], None]) -> Callable[P, str]:
        @wraps(draw)
        def render(*args: P.args, **kwargs: P.kwargs) -> str:
            with matplotlib.rc_context(STYLE), warnings.catch_warnings():
                # The browser draws the text, in fonts that have the glyphs.
                warnings.filterwarnings("ignore", "Glyph")
                figure, svg = Figure((width, height), layout="constrained"), io.BytesIO()
                draw(figure.subplots(), *args, **kwargs)
                figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None})
            return "data:image/svg+xml;base64," + b64encode(svg.getvalue()).decode()

        return render

    return decorate


def _percent(*axes: Any) -> None:
    for axis in axes:
        axis.set_major_formatter(PercentFormatter(1))


@plot(4.4, 3.4)
def reliability(axes: Axes, counts: Array, stated: Array, actual: Array) -> None:
    used = counts > 0
    axes.plot([0, 1], [0, 1], color="#94a3b8", linestyle="--", linewidth=1)
    axes.plot(stated[used], actual[used], linewidth=1, color=COLOURS[0], alpha=0.4)
    sizes = 12 + 260 * counts[used] / counts.max()
    axes.scatter(stated[used], actual[used], sizes, color=COLOURS[0], alpha=0.8, clip_on=False)
    axes.set(xlabel="stated confidence", ylabel="share right", xlim=(0, 1), ylim=(0, 1))
    _percent(axes.xaxis, axes.yaxis)


@plot(4.4, 3.4)
def answered(axes: Axes, confidence: Array, right: Array) -> None:
    seen = np.arange(1, len(right) + 1)
    axes.plot(seen / len(right), np.cumsum(right[np.argsort(-confidence, kind="stable")]) / seen)
    axes.set(xlabel="share of items answered, the surest first", ylabel="share right", xlim=(0, 1))
    axes.set_ylim(top=min(axes.get_ylim()[1], 1.003))
    _percent(axes.xaxis, axes.yaxis)


@plot(6.4, 5.8)
def confusion(axes: Axes, matrix: Array, classes: Sequence[object]) -> None:
    shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    axes.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    axes.set(xlabel="predicted", ylabel="true class", xticks=[], yticks=[])
    axes.grid(False)
    if len(classes) <= 40:
        names = [_clipped(name) for name in classes]
        slanted: Any = {"rotation": 60, "ha": "right", "rotation_mode": "anchor"}
        axes.set_xticks(range(len(names)), names, **slanted if max(map(len, names)) > 2 else {})
        axes.set_yticks(range(len(names)), names)
    if len(classes) <= 20:
        for row, column in zip(*np.nonzero(matrix), strict=True):
            colour = "white" if shares[row, column] > 0.35 else "#0f172a"
            axes.text(column, row, str(matrix[row, column]), ha="center", va="center", color=colour)


@plot(6.4, 5.8)
def scatter(
    axes: Axes, points: Array, labels: Array, classes: Sequence[object], wrong: Array | None = None
) -> None:
    present = np.unique(labels)
    palette = COLOURS if len(present) <= 10 else matplotlib.colormaps["tab20"](np.arange(20))
    colours = [palette[i % len(palette)] for i in np.searchsorted(present, labels)]
    axes.scatter(
        points[:, 0],
        points[:, 1],
        s=np.clip(6000 / len(points), 8, 40),
        c=colours,
        alpha=0.75,
        linewidths=0,
        rasterized=True,
    )
    if wrong is not None:
        axes.scatter(
            points[wrong, 0],
            points[wrong, 1],
            s=36,
            marker="x",
            color="#0f172a",
            linewidths=0.9,
            rasterized=True,
        )
    for label in present if len(present) <= 25 else []:
        own = points[labels == label]
        x, y = own[np.linalg.norm(own[:, None] - own, axis=2).sum(axis=1).argmin()]
        box = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 1}
        axes.annotate(
            _clipped(classes[label]),
            (x, y),
            (0, 12),
            textcoords="offset points",
            ha="center",
            bbox=box,
        )
    axes.set_axis_off()


@plot(4.4, 3.2)
def lines(
    axes: Axes, series: Mapping[str, Any], xlabel: str, ylabel: str, percent: bool = False
) -> None:
    """Each series is its x values, its y values and perhaps the spread of those."""
    drawn = []
    for index, (x, y, *spread) in enumerate(series.values()):
        style = "-" if index < len(COLOURS) else "--"
        drawn.append(axes.errorbar(x, y, *spread, marker="o", markersize=3, linestyle=style))
    axes.set(xlabel=xlabel, ylabel=ylabel)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if percent:
        _percent(axes.yaxis)
    if len(series) > 1:
        axes.legend([line[0] for line in drawn], list(series), fontsize=7)


@plot(4.4, 2.6)
def histogram(
    axes: Axes, values: Sequence[float], xlabel: str, span: tuple[float, float] | None = None
) -> None:
    axes.hist(values, bins=20, range=span, rwidth=0.9)
    axes.set(xlabel=xlabel, ylabel="items")


def training_curves(histories: Mapping[str, Sequence[Mapping[str, float]]]) -> list[str]:
    """One plot for each recorded quantity, with a line for each run."""
    keys = dict.fromkeys(
        key for history in histories.values() for key in history[0] if key != "epoch"
    )
    return [
        lines(
            {
                n: ([r["epoch"] for r in h], [r[key] for r in h])
                for n, h in histories.items()
                if key in h[0]
            },
            "epoch",
            {"lambda": "λ", "tau": "τ", "accuracy": "training accuracy"}.get(
                key, key.replace("_", " ")
            ),
            percent="accuracy" in key,
        )
        for key in keys
    ]


def _clipped(name: object, most: int = 22) -> str:
    return str(name) if len(str(name)) <= most else str(name)[: most - 1] + "…"
