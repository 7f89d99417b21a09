"""Supervisely's own JSON, one file a photo, as ann/a.jpg.json. It is only read."""

import base64
import zlib
from pathlib import Path
from typing import Any

from ..limits import MAX_PIXELS
from .drawing import Drawing
from .figures import Bitmap, Figure, Mark, Outline


def read(content: Any, path: Path) -> list[Drawing] | None:
    if not (isinstance(content, dict) and isinstance(content.get("size"), dict) and "objects" in content):
        return None
    size = content["size"]["height"], content["size"]["width"]
    return [Drawing.of(path, path.stem, *size, map(figure_of, content["objects"]))]


def figure_of(thing: dict[str, Any]) -> Figure:
    label, kind = str(thing["classTitle"]), str(thing.get("geometryType", "polygon"))
    if bitmap := thing.get("bitmap"):
        png = base64.b64decode(bitmap["data"])
        if not png.startswith(b"\x89PNG"):
            png = zlib.decompressobj().decompress(png, MAX_PIXELS)
        return Bitmap(label, png, int(bitmap["origin"][1]), int(bitmap["origin"][0]))
    points = thing["points"]
    if kind == "polygon":
        return Outline.of(label, [points["exterior"], *points.get("interior", [])], "opencv")
    return Mark.of(label, kind, points["exterior"])
