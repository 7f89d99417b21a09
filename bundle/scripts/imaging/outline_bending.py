"""Bends an outline so that it obeys each click exactly, even where the click network missed it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from .outline import Region

Kind: TypeAlias = Literal["border", "inside", "outside"]
Contour: TypeAlias = NDArray[Any]  # (N, 1, 2), as OpenCV gives it

BEND_LENGTH = 2.5  # how much of the outline moves on each side of a click, as a multiple of the distance moved
LEAST_BEND = 6  # the least length that moves, in the network's pixels
CLEARANCE = 1.5  # between the outline and an inside or outside click, in the network's pixels


class Click(NamedTuple):
    kind: Kind
    x: int
    y: int


def covers(region: Region, x: int, y: int) -> bool:
    row, column = y - region.top, x - region.left
    rows, columns = region.patch.shape
    return 0 <= row < rows and 0 <= column < columns and bool(region.patch[row, column])


def neighbours(click: Click) -> list[tuple[int, int]]:
    return [(click.x + across, click.y + down) for across, down in ((1, 0), (0, 1), (-1, 0), (0, -1))]


def honours(region: Region, click: Click) -> bool:
    """A pixel is on the outline if it is lesion, and one of its four neighbours is not."""
    if click.kind == "outside":
        in_photo = 0 <= click.y < region.shape[0] and 0 <= click.x < region.shape[1]
        return in_photo and not covers(region, click.x, click.y)
    on_outline = not all(covers(region, x, y) for x, y in neighbours(click))
    return covers(region, click.x, click.y) and (on_outline or click.kind == "inside")


def borders_in(region: Region, mode: int = cv2.RETR_EXTERNAL, method: int = cv2.CHAIN_APPROX_SIMPLE) -> list[Contour]:
    if region.patch.size == 0:
        return []
    return list(cv2.findContours(region.patch, mode, method, offset=(region.left, region.top))[0])


def gap(contour: Contour, click: Click) -> float:
    """From the click to the contour; below 0 inside it."""
    return -cv2.pointPolygonTest(contour, (click.x, click.y), True)


def distance_to(region: Region, x: float, y: float) -> float:
    """From a point to the region's nearest border, which may be a hole's. It is 0 on the region."""
    if covers(region, round(x), round(y)):
        return 0.0
    borders = borders_in(region, cv2.RETR_LIST)
    return min((abs(cv2.pointPolygonTest(border, (x, y), True)) for border in borders), default=math.inf)


def is_in_middle(region: Region, click: Click) -> bool:
    """Whether the click lies deep in the region: for a disc, within half its radius of the centre."""
    return any(
        -gap(border, click) >= cv2.contourArea(border) / (1 + cv2.arcLength(border, True))
        for border in borders_in(region)
    )


def fill(canvas: Region, contours: Sequence[Contour], value: int) -> None:
    for contour in contours:
        cv2.drawContours(canvas.patch, [contour], 0, value, cv2.FILLED, offset=(-canvas.left, -canvas.top))


@dataclass
class Bender:
    """Pulls the outline on a canvas through clicks, as one pulls a string that is pinned at the other border clicks."""

    canvas: Region
    clicks: Sequence[Click]
    scale: float  # photo pixels to one of the network's

    def bend(self) -> None:
        # A bend can sweep over another click, which the next round mends.
        for _ in range(3):
            if all(honours(self.canvas, click) for click in self.clicks):
                return
            found = borders_in(self.canvas, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
            outlines = [contour[:, 0].astype(np.float32) for contour in found]
            for click in self.clicks:
                if outlines and not honours(self.canvas, click):
                    self.pull(outlines, click)

    def pull(self, outlines: Sequence[NDArray[np.float32]], click: Click) -> None:
        outline = min(outlines, key=lambda points: abs(gap(points, click)))
        count, at = len(outline), nearest(outline, click)
        move = np.array([click.x, click.y]) - outline[at]
        length = float(np.hypot(*move))
        if click.kind != "border":
            move *= 1 + CLEARANCE * self.scale / max(length, 1)
        reach = min(max(BEND_LENGTH * length, LEAST_BEND * self.scale), count / 4)
        pins = [
            nearest(outline, other)
            for other in self.clicks
            if other.kind == "border" and other != click and abs(gap(outline, other)) <= max(reach, 1)
        ]
        before, after = (int(max(1, min([reach, *((side * (pin - at)) % count for pin in pins)]))) for side in (-1, 1))
        steps = np.arange(-before, after + 1)
        share = np.cos(np.pi / 2 * steps / np.where(steps < 0, before, after)) ** 2
        indices = (at + steps) % count
        old = outline[indices]
        outline[indices] = new = old + share[:, None] * move
        moved = share * np.hypot(*move) >= 0.5
        grows = click.kind != "outside" and not covers(self.canvas, click.x, click.y)
        if moved.any():
            swept = np.concatenate([old[moved], new[moved][::-1]]).round().astype(np.int32)
            fill(self.canvas, [swept], 255 if grows else 0)
        put(self.canvas, click.x, click.y, click.kind != "outside")


def nearest(outline: NDArray[np.float32], click: Click) -> int:
    return int(np.hypot(outline[:, 0] - click.x, outline[:, 1] - click.y).argmin())


def put(canvas: Region, x: int, y: int, lesion: bool) -> None:
    canvas.patch[y - canvas.top, x - canvas.left] = 255 if lesion else 0


def stamp(canvas: Region, clicks: Sequence[Click], before: Region) -> None:
    """Sets the clicked pixels. A border click also needs a neighbour outside the lesion: if possible, the old one."""
    for kind, x, y in clicks:
        put(canvas, x, y, kind != "outside")
    taken = {(x, y) for kind, x, y in clicks if kind != "outside"}
    for click in clicks:
        free = [pixel for pixel in neighbours(click) if pixel not in taken]
        if free and not honours(canvas, click):
            put(canvas, *min(free, key=lambda pixel: covers(before, *pixel)), False)
