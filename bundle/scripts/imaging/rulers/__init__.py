"""Finds a ruler in a photo's pixels."""

from dataclasses import dataclass
from typing import TypeAlias

from ..arrays import Pixels
from .combs import find_ticks

Point: TypeAlias = tuple[float, float]  # x, y


@dataclass(frozen=True)
class Ruler:
    tick_px: float
    ticks: tuple[Point, ...]

    @property
    def ends(self) -> tuple[Point, Point]:
        return self.ticks[0], self.ticks[-1]


def ruler_in(pixels: Pixels, near: Point | None = None) -> Ruler | None:
    comb = find_ticks(pixels)
    return Ruler(comb["tick_px"], tuple((x, y) for x, y in comb["ticks"].tolist())) if comb else None
