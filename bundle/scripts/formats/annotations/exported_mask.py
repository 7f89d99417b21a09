"""What the writers of annotation files are given: one photo's outlines, and whether a person has reviewed them."""

import json
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from ...imaging.arrays import Size
from ...imaging.polygons import Rings, bridged, outside_of_centres, simplified
from .shapes import CORNER

SEAL = "unreviewed"  # Under this key a prediction has the checksum of its outlines. After an edit it no longer fits.
Files: TypeAlias = Iterator[tuple[str, bytes]]  # each file's name within a folder, and its content


@dataclass(frozen=True)
class Tracing:
    """The outlines of one photo's mask."""

    photo: str  # its name, with "/" between folders
    stem: str  # for a file of its own; no other tracing has the same
    link: str  # the way to the photo from that file's folder
    shape: Size
    parts: list[Rings]  # as `contours_of` gives them
    standing: str | None = None  # predicted, accepted or corrected, if known
    split: str | None = None
    group: str | None = None  # such as its patient; it is never written
    label: str = "lesion"

    def seal(self, outlines: Any) -> dict[str, str]:
        return {SEAL: seal_of(outlines)} if self.standing == "predicted" else {}

    def marks(self, outlines: Any) -> dict[str, str]:
        """Whether the mask was reviewed, for a format that has no field of its own for that."""
        return ({"standing": self.standing} if self.standing else {}) | self.seal(outlines)


def seal_of(outlines: Any) -> str:
    return f"{zlib.crc32(json.dumps(outlines, sort_keys=True).encode()):08x}"


def is_sealed(entry: Mapping[str, Any], outlines: Any) -> bool:
    return SEAL in entry and entry[SEAL] == seal_of(outlines)


def from_corner(contours: Rings) -> Rings:
    """For programs that fill the pixels whose centres are inside."""
    return [(outside_of_centres(contour) + CORNER).round(2) for contour in contours]


def through_pixels(contours: Rings) -> list[list[float]]:
    """For programs that also paint the pixels on the outline, and know no holes."""
    points: list[list[float]] = bridged(simplified(contours)).tolist()
    return points


def json_file(content: Any) -> bytes:
    return json.dumps(content, separators=(",", ":")).encode() + b"\n"
