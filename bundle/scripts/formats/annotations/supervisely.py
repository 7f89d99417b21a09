"""Supervisely's own JSON, one file a photo, as ann/a.jpg.json. It is only read."""

import base64
from pathlib import Path
from typing import Any

from .drawing import Drawing
from .shapes import Bitmap, Figure, Mark, Outline


def read(content: Any, path: Path) -> list[Drawing] | None:
    if not (isinstance(content, dict) and isinstance(content.get("size"), dict) and "objects" in content):
        return None
    size = content["size"]["height"], content["size"]["width"]
    return [Drawing.of(path, path.stem, *size, map(figure_of, content["objects"]))]


def figure_of(thing: dict[str, Any]) -> Figure:
    label, kind = str(thing["classTitle"]), str(thing.get("geometryType", "polygon"))
    bitmap = thing.get("bitmap")
    if bitmap:
        left, top = map(int, bitmap["origin"])
        return Bitmap(label, base64.b64decode(bitmap["data"]), top, left)
    points = thing["points"]
    if kind == "polygon":
        return Outline.of(label, [points["exterior"], *points.get("interior", [])], "opencv")
    return Mark.of(label, kind, points["exterior"])
