"""Finds masks that are well formed and wrong."""

from collections.abc import Sequence
from typing import NamedTuple

from ..formats.photos import Photo
from ..imaging.arrays import Mask
from .truth import Pair


class Sketch(NamedTuple):
    is_empty: bool


def sketch(photo: Photo, mask: Mask) -> Sketch:
    return Sketch(not mask.any())


def fit_errors(sketched: Sequence[tuple[Pair, Sequence[Sketch]]]) -> list[str]:
    if sketched and all(one.is_empty for _, sketches in sketched for one in sketches):
        return [f"all {len(sketched)} masks are empty; check how they were exported"]
    return []
