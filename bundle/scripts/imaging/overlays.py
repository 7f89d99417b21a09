"""Pictures for people to look at. They are made from pixels alone, so no metadata of the photo reaches them."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..errors import UsageError
from .arrays import Mask, Pixels
from .outline import Region

# From Okabe and Ito's palette, whose colours stay apart in every common kind of colour blindness.
FOUND, MISSED, EXTRA = (0, 114, 178), (213, 94, 0), (240, 228, 66)
TINT = 0.5
OUTLINE = (0, 255, 0)
PIXELS_A_LINE = 1000  # The line is a thousandth of the longer side: about one pixel when the photo fills a screen.
CROP_MARGIN = 0.1  # of the box's longer side
LARGEST_CROP = 8192


def borders_of(patch: Pixels, offset: tuple[int, int] = (0, 0)) -> Sequence[NDArray[Any]]:
    return cv2.findContours(patch, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=offset)[0]


def comparison(pixels: Pixels, predicted: Mask, truth: Mask) -> Pixels:
    """The photo with lesion pixels that were found, those that were missed, and skin that was taken for lesion."""
    picture, paint = np.array(pixels, order="C"), np.array(pixels, order="C")
    kinds = {FOUND: predicted & truth, MISSED: truth & ~predicted, EXTRA: predicted & ~truth}
    # Filling outlines is several times as fast as NumPy's masked assignment.
    borders = {colour: borders_of(np.ascontiguousarray(where).view(np.uint8)) for colour, where in kinds.items()}
    for colour, found in borders.items():
        cv2.drawContours(paint, found, -1, colour, cv2.FILLED)
    cv2.addWeighted(paint, TINT, picture, 1 - TINT, 0, dst=picture)
    for colour, found in borders.items():  # A tint alone can pass for skin.
        cv2.drawContours(picture, found, -1, colour)
    return picture


def draw_outline(picture: Pixels, region: Region) -> None:
    """In place, for a caller that has no further use for a large photo."""
    if region.patch.size:
        borders = borders_of(region.patch, (region.left, region.top))
        cv2.drawContours(picture, borders, -1, OUTLINE, max(1, round(max(region.shape) / PIXELS_A_LINE)))


def draw_scale_bar(picture: Pixels, mm_per_pixel: float) -> None:
    """In place, at the bottom left: a bar of a round length, up to a fifth of the picture's width."""
    height, width = picture.shape[:2]
    most = width / 5 * mm_per_pixel
    power = 10 ** math.floor(math.log10(most))
    length = max(step * power for step in (1, 2, 5) if step == 1 or step * power <= most)
    unit = max(2, round(max(height, width) / 200))
    left, bottom = 3 * unit, height - 3 * unit
    right = left + round(length / mm_per_pixel)
    font = cv2.FONT_HERSHEY_SIMPLEX, unit / 6
    text, stroke = f"{length:g} mm", max(1, unit // 3)
    text_width, text_height = cv2.getTextSize(text, *font, stroke)[0]
    corner = max(right, left + text_width) + unit, bottom - 3 * unit - text_height
    cv2.rectangle(picture, (left - unit, bottom + unit), corner, (0, 0, 0), cv2.FILLED)
    cv2.putText(picture, text, (left, bottom - 2 * unit), *font, (255, 255, 255), stroke, cv2.LINE_AA)
    picture[bottom - unit : bottom, left:right] = 255


def outlined(pixels: Pixels, region: Region) -> Pixels:
    picture = np.array(pixels, order="C")
    draw_outline(picture, region)
    return picture


def check_crop(margin: float, size: int | None) -> None:
    if not 0 <= margin < math.inf:
        raise UsageError(f"a crop's margin is a share of the lesion's longer side, 0 or more, not {margin}")
    if size is not None and not (isinstance(size, int | np.integer) and 0 < size <= LARGEST_CROP):
        raise UsageError(f"a crop's size is its side in pixels, from 1 to {LARGEST_CROP}, not {size}")


def around(region: Region, margin: float = CROP_MARGIN, square: bool = False) -> tuple[slice, slice]:
    """The lesion's box with a margin, as far as the frame allows.

    A square moves to stay in the frame. It comes back oblong only if the lesion is longer than the frame's short side.
    """
    longer = max(region.patch.shape)
    extra = round(margin * longer)
    side = max(longer, min(longer + 2 * extra, *region.shape))

    def with_margin(span: slice, length: int) -> slice:
        if not square:
            return slice(max(0, span.start - extra), min(length, span.stop + extra))
        start = max(0, min((span.start + span.stop - side) // 2, length - side))
        return slice(start, min(length, start + side))

    return with_margin(region.window[0], region.shape[0]), with_margin(region.window[1], region.shape[1])


def squared(piece: Pixels, size: int | None) -> Pixels:
    """Padded with black where the frame ended, so that the lesion keeps its proportions."""
    rows, columns = (max(piece.shape[:2]) - length for length in piece.shape[:2])
    borders = rows // 2, rows - rows // 2, columns // 2, columns - columns // 2
    square = cv2.copyMakeBorder(piece, *borders, cv2.BORDER_CONSTANT) if rows or columns else piece
    if size:
        square = cv2.resize(
            square, (size, size), interpolation=cv2.INTER_AREA if size < len(square) else cv2.INTER_CUBIC
        )
    return np.asarray(square, np.uint8)


def cut_out(
    pixels: Pixels, region: Region, margin: float = CROP_MARGIN, square: bool = False, size: int | None = None
) -> Pixels:
    """The region's crop, or the whole photo if it is empty; it may be a view of `pixels`. A `size` makes it square."""
    check_crop(margin, size)
    square = square or size is not None
    piece = pixels[around(region, margin, square)] if region.patch.size else pixels
    return squared(piece, size) if square else piece


def cut_out_mask(region: Region, margin: float = CROP_MARGIN, square: bool = False, size: int | None = None) -> Pixels:
    """The mask that goes with `cut_out`'s picture, as 0 and 255."""
    check_crop(margin, size)
    square = square or size is not None
    rows, columns = around(region, margin, square)
    shape = rows.stop - rows.start, columns.stop - columns.start
    piece = Region(region.patch, region.top - rows.start, region.left - columns.start, shape).pixels()
    return np.asarray((squared(piece, size) > 127) * np.uint8(255)) if square else piece
