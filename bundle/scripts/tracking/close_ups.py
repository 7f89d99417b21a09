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
from ..formats.photos import read_photo
from ..imaging.arrays import Pixels, from_landscape
from ..imaging.outline import Region
from ..inference.photo_outputs import Row
from .measurements import Measurement

SIDE = 240  # of a picture, in pixels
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


def close_up(pair: Pair, row: Row, field_mm: float | None) -> CloseUp:
    """Without a scale, the lesion fills the picture."""
    scale = row.get("mm_per_pixel")
    reach = field_mm / scale if scale and field_mm else FIELD * row["diameter"]
    whole = Region.of(pair.by(pair.annotators.index(row["annotator"])).read_mask())
    region = min(whole.parts(), key=lambda part: math.dist((part.left, part.top), (row["box_x"], row["box_y"])))
    step = 2 ** max(0, int(math.log2(reach / SIDE)))
    photo = read_photo(pair.image, (math.ceil(min(whole.shape) / step), math.ceil(max(whole.shape) / step)))
    pixels = from_landscape(photo.pixels, photo.shape)

    zoom = np.full(2, SIDE / reach)
    if row.get("scale_source") == "file" and photo.spacing:  # Its pixels may not be square.
        zoom *= np.array(photo.spacing[::-1]) / scale
    shift = SIDE / 2 - zoom * (row["centre_x"], row["centre_y"])

    def placed(picture: Pixels, size: Sequence[float], corner: Sequence[int], outside: int) -> Pixels:
        """`size` is what the picture covers, and `corner` where it starts, as x and y in the photo's pixels."""
        stretch = np.array(size) / picture.shape[1::-1]
        matrix = np.c_[np.diag(zoom * stretch), shift + zoom * (corner + (stretch - 1) / 2)]
        return np.asarray(cv2.warpAffine(picture, matrix, (SIDE, SIDE), borderValue=(outside,) * 3), np.uint8)

    picture = placed(pixels, photo.shape[::-1], (0, 0), 128)
    mask = (placed(region.patch, region.patch.shape[::-1], (region.left, region.top), 0) > 127) * np.uint8(255)
    borders = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    outline = "".join(f"M{' '.join(map(str, cv2.approxPolyDP(one, 0.7, True).ravel()))}z" for one in borders)
    return CloseUp(picture_file(picture, ".jpg", 80), outline, pattern_of(picture, mask))


def field_of(series: Sequence[Measurement]) -> float | None:
    """The pictures' side in millimetres. A doubtful mask sets it only if there is no other."""
    scaled = [one for one in series if one.measures.get("diameter_mm")]
    sure = [one for one in scaled if not one.doubt]
    return max((FIELD * one.measures["diameter_mm"] for one in sure or scaled), default=None)


def strip_of(series: Sequence[Measurement], pairs: Mapping[str, Pair]) -> list[CloseUp | None]:
    """A picture for each measurement that has a mask. Each is matched to an earlier one, the nearest first."""
    strip: list[CloseUp | None] = []
    earlier: list[CloseUp] = []
    field_mm = field_of(series)
    for one in series:
        try:
            picture = close_up(pairs[one.sighting.image], one.measures, field_mm) if one.measures else None
        except DermsegError:  # The file has gone since it was measured.
            picture = None
        if picture and not one.doubt:
            turns = ((turn_between(picture.pattern, other.pattern), other.turn or 0) for other in earlier[::-1])
            turn = next(((own + before) % 360 for own, before in turns if own is not None), None) if earlier else 0
            picture = picture._replace(turn=turn)
            earlier.append(picture)
        strip.append(picture)
    return strip
