"""Finds the spots of a wide photo with the network `spots`, and tells them from hair and the grain of the skin."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from ..imaging.arrays import Pixels
from .contrast import Contrast, contrast_at
from .dark_blobs import Blobs
from .pictures import Floats, Picture, nearest

Network: TypeAlias = Callable[[Pixels], NDArray[Any]]  # from one tile's pixels to their probabilities

TILE = (192, 256)
MARGIN = 12  # The network sees too little around a tile's outer pixels, so the next tile covers those.
FAR = 1 / 3  # the scale of the second pass, which finds the lesions that are too large for the first
LARGE = 36  # pixels across in the working picture; from here on, the second pass draws a lesion better
MEDIUM = 15  # From here on, the second pass adds the lesions that the first missed.
SURE = 0.9  # A spot has a pixel with this probability.

CLEAR = 5  # the clarity from which a spot of 10 pixels is listed; hair and follicles seldom reach it
# Hair seldom has this depth, or this depth times width. So such a spot is listed even in rough or crowded skin.
DEEP, PLAIN = 0.4, 3.5


@dataclass(frozen=True)
class Spot:
    """Places and lengths are in pixels of the photo."""

    centre: Floats
    diameter: float  # of a disc with its area
    contrast: Contrast
    probabilities: Floats  # in a window around the spot
    corners: Floats  # the centres of that window's first and last pixel

    @property
    def conspicuity(self) -> float:
        return self.contrast.depth * self.diameter

    def is_clear_in(self, picture: Picture) -> bool:
        """Whether it is a lesion, and not hair or the skin's grain. The smaller it is, the clearer it must be."""
        width = self.diameter * picture.scale
        stands_out = self.contrast.clarity * math.sqrt(width / 10) >= CLEAR
        return stands_out or self.contrast.depth >= DEEP or self.contrast.depth * width >= PLAIN


def find_spots(network: Network, picture: Picture, blobs: Blobs) -> list[Spot]:
    """All spots, clear or not."""
    far = picture.scaled(FAR)
    from_far = list(spots_in(tiled_probabilities(network, far.pixels), far, least_diameter=MEDIUM * FAR))
    from_near = list(spots_in(tiled_probabilities(network, picture.pixels, blobs), picture))
    large = [spot for spot in from_far if spot.diameter * picture.scale > LARGE]
    found = large + outside_of(large, from_near)
    # From near, a mole with a soft edge can pass for a shadow. But from far, a number in ink can pass for a mole.
    moles = [
        spot for spot in from_far if spot.contrast.depth > 0.14 and spot.contrast.redder > 0.7 * spot.contrast.darker
    ]
    return found + apart_from(found, moles)


def outside_of(known: list[Spot], spots: list[Spot]) -> list[Spot]:
    """The spots whose centres lie in none of the known ones."""
    if not known or not spots:
        return spots
    gaps, closest = nearest(centres_of(spots), centres_of(known), 3)
    reaches = 0.6 * np.array([spot.diameter for spot in known])[closest]
    return [spot for spot, is_outside in zip(spots, (gaps > reaches).all(1), strict=True) if is_outside]


def apart_from(known: list[Spot], spots: list[Spot]) -> list[Spot]:
    """The spots that neither lie in a known one nor hold one."""
    if not known or not spots:
        return spots
    gaps = nearest(centres_of(spots), centres_of(known))[0][:, 0]
    return outside_of(known, [spot for spot, gap in zip(spots, gaps, strict=True) if gap > 0.6 * spot.diameter])


def centres_of(spots: list[Spot]) -> Floats:
    return np.array([spot.centre for spot in spots]).reshape(-1, 2)


def tile_spans(length: int, tile: int) -> Iterator[tuple[int, slice]]:
    """Where each tile starts along one side, and the part of that side for which it is the best tile."""
    count = max(1, math.ceil((length - 2 * MARGIN) / (tile - 2 * MARGIN)))
    starts = np.linspace(0, length - tile, count).round().astype(int)
    seams = [0, *((starts[1:] + starts[:-1] + tile) // 2), length]
    for index, start in enumerate(starts):
        yield int(start), slice(seams[index], seams[index + 1])


def tiled_probabilities(network: Network, pixels: Pixels, blobs: Blobs | None = None) -> Floats:
    """With `blobs`, it saves the time of the tiles that have none, such as those of a plain backdrop."""
    height, width = pixels.shape[:2]
    below, beside = max(0, TILE[0] - height), max(0, TILE[1] - width)
    padded = np.asarray(cv2.copyMakeBorder(pixels, 0, below, 0, beside, cv2.BORDER_REFLECT), np.uint8)
    probabilities = np.zeros(padded.shape[:2], np.float32)
    for top, rows in tile_spans(padded.shape[0], TILE[0]):
        for left, columns in tile_spans(padded.shape[1], TILE[1]):
            if blobs and not blobs.has_one_in(top, left, TILE):
                continue
            tile = network(np.ascontiguousarray(padded[top : top + TILE[0], left : left + TILE[1]]))
            own = tile[rows.start - top : rows.stop - top, columns.start - left : columns.stop - left]
            probabilities[rows, columns] = own
    return probabilities[:height, :width]


def spots_in(
    probabilities: Floats, picture: Picture, least_diameter: float = 0, origin: tuple[int, int] = (0, 0)
) -> Iterator[Spot]:
    """`origin` is the x and y in the picture at which the probabilities start."""
    is_spot = (probabilities > 0.5).view(np.uint8)
    # Following the borders takes a tenth of the time of labelling every pixel.
    for border in cv2.findContours(is_spot, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(border)
        top, left = max(y - 1, 0), max(x - 1, 0)
        window = np.s_[top : y + height + 1, left : x + width + 1]
        body = cv2.drawContours(np.zeros_like(is_spot[window]), [border], 0, 1, cv2.FILLED, offset=(-left, -top))
        moments = cv2.moments(body)
        diameter = 2 * math.sqrt(moments["m00"] / math.pi)
        own = probabilities[window] * (body >= is_spot[window])  # without any other spot in the window
        if diameter < least_diameter or own.max() < SURE:
            continue
        centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + (left, top) + origin
        contrast = contrast_at(picture.pixels, centre, diameter)
        corners = np.array([(left, top), (left + own.shape[1] - 1, top + own.shape[0] - 1)], float) + origin
        yield Spot(picture.to_photo(centre), diameter / picture.scale, contrast, own, picture.to_photo(corners))
