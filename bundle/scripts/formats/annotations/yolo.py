"""YOLO segmentation labels: a text file a photo, and a line a polygon, in shares of the width and height."""

from pathlib import Path

import numpy as np

from ...errors import DermsegError
from .drawing import Drawing
from .figures import Figure, Mark, Outline, pairs
from .tracing import LABEL, Files, Tracing, through_pixels

# Ultralytics cuts a vertex's fraction off, and supervision rounds it. Both find the pixel a quarter of the way in.
INSIDE = 0.25


def read(lines: list[str], path: Path) -> list[Drawing] | None:
    rows = [(number, line.split()) for number, line in enumerate(lines, 1) if line.strip()]
    # Only its folder tells an empty file, which is a photo without a lesion, or a faulty one from any other text.
    among_labels = any("labels" in folder.name.lower() for folder in path.absolute().parents[:3])
    first = rows[0][1] if rows else []
    looks_like_one = not rows or (len(first) > 4 and first[0].isdecimal())
    if not ((among_labels and looks_like_one) or (rows and figure_of(first))):
        return None
    figures = []
    for number, fields in rows:
        if not (figure := figure_of(fields)):
            raise DermsegError(f"line {number} is not a class number and then pairs of x and y from 0 to 1")
        figures.append(figure)
    return [Drawing(path, path.stem, None, tuple(figures))]


def figure_of(fields: list[str]) -> Figure | None:
    try:
        kind, numbers = float(fields[0]), np.array(fields[1:], np.float64)
    except ValueError:
        return None
    if not kind.is_integer() or len(numbers) < 4 or not (np.abs(numbers - 0.5) <= 1).all():
        return None
    label = str(int(kind))
    points = pairs(numbers[: len(numbers) // 2 * 2])  # A prediction may end with its confidence.
    if len(points) == 2:
        centre, size = points
        return Mark.of(label, "box", [centre - size / 2, centre + size / 2], relative=True)
    return Outline.of(label, [points], "opencv in shares")


def file_name(tracing: Tracing) -> str:
    return f"labels/{tracing.stem}.txt"


def folder(tracings: list[Tracing]) -> Files:
    for tracing in tracings:
        polygons = [np.add(through_pixels(contours), INSIDE) / tracing.shape[::-1] for contours in tracing.parts]
        lines = [" ".join(["0", *(f"{share:.6f}" for share in polygon.ravel().tolist())]) for polygon in polygons]
        yield file_name(tracing), "".join(f"{line}\n" for line in lines).encode()
    # No `val`: naming the same photos there would score a model on what it learnt from.
    yield "data.yaml", f"train: images\nnc: 1\nnames: [{LABEL}]\n".encode()
