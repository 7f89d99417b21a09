"""The pictures of a view in the report of `track`: both photos with the same numbers, and crops of each place."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ..datasets.rows import Pair
from ..errors import DermsegError
from ..formats.encoding import picture_file
from ..maps.comparing import LARGER, NEW, NOT_SEEN, SMALLER
from ..tracking.changes import SUCCESSIVE
from ..tracking.measurements import Measurement, regions_by_number
from ..tracking.tracking_results import RANKS, LesionChange, PhotoPair, View, importance
from .numbered_photos import JPEG_QUALITY, NumberedPhoto, ReducedPhoto, outline_path

PHOTO_SIDE, CROP_SIDE = 1100, 150  # pixels
# A crop's side, over the lesion's diameter. Where one photo lacks the lesion, only its neighbours show the place.
FIELD, WIDE_FIELD = 3.5, 7
LEAST_FIELD = 48  # pixels of the photo
NOTABLE = (NEW, LARGER, SMALLER, NOT_SEEN)
MOST_NOTABLE, MOST_OTHERS = 60, 24  # lesions with crops, for each two photos; they keep the page's size flat


class Crop(NamedTuple):
    jpeg: bytes
    outline: str  # an SVG path; empty where the photo does not list the lesion


class CropPair(NamedTuple):
    change: LesionChange
    crops: dict[str, Crop]  # by the photo's name; filled as each photo is read


class PairSection(NamedTuple):
    photo_pair: PhotoPair
    counts: dict[str, int]  # of its lesions, by their change
    photos: dict[str, NumberedPhoto]  # by name
    notable: list[CropPair]
    others: list[CropPair]


class ViewSection(NamedTuple):
    view: View
    pairs: list[PairSection]  # the latest first
    overall: list[CropPair]


def notable_count(photo_pair: PhotoPair) -> int:
    return sum(change.row["change"] in NOTABLE for change in photo_pair.changes)


def is_worth_showing(photo_pair: PhotoPair) -> bool:
    """Not two photos that only link a few unchanged lesions which the visit between them missed."""
    only_links = all(change.pair.before.measures and change.pair.after.measures for change in photo_pair.changes)
    return photo_pair.pair.kind == SUCCESSIVE or not only_links or notable_count(photo_pair) > 0


def to_crop(change: LesionChange, is_later: bool) -> NDArray[Any]:
    """From a photo's pixels to the crop's. The earlier photo is zoomed and turned to match the later one."""
    place = change.place
    earlier_diameter = change.pair.before.measures.get("diameter", 0) * place.zoom
    diameter = max(earlier_diameter, change.pair.after.measures.get("diameter", 0))
    field = FIELD if change.pair.before.measures and change.pair.after.measures else WIDE_FIELD
    zoom = CROP_SIDE / max(field * diameter, LEAST_FIELD)
    if is_later:
        matrix = cv2.getRotationMatrix2D(place.after, 0, zoom)
    else:
        matrix = cv2.getRotationMatrix2D(place.before, -place.turn, zoom * place.zoom)
    matrix[:, 2] += CROP_SIDE / 2 - np.array(place.after if is_later else place.before)
    return np.asarray(matrix)


def crop_pairs(changes: Sequence[LesionChange], kinds: Sequence[str], most: int) -> list[CropPair]:
    chosen = [change for change in changes if change.row["change"] in kinds]
    chosen.sort(key=lambda change: importance(change.row), reverse=True)
    return [CropPair(change, {}) for change in chosen[:most]]


def pair_section(photo_pair: PhotoPair) -> PairSection:
    found = Counter(change.row["change"] for change in photo_pair.changes)
    others = [kind for kind in reversed(RANKS) if kind not in NOTABLE]
    counts = {kind: found[kind] for kind in (*NOTABLE, *others) if found[kind]}
    notable = crop_pairs(photo_pair.changes, NOTABLE, MOST_NOTABLE)
    return PairSection(photo_pair, counts, {}, notable, crop_pairs(photo_pair.changes, others, MOST_OTHERS))


def draw_photo(
    photo: Pair, one: Measurement, view: View, sections: Sequence[PairSection], places: Sequence[CropPair]
) -> None:
    """Reads one photo, and adds its pictures to the sections and the places that show it."""
    regions = regions_by_number(photo, one.photo_rows)
    shape = next(iter(regions.values())).shape
    sides = [place.change.pair.after.sighting.image == photo.name for place in places]
    matrices = [to_crop(place.change, is_later) for place, is_later in zip(places, sides, strict=True)]
    zooms = [math.hypot(*matrix[0, :2]) for matrix in matrices]
    reduced = ReducedPhoto.read(photo.image, shape, max([PHOTO_SIDE / max(shape), *zooms]))
    numbers = view.numbers[photo.name]
    for section in sections:
        changes = {change.number: change.row["change"] for change in section.photo_pair.changes}
        marks = [(numbers[own], region, changes.get(numbers[own], "")) for own, region in regions.items()]
        section.photos[photo.name] = reduced.numbered(PHOTO_SIDE, marks)
    for place, is_later, matrix in zip(places, sides, matrices, strict=True):
        measures = (place.change.pair.after if is_later else place.change.pair.before).measures
        outline = outline_path(regions[measures["lesion"]], matrix) if measures else ""
        jpeg = picture_file(reduced.warped(matrix, (CROP_SIDE, CROP_SIDE)), ".jpg", JPEG_QUALITY)
        place.crops[photo.name] = Crop(jpeg, outline)


def view_section(view: View, shown: Sequence[PhotoPair], photos: Mapping[str, Pair]) -> ViewSection:
    """`shown` are the pairs of photos that get pictures. The photos are read one at a time."""
    sections = [pair_section(photo_pair) for photo_pair in shown]
    overall = crop_pairs(view.overall, NOTABLE, MOST_NOTABLE)
    places = [*overall, *(place for section in sections for place in (*section.notable, *section.others))]
    measurements = {}  # these three by the photo's name
    sections_of = defaultdict(list)
    places_of = defaultdict(list)
    for section in sections:
        for one in (section.photo_pair.pair.before, section.photo_pair.pair.after):
            measurements[one.sighting.image] = one
            sections_of[one.sighting.image].append(section)
    for place in places:
        for one in (place.change.pair.before, place.change.pair.after):
            measurements[one.sighting.image] = one
            places_of[one.sighting.image].append(place)
    for name, one in measurements.items():
        if one.photo_rows:
            with suppress(DermsegError):  # The file has gone since it was matched.
                draw_photo(photos[name], one, view, sections_of[name], places_of[name])
    return ViewSection(view, sections[::-1], overall)
