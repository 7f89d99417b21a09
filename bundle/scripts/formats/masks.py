"""Reads a mask however it was saved, and brings it to a network's size."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..errors import DermsegError
from ..imaging.arrays import Mask, Pixels, Size, to_landscape
from .opening import opened
from .photos import orientation_of, upright

FEW_LEVELS = 16


def read_mask(path: Path, shape: Size | None = None, partner: str = "its photo") -> Mask:
    """True on the lesion. With `shape`, a mask of another shape is an error."""
    with opened(path) as image:
        mask = binarise(levels_of(upright(image, orientation_of(image))))
        if shape and mask.shape != shape:
            turned = "; it is transposed, or ignores the photo's EXIF orientation" * (mask.shape[::-1] == shape)
            found, wanted = (f"{width} x {height}" for height, width in (mask.shape, shape))
            raise DermsegError(f"the mask is {found} pixels, but {partner} is {wanted}{turned}")
        return mask


def levels_of(image: Image.Image) -> NDArray[Any]:
    if image.mode in ("L", "F") or image.mode.startswith("I"):
        return np.asarray(image)
    if not image.has_transparency_data:
        grey = np.asarray(image.convert("L"))
        # Labels can look black: indices into an unset palette, or a 1 in a single channel.
        return grey if grey.any() else labels_in_black(image)
    grey, alpha = (np.asarray(band) for band in image.convert("RGBA").convert("LA").split())
    if alpha.min() == alpha.max():
        return grey
    # Paint of one colour on a clear layer, even black paint, is the lesion.
    painted = grey[alpha > 0]
    return alpha if painted.min() == painted.max() else grey * (alpha > 0)


def labels_in_black(image: Image.Image) -> NDArray[Any]:
    stored = np.asarray(image)
    if image.mode == "P" and stored.min() < stored.max():
        return stored
    return np.asarray(np.asarray(image.convert("RGB")).max(2))


def binarise(levels: NDArray[Any]) -> Mask:
    peak = levels.max()
    mask: Mask = levels == peak if peak > 0 else np.zeros(levels.shape, bool)
    if np.count_nonzero(mask) == np.count_nonzero(levels):
        return mask

    # Values between background and lesion are blur if they lie only on slopes; a plateau is another label.
    values = np.unique(levels)
    few = len(values) <= FEW_LEVELS
    labels = not peak > 0 or values[0] < 0 or (levels.dtype.kind != "f" and peak < FEW_LEVELS)
    if not labels:
        scaled = np.ceil(levels * np.float32(255 / peak)).clip(0, 255).astype(np.uint8)
        margin = 0 if few else 50
        between = (scaled > margin) & (scaled < 255 - margin)
        flat = cv2.morphologyEx(scaled, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) <= margin // 10
        labels = bool((between & flat).any()) or between.mean() > 0.25
    if labels:
        found = ", ".join(f"{value:g}" for value in values) if few else f"{len(values)} values"
        raise DermsegError(f"the mask holds several labels ({found}); it needs two, 0 for skin and one for the lesion")
    return np.asarray(levels > peak / 2)


def shrink_mask(mask: Mask, size: Size) -> Pixels:
    """The lesion's share of each pixel of the network's input, from 0 to 255."""
    shape = mask.shape[0], mask.shape[1]
    levels = to_landscape(mask.view(np.uint8) * np.uint8(255), shape)
    return np.asarray(Image.fromarray(levels).resize(size[::-1], Image.Resampling.BOX))
