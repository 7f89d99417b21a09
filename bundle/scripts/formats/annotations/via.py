"""The JSON of the VGG Image Annotator (VIA) 1 and 2: a project, or its exported annotations. It is only read."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from .class_names import LEVELS
from .drawing import Drawing
from .shapes import Figure, Mark, Outline, ellipse

CLASS_KEYS = ("class", "label", "category", "type", "name")


def read(content: Any, path: Path) -> list[Drawing] | None:
    photos = values_of(content.get("_via_img_metadata", content) if isinstance(content, dict) else content)
    if not photos or not all(isinstance(photo, dict) and {"filename", "regions"} <= photo.keys() for photo in photos):
        return None
    return [Drawing.of(path, one["filename"], None, None, map(figure_of, values_of(one["regions"]))) for one in photos]


def values_of(collection: Any) -> list[Any]:
    """VIA 1 numbers the entries of a dictionary where VIA 2 has a list."""
    if isinstance(collection, dict):
        return list(collection.values())
    return collection if isinstance(collection, list) else []


def label_of(attributes: dict[str, Any]) -> str:
    """The user names the attributes. One that is called "class" or the like wins over remarks in the others."""
    given = {key.lower(): value for key, value in attributes.items() if value}
    values = next(([given[key]] for key in CLASS_KEYS if key in given), list(given.values()))
    # A group of check boxes is a dictionary.
    names = ([*filter(value.get, value)] if isinstance(value, dict) else [str(value).strip()] for value in values)
    return LEVELS.join(name for own in names for name in own)


def figure_of(region: dict[str, Any]) -> Figure:
    shape, label = region["shape_attributes"], label_of(region.get("region_attributes") or {})
    kind = shape["name"]
    if kind == "rect":
        left, top = shape["x"], shape["y"]
        return Mark.of(label, "box", [left, top, left + shape["width"], top + shape["height"]])
    if kind == "point":
        return Mark.of(label, "point", [shape["cx"], shape["cy"]])
    if kind in ("circle", "ellipse"):
        degrees = math.degrees(shape.get("theta", 0))
        radii = shape["r"] if kind == "circle" else (shape["rx"], shape["ry"])
        return Outline.of(label, [ellipse(np.add((shape["cx"], shape["cy"]), 0.5), radii, degrees)])
    points = np.column_stack([shape["all_points_x"], shape["all_points_y"]])
    is_closed = len(points) >= 3 and (kind == "polygon" or np.array_equal(points[0], points[-1]))
    return Outline.of(label, [points], "opencv") if is_closed else Mark.of(label, "line", points)
