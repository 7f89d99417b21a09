"""Compares our scores for the papers' networks with the published figures."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import DermsegError
from ..scoring.score_tables import ALL
from ..scoring.statistics import ZERO_TO_ONE, Roc, bootstrap, paired_difference
from ..storage.csv_files import read_table, table_bytes
from ..wording import counted
from .figures import roc_figure

COMPARED = ("jaccard", "sensitivity", "specificity")


class Cell(NamedTuple):
    recipe: str
    loss: str
    published: tuple[float, float, float]  # COMPARED, on the ISIC-2017 test split

    @property
    def name(self) -> str:
        return f"{self.recipe}.{self.loss}"


# Table 1 of Hasan et al., and the result of Venkatesh et al. Differences are taken from the first that was run.
PUBLISHED = (
    Cell("dsnet-paper", "both", (0.775, 0.875, 0.955)),
    Cell("dsnet-paper", "cross-entropy", (0.771, 0.832, 0.977)),
    Cell("dsnet-paper", "iou", (0.743, 0.782, 0.984)),
    Cell("unet", "both", (0.739, 0.785, 0.982)),
    Cell("unet", "cross-entropy", (0.717, 0.900, 0.933)),
    Cell("unet", "iou", (0.693, 0.719, 0.986)),
    Cell("fcn8s", "both", (0.707, 0.858, 0.938)),
    Cell("fcn8s", "cross-entropy", (0.688, 0.926, 0.893)),
    Cell("fcn8s", "iou", (0.658, 0.718, 0.965)),
    Cell("msr-unet", "both", (0.764, 0.830, 0.976)),
)


def compare(evaluations: Mapping[Cell, Path], scale: float | None = None) -> tuple[str, dict[str, bytes]]:
    """The table as text, and the table and the ROC figure as files."""
    scores = {cell: read_table(folder / "scores.csv", ["image"]) for cell, folder in evaluations.items()}
    first = next(iter(scores))
    lines = [f"Mean (95% interval) [the paper's figure]. Each difference is from {first.name}, paired by photo."]
    if scale not in (None, 1):
        lines.append(f"Trained at scale {scale:g} of the papers' height and width. Masks are scored at their own size.")
    rows = []
    curves: dict[str, tuple[str, Roc]] = {}  # one for each network
    for cell, photos in scores.items():
        if [photo["image"] for photo in photos] != [photo["image"] for photo in scores[first]]:
            raise DermsegError(f"{evaluations[cell]} and {evaluations[first]} scored different photos")
        columns = [[float(photo[metric]) for photo in photos] for metric in COMPARED]
        groups = [photo.get("group") for photo in photos]
        estimates = bootstrap(columns, groups, ZERO_TO_ONE)
        difference = paired_difference(columns[0], [float(photo["jaccard"]) for photo in scores[first]], groups)
        epochs = len(read_table(evaluations[cell].parent / "history.csv", ["epoch"]))
        height, width = json.loads((evaluations[cell] / "record.json").read_bytes())["models"][0]["size"]
        row: dict[str, Any] = {"recipe": cell.recipe, "loss": cell.loss, "epochs": epochs, "count": len(photos)}
        row |= {"scale": scale or 1, "input_height": height, "input_width": width}
        lines.append(f"{cell.name}, {counted(epochs, 'epoch')} at {height} x {width}")
        for metric, estimate, published in zip(COMPARED, estimates, cell.published, strict=True):
            row |= estimate.columns(metric) | {f"{metric}_published": published}
            lines.append(f"  {metric:<20}{estimate.text()} [{published:.3f}]")
        rows.append(row | difference.columns("jaccard_difference"))
        lines.append(f"  {'jaccard difference':<20}{difference.text()}")
        counts = np.array(json.loads((evaluations[cell] / "roc.json").read_bytes())[ALL])
        curves.setdefault(cell.recipe, (cell.name, Roc.from_counts(counts)))
    return "\n".join(lines), {"comparison.csv": table_bytes(list(rows[0]), rows), **roc_figure(dict(curves.values()))}
