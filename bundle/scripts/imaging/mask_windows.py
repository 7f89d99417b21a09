"""Drawing on a part of a mask, without making an array of the photo's size."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import cv2
import numpy as np

from .arrays import Pixels, Size
from .outline import Region

Window: TypeAlias = tuple[slice, slice]  # rows, columns
NEIGHBOURS = np.ones((3, 3), np.uint8)


def cut(region: Region, window: Window) -> Pixels:
    """A copy of the region's pixels in any window."""
    rows, columns = window
    pixels = np.zeros((rows.stop - rows.start, columns.stop - columns.start), np.uint8)
    shared = overlap(region.window, window)
    pixels[within(shared, window)] = region.patch[within(shared, region.window)]
    return pixels


def overlap(first: Window, second: Window) -> Window:
    rows, columns = (
        slice(max(a.start, b.start), max(a.start, b.start, min(a.stop, b.stop)))
        for a, b in zip(first, second, strict=True)
    )
    return rows, columns


def within(inner: Window, outer: Window) -> Window:
    """`inner`, counted from the corner of `outer`."""
    rows, columns = (slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True))
    return rows, columns


def spanning(regions: Sequence[Region], points: Sequence[tuple[Any, ...]], margin: int, shape: Size) -> Window:
    """The smallest window that holds the regions, and the points (which end in x and y) with a margin."""
    boxes = [(r.top, r.left, r.window[0].stop, r.window[1].stop) for r in regions if r.patch.size]
    boxes += [(y - margin, x - margin, y + margin + 1, x + margin + 1) for *_, x, y in points]
    tops, lefts, bottoms, rights = zip(*boxes or [(0, 0, 0, 0)], strict=True)
    return slice(max(0, min(tops)), min(shape[0], max(bottoms))), slice(max(0, min(lefts)), min(shape[1], max(rights)))


def canvas_of(region: Region, window: Window) -> Region:
    """A copy to draw on, whose patch is the whole window."""
    return Region(cut(region, window), window[0].start, window[1].start, region.shape)


def copy_where(where: Region, source: Region, canvas: Region) -> None:
    shared = overlap(where.window, canvas.window)
    chosen = where.patch[within(shared, where.window)]
    if chosen.size:
        cv2.copyTo(cut(source, shared), chosen, canvas.patch[within(shared, canvas.window)])


def trimmed(region: Region) -> Region:
    return Region.around(region.patch, region.top, region.left, region.shape)


def padded(region: Region, margin: int) -> Region:
    """A copy to draw on, with a margin as far as the frame allows."""
    return canvas_of(region, widened(region.window, margin, region.shape))


def widened(window: Window, margin: int, shape: Size) -> Window:
    rows, columns = (
        slice(max(0, span.start - margin), min(side, span.stop + margin))
        for span, side in zip(window, shape, strict=True)
    )
    return rows, columns


def apart_from(region: Region, others: Region) -> Region:
    """The region without the pixels that lie on `others` or touch them, so that the two stay separate lesions."""
    if not touch(region, others):
        return trimmed(region)
    canvas = padded(region, 1)
    canvas.patch[cv2.dilate(cut(others, canvas.window), NEIGHBOURS) > 0] = 0
    return trimmed(canvas)


def difference(first: Region, second: Region) -> Region:
    """The pixels that are in only one of the two."""
    window = spanning([first, second], [], 0, first.shape)
    return Region.around(cut(first, window) ^ cut(second, window), window[0].start, window[1].start, first.shape)


def without(region: Region, removed: Region) -> Region:
    if not shared_area(region, removed):
        return region
    return Region.around(region.patch & ~cut(removed, region.window), region.top, region.left, region.shape)


def shared_area(first: Region, second: Region) -> int:
    window = overlap(first.window, second.window)
    return int(np.count_nonzero(cut(first, window) & cut(second, window)))


def touch(first: Region, second: Region) -> bool:
    """Whether the two overlap or have neighbouring pixels, corner to corner too."""
    if first.patch.size == 0 or second.patch.size == 0:
        return False
    window = overlap(widened(first.window, 1, first.shape), widened(second.window, 1, first.shape))
    pixels = cut(first, window)
    return bool(pixels.size and cut(second, window)[cv2.dilate(pixels, NEIGHBOURS) > 0].any())


def first_pixel(region: Region) -> tuple[int, int]:
    """The x and y of the leftmost pixel in the region's top row."""
    return region.left + int(region.patch[0].argmax()), region.top


def pieces_of(region: Region) -> list[Region]:
    """The separate pieces, from top to bottom. `connectedComponents` would need 96 MB for 24 megapixels."""
    if region.patch.size == 0:
        return []
    borders = cv2.findContours(region.patch, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    # The border of a hole runs the other way round, which gives it a positive area.
    outer_borders = [border for border in borders if cv2.contourArea(border, oriented=True) <= 0]
    if len(outer_borders) == 1:
        return [trimmed(region)]
    pieces = []
    for border in outer_borders:
        x, y, width, height = cv2.boundingRect(border)
        box = region.patch[y : y + height, x : x + width].copy()
        cv2.floodFill(box, None, (border[0, 0] - (x, y)).tolist(), 1, flags=8)
        pieces.append(Region((box == 1) * np.uint8(255), region.top + y, region.left + x, region.shape))
    return sorted(pieces, key=lambda piece: first_pixel(piece)[::-1])
