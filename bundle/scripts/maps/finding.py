"""Finds every lesion in a wide photo."""

import math
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import DermsegError, UsageError
from ..formats.photos import Photo, Source, stretched
from ..formats.snapshots import snapshot_of
from ..imaging.lesion_list import LesionList
from ..imaging.measures import greatest_diameter
from ..imaging.outline import Region
from ..imaging.outline_bending import covers
from ..inference.confidence import estimate
from ..inference.lesion import Lesion
from ..inference.photo_outline import Outline
from ..inference.segmenter import Segmenter, default_segmenter
from ..inference.status import NOT_SKIN, SWAPPED_CHANNELS, TRY_WIDE, is_bgr_array
from ..storage.model_files import bundle_root
from ..wording import counted
from .dark_blobs import find_blobs
from .min_size import MinSize
from .missed_moles import overlooked_spots
from .pictures import Picture, read_wide_photo
from .spot_detection import Spot, centres_of, find_spots
from .spot_outlines import CONFIDENCE_WEIGHTS, closer_outline, confidence_evidence, first_outline

MOST_BY_DEFAULT = 100
ALWAYS_LISTED = 2.5  # depth times diameter in the working picture; a mole reaches it, and a freckle seldom does
MOST_CLOSER_LOOKS = 24  # Each takes as long as a tile.
LEAST_CLOSE_UP = 0.02  # the share of the frame that a close-up's lesion covers
MOST_SPOTS_IN_CLOSE_UP = 40
MOST_SPOTS_WITHIN = 12  # An outline that holds more spots is a limb or a back.
SURE_OF_CLOSE_UP = 0.7  # the confidence of `lite`; its large outlines stayed under 0.6 on 33 wide photos

CLOSE_UP = "the photo looks like a close-up, so only its one lesion is outlined"
MAY_BE_CLOSE_UP = "the photo may be a close-up of one large lesion; if so, outline it without --wide"
LEFT_OUT = "{} left out; --min-size 0 lists them all"
NO_SPOT = "no spot was found"
NONE_SO_LARGE = "no spot is as large as {}"


class WideSegmenter(Segmenter):
    """Finds the spots of wide photos with the model `spots`. `lite` outlines the most conspicuous ones."""

    def __init__(self, min_size: MinSize | str | float | None = None) -> None:
        super().__init__(bundle_root() / "models" / "spots.onnx")
        self.min_size = None if min_size is None else MinSize.parse(min_size)
        self._lite = default_segmenter()
        self.label = f"spots {zlib.crc32(f'{self.label} {self._lite.label}'.encode()):08x}"

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(WideSegmenter, self.min_size), ()

    def __call__(self, photo: Source, *, at: ArrayLike | None = None) -> Lesion:
        if at is not None:
            return self._lite(photo, at=at)
        return Lesion(self.outline(self.read(snapshot_of(photo))))

    def read(self, source: Source, checksum: bool = False) -> Photo:
        return read_wide_photo(source, checksum)

    def outline(self, photo: Photo, mm_per_pixel: float | None = None) -> Outline:
        """For a photo that `read` gave. Its lesions are numbered from the most conspicuous one on."""
        if mm_per_pixel is None and photo.spacing:
            mm_per_pixel = math.sqrt(math.prod(photo.spacing))
        least_diameter = self.min_size.in_pixels(mm_per_pixel) if self.min_size else 0
        picture = Picture.of(photo)
        spots = self.clear_spots(picture)
        close_up = self._as_close_up(photo, spots)
        if close_up and (close_up.confidence or 0) >= SURE_OF_CLOSE_UP:
            own_doubts = [doubt for doubt in close_up.reason.split("; ") if doubt and doubt != TRY_WIDE]
            return replace(close_up, photo=photo, status="review", reason="; ".join([CLOSE_UP, *own_doubts]))

        listed = spots if self.min_size else by_default(spots, picture)
        outlined = self._outlined(picture, listed)
        regions = [(region, confidence) for region, confidence in outlined if is_as_wide(region, least_diameter)]
        lesions = LesionList.from_regions(photo.shape, regions, "model")
        doubts = []
        if len(listed) < len(spots):
            doubts.append(LEFT_OUT.format(counted(len(spots) - len(listed), "faint spot was", "faint spots were")))
        if close_up:
            doubts.append(MAY_BE_CLOSE_UP)
        if not lesions:
            nothing = NONE_SO_LARGE.format(self.min_size) if spots else NO_SPOT
            return Outline(photo, lesions, 0.0, "review" if doubts else "no lesion", "; ".join([nothing, *doubts]))
        confidence = round(float(np.mean([lesion.confidence or 0 for lesion in lesions])), 3)
        return Outline(photo, lesions, confidence, "review" if doubts else "ok", "; ".join(doubts))

    def clear_spots(self, picture: Picture) -> list[Spot]:
        """Most conspicuous first."""
        blobs = find_blobs(picture)
        spots = [spot for spot in find_spots(self.probabilities, picture, blobs) if spot.is_clear_in(picture)]
        spots += overlooked_spots(self.probabilities, picture, blobs, spots)
        return sorted(spots, key=lambda spot: -spot.conspicuity)

    def _as_close_up(self, photo: Photo, spots: list[Spot]) -> Outline | None:
        """The outline that `lite` draws in the whole photo, if the photo may be a close-up."""
        if len(spots) > MOST_SPOTS_IN_CLOSE_UP:
            return None
        small = replace(photo, pixels=stretched(photo.pixels, photo.pixels.shape[:2], self._lite.spec.size))
        whole = Outline.from_probabilities(self._lite.probabilities(small.pixels), small, self._lite.spec)
        return whole if may_be_close_up(whole, spots) else None

    def _outlined(self, picture: Picture, spots: list[Spot]) -> Iterator[tuple[Region, float]]:
        centres = centres_of(spots)
        for index, spot in enumerate(spots):
            closer = None
            if index < MOST_CLOSER_LOOKS:
                closer = closer_outline(self._lite.probabilities, picture, spot, np.delete(centres, index, axis=0))
            confidence = estimate(confidence_evidence(spot, picture, closer is not None), CONFIDENCE_WEIGHTS)
            yield closer or first_outline(spot, picture.photo_shape), round(confidence, 3)


def by_default(spots: list[Spot], picture: Picture) -> list[Spot]:
    """As many as a person can review. Only faint spots are ever left out."""
    marked = sum(spot.conspicuity * picture.scale >= ALWAYS_LISTED for spot in spots)
    return spots[: max(MOST_BY_DEFAULT, marked)]


def is_as_wide(region: Region, least_diameter: float) -> bool:
    """By the diameter that lesions.csv gives."""
    return not least_diameter or greatest_diameter(region.patch) >= least_diameter


def may_be_close_up(whole: Outline, spots: list[Spot]) -> bool:
    """Whether `lite`, shown the whole photo, outlines something on skin that is far larger than any spot beside it."""
    region = whole.region
    if region.area < LEAST_CLOSE_UP * math.prod(region.shape) or NOT_SKIN in whole.reason:
        return False
    beside = [spot for spot in spots if not covers(region, *spot.centre.round().astype(int).tolist())]
    diameter = 2 * math.sqrt(region.area / math.pi)
    return len(spots) - len(beside) <= MOST_SPOTS_WITHIN and all(spot.diameter < diameter / 2 for spot in beside)


@lru_cache(maxsize=2)
def finder_for(min_size: MinSize | None) -> WideSegmenter:
    return WideSegmenter(min_size)


def find_lesions(
    photo: Source, *, min_size: float | str | None = None, mm_per_pixel: float | None = None
) -> list[Lesion]:
    """Finds every lesion in a wide photo, such as one of a back or a limb.

    Parameters
    ----------
    photo
        Anything that `segment` takes.
    min_size
        The smallest diameter to list, such as "2mm" or "12px". A plain number means millimetres if there is a scale,
        and pixels if not. With any size, 0 too, every spot of that size is listed. By default, faint spots are left
        out once the list has 100.
    mm_per_pixel
        The side of a pixel in millimetres. The default is the spacing in a DICOM or NIfTI file, if there is one.

    Returns
    -------
    list of Lesion
        Most conspicuous first: by how dark a lesion is, times its diameter. Each has its own number and confidence.
        A close-up gives its one lesion, and `reason` says so.

    Raises
    ------
    DermsegError
        If no lesion is found in an array that seems to be in OpenCV's order, BGR.

    Examples
    --------
    >>> [lesion.number for lesion in dermseg.find_lesions("photo.jpg")]
    [1]
    """
    if mm_per_pixel is not None and not 0 < mm_per_pixel < math.inf:
        raise UsageError(f"mm_per_pixel must be above 0, not {mm_per_pixel}")
    finder = finder_for(None if min_size is None else MinSize.parse(min_size))
    outline = finder.outline(finder.read(snapshot_of(photo)), mm_per_pixel)
    if not outline.lesions and is_bgr_array(outline.photo.source, outline.region):
        raise DermsegError(f"no lesion was found, but {SWAPPED_CHANNELS}")  # An empty list cannot carry a doubt.
    return [Lesion(part) for part in outline.parts()]
