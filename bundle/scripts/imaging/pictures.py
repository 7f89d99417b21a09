"""Pictures for people to look at. They are made from pixels alone, so no metadata of the photo reaches them."""

import cv2
import numpy as np

from .arrays import Mask, Pixels
from .outline import Region

# As in DSNet's paper.
TRUE_POSITIVE, FALSE_NEGATIVE, FALSE_POSITIVE = (0, 200, 0), (230, 0, 0), (255, 225, 0)
CROP_MARGIN = 0.1  # of the box's longer side


def comparison(pixels: Pixels, predicted: Mask, truth: Mask) -> Pixels:
    picture = np.array(pixels, order="C")
    for where, colour in (
        (predicted & truth, TRUE_POSITIVE),
        (truth & ~predicted, FALSE_NEGATIVE),
        (predicted & ~truth, FALSE_POSITIVE),
    ):
        picture[where] = 0.55 * picture[where] + 0.45 * np.array(colour)
    return picture


def outlined(pixels: Pixels, region: Region) -> Pixels:
    picture = np.array(pixels, order="C")
    if region.patch.size:
        offset = region.left, region.top
        contours = cv2.findContours(region.patch, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=offset)[0]
        cv2.drawContours(picture, contours, -1, TRUE_POSITIVE, max(1, round(max(region.shape) / 300)), cv2.LINE_AA)
    return picture


def around(region: Region, margin: float = CROP_MARGIN) -> tuple[slice, slice]:
    """The lesion's box with a margin, as far as the frame allows."""
    extra = round(margin * max(region.patch.shape))
    rows, columns = (slice(max(0, span.start - extra), span.stop + extra) for span in region.window)
    return rows, columns
