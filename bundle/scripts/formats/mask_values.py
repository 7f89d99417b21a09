"""Which of a mask file's values are the lesion. If the file does not make that clear, it is an error."""

import re
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..errors import DermsegError
from ..imaging.arrays import Mask, Pixels
from ..imaging.outline import Region
from .raster import Raster, sample_of

FEW_LEVELS = 16
MOST_LABELS = 48  # More values than this come from blur or from JPEG's noise.
NEAR_ZERO = 0.1  # of the peak
ALL_EDGE = 1000  # pixels. A smaller lesion may be so blurred that it has no even middle.
VOID, VOID_COLOUR = 255, (224, 224, 192)  # "leave these pixels out", in Pascal VOC and the tools that follow it
BRIGHTNESS = (0.3, 0.59, 0.11)  # the weights of red, green and blue
WAY_OUT = "save it with 0 for skin and 255 for the lesion"


class SeveralLabels(DermsegError):
    def __init__(self, values: NDArray[Any]) -> None:
        if values.ndim == 3 and not is_grey(values):
            names = [f"#{colour:06x}" for colour in np.unique(packed(values))[: FEW_LEVELS + 1]]
        else:
            names = [f"{value:g}" for value in np.unique(values)[: FEW_LEVELS + 1]]
        found = ", ".join(names) if len(names) <= FEW_LEVELS else f"over {FEW_LEVELS} values"
        super().__init__(f"the mask holds several labels ({found}); choose the lesion's with --label")


def bright_side(raster: Raster) -> Mask | None:
    """Where a viewer shows the mask brighter, if its stored values say otherwise. None for any usual mask."""
    if raster.palette is None:
        is_inverted = raster.white_is_zero and raster.channels == 1
        return ~from_grey(finite(raster.values)) if is_inverted else None
    indices, used = without_void(raster.values, raster.palette)
    colours = raster.palette[used]
    if (colours[:, 3] < 255).any():
        return None
    if is_grey(raster.palette[None]) and np.array_equal(raster.palette[:, 0], np.arange(256)[::-1]):
        return ~from_grey(indices)  # ImageJ's inverting table
    if len(used) != 2 or np.array_equal(*colours):
        return None
    first, second = colours[:, :3] @ BRIGHTNESS
    if first <= second and (used[0] == 0 or first == 0):
        return None
    # Programs that shrink a file number its two colours in any order.
    return np.asarray(indices == used[0 if first > second else 1])


def finite(values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise DermsegError(f"some of the mask's values are not finite numbers; {WAY_OUT}")
    return values


def lesion_in(raster: Raster) -> Region:
    """For a mask whose values and colours agree, so that `bright_side` gives None."""
    values = finite(raster.values)
    if raster.palette is not None:
        return Region.of(from_palette(values, raster.palette))
    if values.dtype == np.uint8:
        region = from_plain(values) if raster.channels == 1 else from_one_paint(values)
        if region:
            return region
    if raster.channels == 1:
        return Region.of(from_grey(values))
    return Region.of(from_layer(values) if raster.channels in (2, 4) else from_colours(values))


def labelled_in(raster: Raster, label: str) -> Region:
    """The pixels whose value, palette index or colour `label` names: "2", "1,2" or "#ff0000"."""
    wanted = [part.strip().lower() for part in label.split(",")]
    if not all(re.fullmatch(r"-?\d{1,10}|#[0-9a-f]{6}", part) for part in wanted):
        raise DermsegError(f"--label {label}: a mask file has no names; give a value such as 2, or a colour (#ff0000)")
    values = raster.values
    if values.ndim == 3:  # What is clear has no label.
        values = values[..., :-1] * (values[..., -1:] > 0) if raster.channels in (2, 4) else values
        values = values[..., 0] if values.shape[2] == 1 or is_grey(values) else values
    sample = sample_of(values)
    if len(np.unique(packed(sample) if sample.ndim == 3 else sample)) > MOST_LABELS:
        raise DermsegError(f"--label needs exact values, but the mask has over {MOST_LABELS}; save it as PNG, not JPEG")
    mask = np.zeros(values.shape[:2], bool)
    for part in wanted:
        if part.startswith("#"):
            colours = values if raster.palette is None else raster.palette[values, :3]
            mask |= (np.atleast_3d(colours) == tuple(bytes.fromhex(part[1:]))).all(2)
        elif values.ndim == 3:
            raise DermsegError(f"--label {label}: the mask is in colour; give the lesion's colour, such as #ff0000")
        else:
            mask |= values == int(part)
    return Region.of(mask)


def from_plain(values: Pixels) -> Region | None:
    """The common case, 0 and one other value, from the lesion's box alone. No array as large as the mask is made."""
    x, y, width, height = cv2.boundingRect(values)
    box, shape = values[y : y + height, x : x + width], (values.shape[0], values.shape[1])
    if box.size == 0:
        return Region(np.zeros((0, 0), np.uint8), 0, 0, shape)
    patch = np.asarray(cv2.threshold(box, int(box.max()) - 1, 255, cv2.THRESH_BINARY)[1], np.uint8)
    return Region(patch, y, x, shape) if cv2.countNonZero(patch) == cv2.countNonZero(box) else None


def from_one_paint(values: Pixels) -> Region | None:
    """The common case in colour, one paint on black or on a clear layer, without arithmetic on every pixel."""
    ground, has_alpha = values[0, 0], values.shape[2] != 3
    is_clear = has_alpha and ground[-1] == 0
    if not is_clear and ground[: -1 if has_alpha else None].any():
        return None
    differs = pixels_of_colour(values, ground)
    region = Region.around(np.invert(differs, out=differs), 0, 0, (values.shape[0], values.shape[1]))
    if region.patch.size == 0:
        return region
    box = values[region.window]
    paint = box[0, region.patch[0].argmax()]
    if has_alpha and (paint[-1] == 0 if is_clear else paint[-1] != ground[-1]):
        return None
    return region if np.array_equal(pixels_of_colour(box, paint), region.patch) else None


def pixels_of_colour(values: Pixels, colour: Pixels) -> Pixels:
    return np.asarray(cv2.inRange(values, tuple(colour.tolist()), tuple(colour.tolist())), np.uint8)


def from_grey(values: NDArray[Any]) -> Mask:
    low, peak = float(values.min()), float(values.max())
    if peak >= FEW_LEVELS and low >= (1 - NEAR_ZERO) * peak:  # full, but for a JPEG's noise
        return np.ones(values.shape, bool)
    if low == 0 and peak == VOID:
        lesion = within_void(values)
        if lesion is not None:
            return lesion
    if low == 0 or low == peak:
        return cut(values, values)
    return from_ground(values, low if abs(low) <= NEAR_ZERO * peak else background_of(values))


def within_void(values: NDArray[Any]) -> Mask | None:
    """For a mask of 0, one class number and 255: the class, if the 255 is only a band along its border."""
    void = values == VOID
    numbers = values[(values != 0) & ~void]
    if numbers.size == 0 or not numbers.min() == numbers.max() < FEW_LEVELS:
        return None
    lesion: Mask = values == numbers[0]
    distances = cv2.distanceTransform((~lesion).view(np.uint8), cv2.DIST_C, 3)
    is_band = distances[void].max() <= max(8, 0.02 * max(values.shape)) and void[distances == 1].mean() > 0.5
    return lesion if is_band else None


def from_colours(values: NDArray[Any]) -> Mask:
    if is_grey(values):
        return from_grey(np.ascontiguousarray(values[..., 0]))
    brightest = np.maximum(np.maximum(values[..., 0], values[..., 1]), values[..., 2])
    if brightest.min() == brightest.max() and (values == values[0, 0]).all():
        raise DermsegError(f"the mask is all of one colour, which may mean skin or lesion; {WAY_OUT}")
    return from_ground(values, 0 if brightest.min() <= NEAR_ZERO * brightest.max() / 2 else background_of(values))


def from_ground(values: NDArray[Any], ground: Any) -> Mask:
    """The lesion is what differs from the background's value or colour."""
    # Weighed as brightness is, so that pure red and pure green stay two labels.
    weights = BRIGHTNESS if values.ndim == 3 else (1,)
    levels = np.zeros(values.shape[:2], np.float32)
    for channel, (weight, level) in enumerate(zip(weights, np.broadcast_to(ground, len(weights)), strict=True)):
        levels += weight * np.abs(np.subtract(np.atleast_3d(values)[..., channel], level, dtype=np.float32))
    return cut(levels, values)


def from_layer(values: NDArray[Any]) -> Mask:
    colours = values[..., :3] if values.shape[2] == 4 else values[..., :1].repeat(3, 2)
    alpha = np.ascontiguousarray(values[..., -1])
    if not alpha.any():
        if (colours != colours[0, 0]).any():
            raise DermsegError(f"the mask has a drawing, but is wholly transparent, so it may be empty; {WAY_OUT}")
        return np.zeros(alpha.shape, bool)
    if alpha.min() == alpha.max():
        return from_colours(colours)
    # Programs round the colour of a half-clear pixel, so only the most solid ones say what the paint is.
    solid = packed(colours[alpha == alpha.max()])
    counts = np.sort(np.unique(solid[:: 1 + len(solid) // 2**16], return_counts=True)[1])
    is_cut_out = len(counts) > FEW_LEVELS and counts[-2:].sum() < 0.9 * counts.sum()
    if is_cut_out or counts[-1] > 0.999 * counts.sum():  # One paint is the lesion, even if it is black.
        return cut(alpha, alpha)
    return from_colours(colours * (alpha > alpha.max() / 2)[..., None])


def without_void(indices: Pixels, palette: Pixels) -> tuple[Pixels, NDArray[Any]]:
    """The indices with Pascal VOC's band around the lesion as skin, and those that are in use."""
    used = np.flatnonzero(cv2.calcHist([indices], [0], None, [256], [0, 256]))
    if len(used) == 3 and tuple(palette[VOID, :3]) == VOID_COLOUR and used[-1] == VOID:
        return np.where(indices == VOID, used[0].astype(np.uint8), indices), used[:2]
    return indices, used


def from_palette(indices: Pixels, palette: Pixels) -> Mask:
    indices, used = without_void(indices, palette)
    colours = palette[used, :3]
    if (palette[used, 3] < 255).any():
        return from_layer(palette[indices])
    if len(used) == 1:
        # Index 0 is skin in any colour but white. A program that saves a full mask may keep only that one colour.
        is_full = colours.any() if used[0] else colours.min() == 255
        return np.full(indices.shape, is_full)
    if (colours == colours[0]).all():  # a palette that was never set
        return from_grey(indices)
    if len(used) == 2:
        return np.asarray(indices == used[1])
    try:
        return from_colours(palette[:, :3][indices])
    except SeveralLabels:
        raise SeveralLabels(indices) from None


def rim_of(values: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([values[0], values[-1], values[1:-1, 0], values[1:-1, -1]])


def corners_of(values: NDArray[Any]) -> NDArray[Any]:
    return values[[0, 0, -1, -1], [0, -1, 0, -1]]


def background_of(values: NDArray[Any]) -> Any:
    """The skin's value or colour: it covers most of the edge, and three corners. Even a large lesion leaves those."""
    rim = rim_of(values)
    found, counts = np.unique(rim, axis=0, return_counts=True)
    ground = found[counts.argmax()]
    corners = sum(np.array_equal(corner, ground) for corner in corners_of(values))
    if 2 * counts.max() > len(rim) and corners >= 3:
        return ground
    if len(found) > 2:
        raise SeveralLabels(values)
    raise DermsegError(f"it is not clear which of the mask's two values is skin, as both reach the edge; {WAY_OUT}")


def is_grey(colours: NDArray[Any]) -> bool:
    return all(
        np.array_equal(part[..., 0], part[..., channel]) for part in (sample_of(colours), colours) for channel in (1, 2)
    )


def packed(colours: NDArray[Any]) -> NDArray[np.int64]:
    """Each colour as one number."""
    return np.asarray(colours.astype(np.int64) @ (65536, 256, 1))


def binarise(levels: NDArray[Any]) -> Mask:
    """An array in which 0 is skin and one other value is the lesion, with or without a blurred edge."""
    return cut(levels, levels)


def cut(levels: NDArray[Any], stored: NDArray[Any]) -> Mask:
    """The lesion in levels whose background is 0. `stored` are the file's own values, for the error."""
    peak = levels.max()
    mask: Mask = levels == peak if peak > 0 else np.zeros(levels.shape, bool)
    if np.count_nonzero(mask) == np.count_nonzero(levels != 0):
        return mask
    others = np.unique(levels[~mask & (levels != 0)])
    if not peak > 0 or others[0] < 0 or (stored.dtype.kind != "f" and stored.max() < FEW_LEVELS):
        raise SeveralLabels(stored)

    # Values between background and lesion are blur if they lie only on slopes; a plateau is another label.
    margin = 0 if len(others) + 2 <= FEW_LEVELS else 50
    is_blurred_paint = stored.ndim == 3 and margin > 0
    if is_blurred_paint:  # JPEG's ripples along the edge can be far brighter than a dark paint.
        peak = max(cv2.erode(levels, np.ones((3, 3), np.uint8)).max(), peak / 2)
    scaled = np.ceil(levels * np.float32(255 / peak)).clip(0, 255).astype(np.uint8)
    between = (scaled > margin) & (scaled < 255 - margin) & ~mask
    flat = cv2.morphologyEx(scaled, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) <= margin // 10
    if (between & flat).any() or between.mean() > 0.25:
        raise SeveralLabels(stored)
    inside = flat[scaled > margin]
    if is_blurred_paint and inside.size > ALL_EDGE and inside.mean() < 0.1 and between.sum() > 0.25 * inside.size:
        raise SeveralLabels(stored)  # It has texture, so it is a photo cut out on black.
    return np.asarray(levels > peak / 2)
