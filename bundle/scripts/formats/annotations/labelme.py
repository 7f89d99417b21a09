"""labelme's JSON, one file a photo."""

import base64
import math
from pathlib import Path
from typing import Any

from .drawing import Drawing
from .exported_mask import Files, Tracing, is_sealed, json_file, through_pixels
from .shapes import Bitmap, Figure, Mark, Outline, ellipse


def read(content: Any, path: Path) -> list[Drawing] | None:
    if not (isinstance(content, dict) and "shapes" in content and "imagePath" in content):
        return None
    figures = [figure_of(shape) for shape in content["shapes"] if shape["points"]]
    size = content.get("imageHeight"), content.get("imageWidth")
    flags = {"layered": True, "predicted": is_sealed(content, content["shapes"])}
    return [Drawing.of(path, content["imagePath"] or path.stem, *size, figures, **flags)]


def figure_of(shape: dict[str, Any]) -> Figure:
    label, kind, points = str(shape.get("label") or ""), shape.get("shape_type") or "polygon", shape["points"]
    if kind == "polygon" and len(points) >= 3:
        return Outline.of(label, [points], "pillow")
    if kind == "circle":
        return Outline.of(label, [ellipse(points[0], math.dist(*points))], "pillow")
    if kind == "mask":
        return Bitmap(label, base64.b64decode(shape["mask"]), int(points[0][1]), int(points[0][0]))
    return Mark.of(label, "line" if kind == "polygon" else str(kind), points)


def folder(tracings: list[Tracing]) -> Files:
    for tracing in tracings:
        shapes: list[dict[str, Any]] = [
            {
                "label": tracing.label,
                "points": through_pixels(contours),
                "group_id": None,
                "shape_type": "polygon",
                "flags": {},
            }
            for contours in tracing.parts
        ]
        content = {
            "version": "5.0.0",  # of labelme's format, which every later labelme opens
            "flags": {tracing.standing: True} if tracing.standing else {},
            "shapes": shapes,
            "imagePath": tracing.link,
            "imageData": None,
            "imageHeight": tracing.shape[0],
            "imageWidth": tracing.shape[1],
        }
        yield f"{tracing.stem}.json", json_file(content | tracing.seal(shapes))
