"""Figures, one journal column wide, as vector files."""

import io
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any
from unicodedata import east_asian_width

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..scoring.metrics import FAILED_BELOW
from ..scoring.statistics import Roc

STYLE: Any = {"font.size": 8, "pdf.fonttype": 42, "svg.hashsalt": "dermseg", "text.parse_math": False}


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
    labels = [f"{wrapped(name, 34)} (AUC {curve.auc:.3f})" for name, curve in curves.items()]
    axes = new_axes("1 - specificity", "Sensitivity", 2.7 + sum(0.19 + 0.15 * label.count("\n") for label in labels))
    styles = zip(curves.values(), cycle(("-", "--", "-.", ":")))
    lines = [axes.plot(*curve, style, linewidth=1.2)[0] for curve, style in styles]
    axes.figure.legend(lines, labels, loc="outside lower left", frameon=False)
    return as_files(axes, "roc")


@matplotlib.rc_context(STYLE)
def jaccard_figure(jaccards: Sequence[float]) -> dict[str, bytes]:
    axes = new_axes(f"Jaccard (dashed: {FAILED_BELOW})", "Photos")
    axes.hist(jaccards, bins=20, range=(0, 1), rwidth=0.92)
    axes.axvline(FAILED_BELOW, color="black", linestyle="--", linewidth=0.8)
    return as_files(axes, "jaccard")
