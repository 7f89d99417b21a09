"""A mask on its way out to an annotation file."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from ...imaging.arrays import Size
from ...imaging.polygons import Rings, bridged, simplified, widened
from .figures import CORNER

LABEL = "lesion"
Files: TypeAlias = Iterator[tuple[str, bytes]]  # each file's name within a folder, and its content


@dataclass(frozen=True)
class Tracing:
    photo: str  # its name, with "/" between folders
    stem: str  # for a file of its own; no other tracing has the same
    link: str  # the way to the photo from that file's folder
    shape: Size
    parts: list[Rings]  # as `contours_of` gives them
    standing: str | None = None  # predicted, accepted or corrected, if known


def from_corner(contours: Rings) -> Rings:
    """For programs that fill the pixels whose centres are inside."""
    return [(widened(contour) + CORNER).round(2) for contour in contours]


def through_pixels(contours: Rings) -> list[list[float]]:
    """For programs that also paint the pixels on the outline, and know no holes."""
    points: list[list[float]] = bridged(simplified(contours)).tolist()
    return points


def json_file(content: Any) -> bytes:
    return json.dumps(content, separators=(",", ":")).encode() + b"\n"
