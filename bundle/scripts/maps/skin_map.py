"""A photo as matching sees it: its lesions, and the fainter spots that also help to find one's way on the skin."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from ..errors import UsageError
from ..formats.photos import Photo, Source
from ..imaging.arrays import Mask, Pixels, Size
from ..imaging.measures import quick_measures
from ..imaging.outline import Region
from ..inference.lesion import Lesion, outline_of
from .body_parts import gaps_in
from .contrast import is_skin, rims_of
from .dark_blobs import find_blobs
from .pictures import (
    Floats,
    Indices,
    Picture,
    Places,
    as_complex,
    as_points,
    is_wide_photo,
    logarithm,
    nearest,
    read_wide_photo,
)
from .place_mapping import Bending

MOST_FRECKLES = 200
MOST_ANCHORS = 150  # A bending's time grows with the cube of its pairs.
THUMBNAIL_STEP = 24
FRECKLE_WEIGHT = 0.4  # in the order of the landmarks, since an unlisted blob may be no spot at all
FAINTEST = 0.04  # a freckle's depth
DEEPEST = 0.6  # What is darker, and is not listed, is ink or a shadow.
LEAST_DIAMETER = 6  # Blur makes every smaller spot look this wide.


class Landmarks(NamedTuple):
    """Most conspicuous first. Places and lengths are in pixels of the working picture."""

    places: Places
    diameters: Floats
    depths: Floats
    lesions: Indices  # the index of the lesion that each one is, or -1

    def at(self, indices: Indices | slice) -> "Landmarks":
        return Landmarks(self.places[indices], self.diameters[indices], self.depths[indices], self.lesions[indices])


@dataclass(frozen=True, eq=False)
class SkinMap:
    picture: Picture
    regions: list[Region]
    widths: Floats  # for each lesion, the diameter of a disc with its area, in pixels of the working picture
    landmarks: Landmarks

    @classmethod
    def read(cls, photo: Source, regions: Sequence[Region]) -> "SkinMap":
        """From a photo and one region for each of its lesions."""
        return cls.on(read_wide_photo(photo), regions)

    @classmethod
    def of(cls, lesions: Sequence[Lesion]) -> "SkinMap":
        """From one or more lesions of one photo."""
        outlines = [outline_of(lesion) for lesion in lesions]
        photo = outlines[0].photo
        if not all(is_same_photo(outline.photo, photo) for outline in outlines):
            raise UsageError("each list must hold the lesions of one photo")
        regions = [outline.without_specks for outline in outlines]
        return cls.on(photo if is_wide_photo(photo) else read_wide_photo(photo.source), regions)

    @classmethod
    def on(cls, photo: Photo, regions: Sequence[Region]) -> "SkinMap":
        if any(region.shape != photo.shape or not region.patch.size for region in regions):
            raise UsageError("each list must hold the lesions of one photo, and none of them may be empty")
        picture = Picture.of(photo)
        centres = picture.from_photo(np.array([centre_of(region) for region in regions]).reshape(-1, 2))
        widths = np.array([2 * math.sqrt(region.area / math.pi) for region in regions]) * picture.scale
        diameters = np.maximum(widths, LEAST_DIAMETER)
        rims = rims_of(picture.pixels, centres, diameters)
        skin = np.median(rims.skin, axis=0) if regions else None
        lesions = Landmarks(as_complex(centres), diameters, np.maximum(rims.depths, FAINTEST), np.arange(len(regions)))
        both = Landmarks(*map(np.concatenate, zip(lesions, freckles_of(picture, lesions, skin), strict=True)))
        ranks = both.diameters * both.depths * np.where(both.lesions < 0, FRECKLE_WEIGHT, 1)
        order = np.argsort(-ranks, kind="stable")
        return cls(picture, list(regions), widths, both.at(order))

    @property
    def shape(self) -> Size:
        """Of the working picture."""
        return self.picture.pixels.shape[0], self.picture.pixels.shape[1]

    @cached_property
    def green(self) -> Pixels:
        """The working picture's green, in which pigment shows best."""
        return np.asarray(cv2.extractChannel(self.picture.pixels, 1), np.uint8)

    @cached_property
    def gaps(self) -> Mask:
        """Between parts of the body, at a lower resolution."""
        return gaps_in(self.green)

    @cached_property
    def half_green(self) -> Floats:
        """The logarithm of green, at half the working picture's size."""
        return logarithm(np.asarray(cv2.pyrDown(self.green), np.uint8))

    @cached_property
    def thumbnail(self) -> Floats:
        """The logarithms of the colours, with one pixel for THUMBNAIL_STEP of the working picture."""
        size = [max(1, side // THUMBNAIL_STEP) for side in self.shape[::-1]]
        whole_cells = self.picture.pixels[: size[1] * THUMBNAIL_STEP, : size[0] * THUMBNAIL_STEP]
        return logarithm(np.asarray(cv2.resize(whole_cells, size, interpolation=cv2.INTER_AREA), np.uint8))

    def bending_to(self, other: "SkinMap", pairs: Indices) -> Bending:
        """From pairs of this photo's landmarks and the other's."""
        ours, theirs = spread_out(self.landmarks, pairs).T
        return Bending(self.landmarks.places[ours], other.landmarks.places[theirs], self.landmarks.diameters[ours])

    @cached_property
    def landmark_of(self) -> Indices:
        """For each lesion, its index among the landmarks."""
        own = np.flatnonzero(self.landmarks.lesions >= 0)
        return own[np.argsort(self.landmarks.lesions[own])]


def is_same_photo(first: Photo, second: Photo) -> bool:
    """Copies that were read at different sizes cannot be told apart, and pass."""
    if first is second or first.pixels.shape != second.pixels.shape:
        return True
    return np.array_equal(first.pixels, second.pixels)


def freckles_of(picture: Picture, lesions: Landmarks, skin: Floats | None) -> Landmarks:
    """The blobs that lie on skin and are no lesion."""
    centres, diameters, strengths = find_blobs(picture)
    rims = rims_of(picture.pixels, centres, diameters)
    fits = (rims.dark_shares < 0.1) & (rims.depths > FAINTEST) & (rims.depths < DEEPEST) & is_skin(rims.skin, skin)
    fits &= rims_of(picture.pixels, centres, 1.7 * diameters).unevenness < 1.2 * rims.depths
    if len(lesions.places) and len(centres):
        gaps, closest = nearest(centres, as_points(lesions.places))
        fits &= gaps[:, 0] > 0.7 * np.maximum(lesions.diameters[closest[:, 0]], diameters)
    kept = np.flatnonzero(fits)
    kept = kept[np.argsort(-(strengths * diameters)[kept], kind="stable")[:MOST_FRECKLES]]
    return Landmarks(as_complex(centres[kept]), diameters[kept], rims.depths[kept], np.full(len(kept), -1))


def centre_of(region: Region) -> tuple[float, float]:
    measures = quick_measures(region, None)
    return measures["centre_x"], measures["centre_y"]


def spread_out(landmarks: Landmarks, pairs: Indices) -> Indices:
    """At most MOST_ANCHORS of the pairs: the most conspicuous one in each cell of a grid."""
    pairs, cell = pairs[np.argsort(pairs[:, 0])], 20.0
    kept = pairs
    while len(kept) > MOST_ANCHORS:
        cells = np.round(landmarks.places[pairs[:, 0]] / cell)
        kept, cell = pairs[np.sort(np.unique(cells, return_index=True)[1])], 1.2 * cell
    return kept
