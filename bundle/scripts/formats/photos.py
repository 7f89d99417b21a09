"""The one way from a photo to a network's input, in training and in prediction."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from ..errors import DermsegError
from ..imaging.arrays import Pixels, Size, is_portrait, to_landscape
from .limits import check_size
from .opening import opened

Source: TypeAlias = str | os.PathLike[str] | Image.Image | NDArray[Any]

TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True)
class Photo:
    pixels: Pixels  # RGB. In landscape at the size that was asked for, or else upright at full size
    shape: Size  # of the whole photo, as a viewer shows it
    source: Source
    spacing: tuple[float, float] | None = None  # millimetres between rows and between columns, if the file says
    orientation: int = 1  # the EXIF orientation that was applied


def orientation_of(image: Image.Image) -> int:
    image.load()  # Pillow turns a TIFF upright by itself while loading, and then drops the tag.
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    return orientation if isinstance(orientation, int) else 1


def upright(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(TO_UPRIGHT[orientation]) if orientation in TO_UPRIGHT else image


def read_photo(source: Source, size: Size | None = None) -> Photo:
    """Reads a path, a Pillow image or a uint8 array; with `size`, turned to landscape and stretched to it."""
    if isinstance(source, np.ndarray):
        return decode(source, from_array(source), size)
    if isinstance(source, Image.Image):
        check_size(*source.size)
        return decode(source, source, size)
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"a photo is a path, a PIL image or a NumPy array, not {type(source).__name__}")
    with opened(Path(source)) as image:
        full = image.size
        wanted = size and (size if full[1] > full[0] else size[::-1])
        # A JPEG can be decoded at a half, a quarter or an eighth of its size, several times faster.
        reduced = image.draft(None, wanted) if wanted else None
        return decode(source, image, size, (full, reduced[1]) if reduced else None)


def from_array(array: NDArray[Any]) -> Image.Image:
    if array.dtype != np.uint8:
        raise DermsegError(f"the array is {array.dtype}; give uint8 values from 0 to 255")
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim != 2 and not (array.ndim == 3 and array.shape[2] in (3, 4)):
        raise DermsegError(f"the array's shape is {array.shape}; give (height, width, 3) RGB, or (height, width) grey")
    check_size(array.shape[1], array.shape[0])
    return Image.fromarray(array)


def to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I") or image.mode == "F":
        values = np.asarray(image)
        if image.mode == "F" or values.min() < 0 or values.max() > 65535:
            raise DermsegError("its values have no known range; save it with 8 or 16 bits a channel")
        image = Image.fromarray((values >> 8 if values.max() > 255 else values).astype(np.uint8))
    elif image.mode == "P":
        image = image.convert("RGBA")
    return image if image.mode == "RGB" else image.convert("RGB")


def decode(
    source: Source,
    image: Image.Image,
    size: Size | None,
    reduced: tuple[tuple[int, int], tuple[float, float, float, float]] | None = None,
) -> Photo:
    """`reduced` holds a drafted JPEG's full size, and the box that it covers of the decoded pixels."""
    orientation = orientation_of(image)
    (width, height), box = reduced or (image.size, None)
    sideways = 5 <= orientation <= 8
    shape = (width, height) if sideways else (height, width)
    spacing = image.info.get("mm_per_pixel")
    image = to_rgb(image)
    if size is None:
        return Photo(np.asarray(upright(image, orientation)), shape, source, spacing, orientation)
    # Shrinking first leaves few pixels to turn.
    stored_size = size if sideways != is_portrait(shape) else size[::-1]
    small = image.resize(stored_size, Image.Resampling.BILINEAR, box, reducing_gap=1.4)
    return Photo(to_landscape(np.asarray(upright(small, orientation)), shape), shape, source, spacing, orientation)
