"""Finds a mask that would fit its photo far better if it were inverted, filled, flipped or turned.

Running the model on every photo would make a check several times slower. But a lesion is darker than its skin, so the
model is asked only if a repaired mask would cover more of the dark pixels: for 3 in 100 of ISIC-2017's masks.

The limits were set on ISIC-2017's training and validation splits and 207 photos of ISIC-2018. There, a flip at most
takes Jaccard from 0.60 to 0.77, and 1 mask in 500 gains over 0.05.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ..formats.masks import holds_the_rim
from ..formats.photos import Photo
from ..imaging.arrays import Mask, Pixels, from_landscape

SIDE = 64
DARKER = 0.02  # in correlation
LEAST_SPOT = 20  # levels of blue by which a plain lesion is darker than the skin


class Limit(NamedTuple):
    """What a repaired mask must reach in Jaccard with the model's outline, and gain over the mask as it is."""

    reach: float
    gain: float


ALONE = Limit(0.7, 0.25), Limit(0.85, 0.15)  # Either is enough for an error, with no other sign.
WITH_CAUSE = Limit(0.3, 0.1)  # The mask's own shape, or the photo's EXIF orientation, points to this repair.
AMONG_MANY = Limit(0.5, 0.05)  # Most masks of the folder gain by this repair.

# By the EXIF orientation that calls for each. From 5 on they need a square photo.
TURNS: dict[int, tuple[str, Callable[[Mask], Mask]]] = {
    2: ("flipped left to right", np.fliplr),
    3: ("turned by 180°", lambda mask: np.rot90(mask, 2)),
    4: ("flipped top to bottom", np.flipud),
    5: ("transposed", np.transpose),
    6: ("turned clockwise", lambda mask: np.rot90(mask, -1)),
    7: ("transposed and turned by 180°", lambda mask: np.rot90(mask, 2).T),
    8: ("turned anticlockwise", np.rot90),
}


class Repair(NamedTuple):
    """A mask as it would be after one change, such as a flip."""

    name: str
    mask: Mask
    cause: str = ""


def small(array: NDArray[Any]) -> Pixels:
    step = max(1, min(array.shape[:2]) // (4 * SIDE))
    sample = np.ascontiguousarray(array[::step, ::step])
    levels = sample.view(np.uint8) * np.uint8(255) if array.dtype == bool else sample
    return np.asarray(cv2.resize(levels, (SIDE, SIDE), interpolation=cv2.INTER_AREA), np.uint8)


def filled(levels: Pixels) -> Mask | None:
    """None unless a good part of the result was hole."""
    outside = cv2.copyMakeBorder((levels > 0).view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    cv2.floodFill(outside, None, (0, 0), (2,))
    is_hollow = np.count_nonzero(outside == 0) > np.count_nonzero(levels > 127) / 4
    return outside[1:-1, 1:-1] != 2 if is_hollow else None


def repairs_of(levels: Pixels, is_square: bool, orientation: int = 1, is_lesion: bool = True) -> list[Repair]:
    """Another class than the lesion may well be a ring, or lie along the rim."""
    mask = levels > 127
    repairs = []
    if is_lesion and holds_the_rim(mask):
        repairs.append(Repair("inverted", ~mask, "the lesion must be white or 1, on black or 0"))
        solid = filled(~levels)
        if solid is not None:
            repairs.append(Repair("inverted and filled", solid, "it is only a black outline on white"))
    elif is_lesion:
        solid = filled(levels)
        if solid is not None:
            repairs.append(Repair("filled", solid, "it is only a ring"))
    for number, (name, turn) in TURNS.items():
        cause = "it was drawn without the photo's EXIF orientation" if number == orientation else ""
        if number < 5 or is_square:
            repairs.append(Repair(name, turn(mask), cause))
    return repairs


class Shade:
    """How dark a photo is at each place. Pigment shows best in blue."""

    def __init__(self, photo: Photo) -> None:
        is_upright = photo.pixels.shape[:2] == photo.shape
        colours = small(photo.pixels if is_upright else from_landscape(photo.pixels, photo.shape))
        self.blue = colours[..., 2]
        self.is_lit = np.maximum(colours[..., 0], self.blue) > 40  # and not the lens's black rim

    def has_spot(self) -> bool:
        smooth = cv2.blur(self.blue, (3, 3))
        return bool(np.median(smooth) - smooth.min() > LEAST_SPOT)

    def spot(self) -> Mask:
        """The darker side of Otsu's threshold, if the photo has a plain spot."""
        level = cv2.threshold(self.blue[self.is_lit], 0, 255, cv2.THRESH_OTSU)[0] if self.is_lit.any() else 0
        return np.asarray((self.blue <= level) & self.is_lit & self.has_spot())

    def darker(self, mask: Mask, repairs: Sequence[Repair]) -> list[Repair]:
        """The repairs whose correlation with the darkness is higher than the mask's."""
        count = np.count_nonzero(self.is_lit)
        if not count:
            return []
        dark = (cv2.mean(self.blue, self.is_lit.view(np.uint8))[0] - self.blue.astype(np.float32)) * self.is_lit
        covers = np.stack([mask, *(repair.mask for repair in repairs)]).reshape(-1, dark.size).astype(np.float32)
        areas, dark = covers @ self.is_lit.ravel().astype(np.float32), dark.ravel()
        as_is, *repaired = covers @ dark / np.sqrt(areas * (1 - areas / count) * (dark @ dark) + 1e-6)
        return [repair for repair, fit in zip(repairs, repaired, strict=True) if fit > as_is + DARKER]


def jaccard(a: Mask, b: Mask) -> float:
    return int(np.count_nonzero(a & b)) / max(1, int(np.count_nonzero(a | b)))


def is_uneven(mask: Mask) -> bool:
    """Whether a ring is somewhere far wider than on average. A pen leaves one width."""
    ring = np.pad(mask, 1).view(np.uint8)
    contours = cv2.findContours(ring, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    mean_width = 2 * cv2.countNonZero(ring) / len(np.concatenate(list(contours)))
    return bool(2 * cv2.distanceTransform(ring, cv2.DIST_L2, 3).max() - 1 > 2.5 * mean_width)


class Misfit(NamedTuple):
    """A mask's best repair, and the Jaccard with the photo's lesion before and after it."""

    repair: Repair
    as_is: float
    repaired: float
    is_band: bool = False  # hollow, but too uneven for a drawn line

    def passes(self, limit: Limit) -> bool:
        return self.repaired > limit.reach and self.repaired - self.as_is > limit.gain

    def is_clear(self) -> bool:
        return self.passes(WITH_CAUSE) if self.repair.cause else any(map(self.passes, ALONE))

    def __str__(self) -> str:
        return (
            f"fits its photo far better {self.repair.name} (Jaccard {self.repaired:.2f} with the lesion "
            f"that dermseg finds, against {self.as_is:.2f})" + (f"; {self.repair.cause}" if self.repair.cause else "")
        )


def best_repair(mask: Mask, repairs: Sequence[Repair], outline: Mask) -> Misfit:
    misfits = (Misfit(one, jaccard(mask, outline), jaccard(one.mask, outline)) for one in repairs)
    return max(misfits, key=lambda misfit: (misfit.is_clear() and bool(misfit.repair.cause), misfit.repaired))
