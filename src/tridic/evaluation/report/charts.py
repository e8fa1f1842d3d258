"""Line charts as inline SVG, narrow enough to be read on a phone. No user's text goes into them."""

import io
from collections.abc import Sequence

import numpy as np
import polars as pl
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

_INK, _GUIDE = "#1f5fa8", "#8a929c"
_MOST_POINTS = 200
_LEAST_SHARE_DRAWN = 0.02  # Precision among the first few rows jumps about.


def calibration(bins: pl.DataFrame) -> Markup:
    axes = _axes("How sure the model was", "How often it was right")
    axes.plot([0, 1], [0, 1], color=_GUIDE, linestyle="--", linewidth=1)
    axes.plot(bins["confidence"], bins["accuracy"], color=_INK, linewidth=1)
    sizes = np.sqrt(bins["rows"].to_numpy())
    axes.scatter(bins["confidence"], bins["accuracy"], 6 + 150 * sizes / sizes.max(), _INK, clip_on=False, zorder=3)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    return _svg(axes, [axes.xaxis, axes.yaxis])


def acceptance(shares: np.ndarray, precisions: np.ndarray) -> Markup:
    axes = _axes("Rows accepted, the surest first", "How many of them are right")
    drawn = np.flatnonzero(shares >= min(_LEAST_SHARE_DRAWN, shares[-1]))
    drawn = drawn[np.unique(np.linspace(0, len(drawn) - 1, _MOST_POINTS).astype(int))]
    axes.plot(shares[drawn], precisions[drawn], color=_INK, marker="o" if len(drawn) < 10 else "", clip_on=False)
    axes.set(xlim=(0, 1), ylim=(max(0, precisions[drawn].min() - 0.02), 1))
    return _svg(axes, [axes.xaxis, axes.yaxis])


def training(history: Sequence[dict[str, float]], figure: str) -> Markup:
    axes = _axes("Epoch", "")
    epochs, values = zip(*((epoch["epoch"], epoch[figure]) for epoch in history if figure in epoch), strict=True)
    axes.plot(epochs, values, color=_INK, marker="o", markersize=3)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return _svg(axes, [axes.yaxis] if "accuracy" in figure else [])


def _axes(across: str, up: str) -> Axes:
    figure = Figure((4, 3.1))
    figure.subplots_adjust(left=0.2, right=0.94, bottom=0.16, top=0.95)
    axes = figure.add_subplot(xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e6e9ed")
    return axes


def _svg(axes: Axes, in_percent: Sequence[Axis]) -> Markup:
    for axis in in_percent:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    drawing = io.StringIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "tridic"}):
        unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        axes.figure.savefig(drawing, format="svg", metadata=unsigned)  # type: ignore[union-attr]
    return Markup("<svg" + drawing.getvalue().partition("<svg")[2])
