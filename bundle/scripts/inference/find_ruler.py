"""The public `find_ruler`: reads a photo at a size that is quick to search, and gives its ruler in full-size pixels."""

import math
from dataclasses import replace

import cv2
import numpy as np

from ..formats.photos import Photo, Source, read_photo
from ..imaging.arrays import Pixels, from_landscape
from ..imaging.rulers import Ruler, ruler_in
from ..imaging.scales import Point

__all__ = ["Ruler", "find_ruler"]

ENOUGH_PIXELS = 2_400_000  # A larger photo is halved while it keeps this many, which makes decoding faster.


def grey_of(photo: Photo) -> Pixels:
    """Upright, and reduced if the photo is large."""
    if photo.pixels.shape[:2] == photo.shape:
        return np.asarray(cv2.cvtColor(photo.pixels, cv2.COLOR_RGB2GRAY))
    step = 2 ** max(0, int(math.log(math.prod(photo.shape) / ENOUGH_PIXELS, 4)))
    size = max(1, min(photo.shape) // step), max(photo.shape) // step
    return from_landscape(cv2.cvtColor(read_photo(photo.source, size).pixels, cv2.COLOR_RGB2GRAY), photo.shape)


def find_ruler(photo: Source | Photo, near: Point | None = None) -> Ruler | None:
    """Finds a metric ruler in a photo. It gives None if there is none, or if there is any doubt.

    Parameters
    ----------
    photo
        A path, a PIL image or an array, as for `segment`.
    near
        The lesion's centre (x, y), in pixels. On a slanted or bent ruler, the ten spacings nearest to it are
        measured. Without it, the spacing is the mean of the whole ruler.

    Returns
    -------
    Ruler or None
        `mm_per_pixel` gives the scale. `tick_px`, `ticks` and `ends` are in pixels of the photo as a viewer shows it.

    Examples
    --------
    >>> ruler = dermseg.find_ruler("photo.jpg")
    >>> mm_per_pixel = ruler.mm_per_pixel(0.1) if ruler else None  # a dermatoscope's ticks are 0.1 mm apart
    """
    whole = photo if isinstance(photo, Photo) else read_photo(photo)
    grey = grey_of(whole)
    step = max(whole.shape) / max(grey.shape)
    near_in_grey = None if near is None else (near[0] / step, near[1] / step)
    ruler = ruler_in(grey, near_in_grey)
    if not ruler:
        return None
    ticks = ((np.array(ruler.ticks) + 0.5) * step - 0.5).round(2)
    return replace(ruler, tick_px=ruler.tick_px * step, ticks=tuple((x, y) for x, y in ticks.tolist()))
