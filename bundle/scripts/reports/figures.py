"""Figures, one journal column wide, as vector files."""

import io
import textwrap
import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, cycle
from typing import Any, cast
from unicodedata import east_asian_width

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..scoring.metrics import FAILED_BELOW
from ..scoring.statistics import Estimate, Roc, Values

STYLE: Any = {"font.size": 8, "pdf.fonttype": 42, "svg.hashsalt": "dermseg", "text.parse_math": False}
MARKERS = "os^"
MOST_VECTOR_POINTS = 2000  # More are drawn as a picture inside the figure, to keep its file small.


def new_axes(x_label: str, y_label: str, height: float = 2.9) -> Axes:
    """`height` is in inches."""
    axes = Figure(figsize=(3.5, height), layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def wrapped(name: str, width: int) -> str:
    """`width` is in characters. Capitals, and the characters of East Asian scripts, take more room than most."""
    room = max(1, sum(1.9 if east_asian_width(c) in "WF" else 1.4 if c.isupper() else 1 for c in name))
    return textwrap.fill(name, max(4, int(width * len(name) / room)), max_lines=4, placeholder="…")


def legend_height(labels: Iterable[str]) -> float:
    return sum(0.19 + 0.15 * label.count("\n") for label in labels)


def as_files(axes: Axes, name: str) -> dict[str, bytes]:
    files, figure = {}, cast(Figure, axes.figure)
    for kind, undated in (("svg", {"Date": None}), ("pdf", {"CreationDate": None})):
        stream = io.BytesIO()
        with warnings.catch_warnings(action="ignore"):  # about letters of a class's name that the font lacks
            figure.savefig(stream, format=kind, metadata=undated, dpi=300, transparent=True)
        figure.set_layout_engine(None)  # Laying it out again would double the time of the second file.
        files[f"{name}.{kind}"] = stream.getvalue()
    return files


@matplotlib.rc_context(STYLE)
def roc_figure(curves: Mapping[str, Roc]) -> dict[str, bytes]:
    labels = [f"{wrapped(name, 34)} (AUC {curve.auc:.3f})" for name, curve in curves.items()]
    axes = new_axes("1 - specificity", "Sensitivity", 2.7 + legend_height(labels))
    styles = zip(curves.values(), cycle(("-", "--", "-.", ":")))
    lines = [axes.plot(*curve, style, linewidth=1.2)[0] for curve, style in styles]
    axes.figure.legend(lines, labels, loc="outside lower left", frameon=False)
    return as_files(axes, "roc")


@matplotlib.rc_context(STYLE)
def jaccard_figure(jaccards: Sequence[float], label: str = "Jaccard") -> dict[str, bytes]:
    axes = new_axes(f"{label} (dashed: {FAILED_BELOW})", "Photos")
    axes.hist(jaccards, bins=20, range=(0, 1), rwidth=0.92)
    axes.yaxis.set_major_locator(MaxNLocator("auto", integer=True))
    axes.axvline(FAILED_BELOW, color="black", linestyle="--", linewidth=0.8)
    return as_files(axes, "jaccard")


@matplotlib.rc_context(STYLE)
def bias_figure(biases: Mapping[str, Estimate]) -> dict[str, bytes]:
    labels = [wrapped(name, 16) for name in biases]
    height = 0.9 + len(labels) * (0.25 + 0.15 * max(label.count("\n") for label in labels))
    axes = new_axes("Area against the other readers (%)", "", height)
    means, lows, highs = np.transpose([*biases.values()])
    axes.axvline(0, color="black", linewidth=0.8)
    axes.hlines(range(len(labels)), lows, highs, linewidth=1.2)
    axes.plot(means, range(len(labels)), "o", markersize=4)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    return as_files(axes, "bias")


@matplotlib.rc_context(STYLE)
def bland_altman_figure(
    measure: str, unit: str, readers: Sequence[str], values: Values, levels: Sequence[float]
) -> dict[str, bytes]:
    """`values` are (photos, readers). `levels` are the lower limit, the mean difference if any, and the upper limit."""
    pairs = {
        f"{wrapped(first, 14)} minus {wrapped(second, 14)}": values[:, [one, other]]
        for (one, first), (other, second) in combinations(enumerate(readers), 2)
    }
    pairs = {name: both[np.isfinite(both).all(1)] for name, both in pairs.items()}
    if len(pairs) > len(MARKERS):
        pairs = {"all pairs of readers": np.concatenate([*pairs.values()])}
    axes = new_axes(f"Mean {measure} of two readers ({unit})", f"Difference ({unit})", 2.7 + legend_height(pairs))
    is_crowded = sum(map(len, pairs.values())) > MOST_VECTOR_POINTS
    look: Any = {"markersize": 1.5 if is_crowded else 3, "markeredgewidth": 0, "alpha": 0.7, "rasterized": is_crowded}
    points = [
        axes.plot(both.mean(1), both[:, 0] - both[:, 1], marker, **look)[0]
        for both, marker in zip(pairs.values(), MARKERS, strict=False)
    ]
    for level, style in zip(levels, ("--", "-", "--") if len(levels) == 3 else ("--", "--"), strict=True):
        axes.axhline(level, color="black", linestyle=style, linewidth=0.8)
    axes.locator_params(axis="x", nbins=5)
    axes.figure.legend(points, list(pairs), loc="outside lower left", frameon=False, markerscale=2)
    return as_files(axes, f"bland_altman_{measure}")
