"""Figures, one journal column wide, as vector files."""

import io
import warnings
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..scoring.metrics import FAILED_BELOW
from ..scoring.statistics import Roc

STYLE: Any = {"font.size": 8, "pdf.fonttype": 42, "svg.hashsalt": "dermseg", "text.parse_math": False}


def new_axes(x_label: str, y_label: str) -> Axes:
    axes = Figure(figsize=(3.5, 2.9), layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def as_files(axes: Axes, name: str) -> dict[str, bytes]:
    files = {}
    for kind, undated in (("svg", {"Date": None}), ("pdf", {"CreationDate": None})):
        stream = io.BytesIO()
        with warnings.catch_warnings(action="ignore"):  # about letters of a class's name that the font lacks
            axes.figure.savefig(stream, format=kind, metadata=undated, transparent=True)  # type: ignore[union-attr]
        files[f"{name}.{kind}"] = stream.getvalue()
    return files


@matplotlib.rc_context(STYLE)
def roc_figure(curves: Mapping[str, Roc]) -> dict[str, bytes]:
    axes = new_axes("1 - specificity", "Sensitivity")
    styles = zip(curves.values(), cycle(("-", "--", "-.", ":")))
    lines = [axes.plot(*curve, style, linewidth=1.2)[0] for curve, style in styles]
    axes.legend(lines, [f"{name[:40]} (AUC {curve.auc:.3f})" for name, curve in curves.items()], frameon=False)
    return as_files(axes, "roc")


@matplotlib.rc_context(STYLE)
def jaccard_figure(jaccards: Sequence[float]) -> dict[str, bytes]:
    axes = new_axes(f"Jaccard (dashed: {FAILED_BELOW})", "Photos")
    axes.hist(jaccards, bins=20, range=(0, 1), rwidth=0.92)
    axes.axvline(FAILED_BELOW, color="black", linestyle="--", linewidth=0.8)
    return as_files(axes, "jaccard")
