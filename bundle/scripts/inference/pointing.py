"""Outlines the lesion at a point, whatever its size.

The model looks at ever wider windows around the point. Of the outlines that hold the point and fit in their window,
the one with the highest confidence wins.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from ..formats.photos import read_photo
from ..imaging.arrays import Pixels, Size
from ..imaging.clicked_regions import main_region
from ..imaging.mask_windows import Window, overlap, widened
from ..imaging.outline import Region
from ..imaging.outline_bending import Click, covers
from ..imaging.polygons import union
from ..storage.model_spec import ModelSpec
from .click_network import Closeup, click_network
from .confidence import distinctness, estimate, evidence, thumbnail, weights_of
from .photo_outline import Outline

NOTHING_THERE = "no lesion was found at x={}, y={}"
SURE = 0.5
LEAST_DISTINCTNESS = 1.0


class LoadedModel(Protocol):
    spec: ModelSpec

    def probabilities(self, pixels: Pixels) -> NDArray[Any]: ...


class Found(NamedTuple):
    region: Region
    confidence: float


def lesion_at(pixels: Pixels, x: int, y: int, model: LoadedModel) -> Found | None:
    """`pixels` is the whole photo, upright. None if no lesion lies there."""
    shape = pixels.shape[0], pixels.shape[1]
    windows = list(windows_around(x, y, shape))
    best = surest([seen_by_model(pixels, window, x, y, model) for window in windows])
    if best is None or best.confidence < SURE:
        best = surest([best, *(seen_by_click_network(pixels, window, x, y, model.spec) for window in windows)])
    return best


def surest(answers: list[Found | None]) -> Found | None:
    return max((found for found in answers if found), key=lambda found: found.confidence, default=None)


def seen_by_model(pixels: Pixels, window: Window, x: int, y: int, model: LoadedModel) -> Found | None:
    view = read_photo(pixels[window], model.spec.size)
    seen = Outline.from_probabilities(model.probabilities(view.pixels), view, model.spec)
    top, left = seen.region.top + window[0].start, seen.region.left + window[1].start
    region = Region(seen.region.patch, top, left, (pixels.shape[0], pixels.shape[1]))
    return Found(region, seen.confidence or 0.0) if fits(region, window, x, y) else None


def seen_by_click_network(pixels: Pixels, window: Window, x: int, y: int, spec: ModelSpec) -> Found | None:
    """This network outlines something wherever it is told to, so its outline must stand out from the skin."""
    view = Closeup(pixels, window, click_network())
    nothing = union([], (pixels.shape[0], pixels.shape[1]))
    levels = main_region(view.predict(nothing, nothing, [Click("inside", x, y)]))
    region, mask, small_photo = view.enlarge(levels), levels > 127, thumbnail(view.pixels())
    if not fits(region, window, x, y) or distinctness(small_photo, mask) < LEAST_DISTINCTNESS:
        return None
    return Found(region, round(estimate(evidence(small_photo, levels / 255, mask), weights_of(spec)), 3))


def fits(region: Region, window: Window, x: int, y: int) -> bool:
    reach = widened(region.window, 1, region.shape)
    return covers(region, x, y) and overlap(reach, window) == reach


def windows_around(x: int, y: int, shape: Size) -> Iterator[Window]:
    half = 16.0
    while half < 1.6 * max(shape):
        yield (
            slice(max(0, round(y - 0.75 * half)), min(shape[0], round(y + 0.75 * half))),
            slice(max(0, round(x - half)), min(shape[1], round(x + half))),
        )
        half *= 1.6
