"""One lesion's photos at one scale, centred on the lesion, and turned to match where that can be told."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ..datasets.rows import Pair
from ..errors import DermsegError
from ..formats.encoding import picture_file
from ..imaging.arrays import Pixels
from ..tracking.measurements import Measurement, regions_by_number
from .numbered_photos import JPEG_QUALITY, NumberedPhoto, ReducedPhoto, outline_path

SIDE = 240  # of a picture, in pixels
NUMBERED_SIDE = 480
FIELD = 1.5  # a picture's side, over the largest diameter of the lesion
ANGLES, RINGS = 72, 10  # of the pattern that is matched
LEAST_MATCH, LEAST_LEAD = 0.55, 0.15  # the best turn's correlation, and its lead over any turn 40 degrees or more away


class CloseUp(NamedTuple):
    jpeg: bytes
    outline: str  # an SVG path, in the picture's pixels
    pattern: NDArray[Any]  # by angle: the outline and the pigment, whatever the lesion's size
    turn: float | None = None  # degrees clockwise that match it to the others; None if that cannot be told


def pattern_of(pixels: Pixels, mask: Pixels) -> NDArray[Any]:
    radius = 1.5 * math.sqrt(cv2.countNonZero(mask) / math.pi)
    both = np.dstack([mask, cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)]).astype(np.float32)
    soft = cv2.GaussianBlur(both, (0, 0), max(0.5, radius / 40))
    polar = cv2.warpPolar(soft, (RINGS, ANGLES), (SIDE / 2,) * 2, radius, cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS)
    polar = polar - polar.mean(0)
    # The constant keeps the pixels' steps around a round, even lesion from passing for a pattern.
    return np.asarray(polar / np.sqrt(2 * ((polar**2).sum((0, 1)) + ANGLES * RINGS * np.array([10, 1]) ** 2)))


def turn_between(pattern: NDArray[Any], other: NDArray[Any]) -> float | None:
    """The degrees clockwise that lay `pattern` on `other`. An oval fits both ways round, and so gives None."""
    spectrum = np.fft.rfft(other, axis=0) * np.fft.rfft(pattern, axis=0).conj()
    match = np.fft.irfft(spectrum.sum((1, 2)))
    best = int(match.argmax())
    rival = np.roll(match, -best)[ANGLES // 9 : -(ANGLES // 9) + 1].max()
    return best * 360 / ANGLES if match[best] > max(LEAST_MATCH, rival + LEAST_LEAD) else None


def close_up(photo: Pair, one: Measurement, field_mm: float | None) -> CloseUp:
    """Without a scale, the lesion fills the picture."""
    row = one.measures
    scale = row.get("mm_per_pixel")
    field = field_mm / scale if scale and field_mm else FIELD * row["diameter"]  # in the photo's pixels
    region = regions_by_number(photo, one.photo_rows)[row["lesion"]]
    reduced = ReducedPhoto.read(photo.image, region.shape, SIDE / field)
    zoom = np.full(2, SIDE / field)
    if row.get("scale_source") == "file" and reduced.spacing:  # Its pixels may not be square.
        zoom *= np.array(reduced.spacing[::-1]) / scale
    to_picture = np.c_[np.diag(zoom), SIDE / 2 - zoom * (row["centre_x"], row["centre_y"])]
    picture = reduced.warped(to_picture, (SIDE, SIDE))
    from_patch = to_picture @ np.array([[1, 0, region.left], [0, 1, region.top], [0, 0, 1]])
    mask = (cv2.warpAffine(region.patch, from_patch, (SIDE, SIDE)) > 127) * np.uint8(255)
    jpeg = picture_file(picture, ".jpg", JPEG_QUALITY)
    return CloseUp(jpeg, outline_path(region, to_picture), pattern_of(picture, mask))


def with_numbers(photo: Pair, one: Measurement) -> NumberedPhoto | None:
    """For a photo in which the table does not point out one lesion, so that the user can look up its number."""
    try:
        regions = regions_by_number(photo, one.photo_rows)
        shape = next(iter(regions.values())).shape
        reduced = ReducedPhoto.read(photo.image, shape, NUMBERED_SIDE / max(shape))
    except DermsegError:  # The file has gone since it was measured.
        return None
    return reduced.numbered(NUMBERED_SIDE, [(number, region, "") for number, region in regions.items()])


def field_of(series: Sequence[Measurement]) -> float | None:
    """The pictures' side in millimetres. A doubtful mask sets it only if there is no other."""
    scaled = [one for one in series if one.measures.get("diameter_mm")]
    sure = [one for one in scaled if not one.doubt]
    return max((FIELD * one.measures["diameter_mm"] for one in sure or scaled), default=None)


def turn_to_match(picture: CloseUp, earlier: Sequence[CloseUp]) -> float | None:
    """The nearest earlier picture that it clearly matches decides. The first picture is not turned."""
    for other in reversed(earlier):
        turn = turn_between(picture.pattern, other.pattern)
        if turn is not None:
            return (turn + (other.turn or 0)) % 360
    return None if earlier else 0


def strip_of(series: Sequence[Measurement], photos: Mapping[str, Pair]) -> list[CloseUp | None]:
    """A picture for each measurement that has a lesion."""
    strip: list[CloseUp | None] = []
    earlier: list[CloseUp] = []
    field_mm = field_of(series)
    for one in series:
        try:
            picture = close_up(photos[one.sighting.image], one, field_mm) if one.measures else None
        except DermsegError:  # The file has gone since it was measured.
            picture = None
        if picture and not one.doubt:
            picture = picture._replace(turn=turn_to_match(picture, earlier))
            earlier.append(picture)
        strip.append(picture)
    return strip
