"""The one way from a photo to a network's input, in training and in prediction."""

import math
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..errors import DermsegError
from ..imaging.arrays import Pixels, Size, is_portrait, to_landscape
from ..storage.checksums import checksum_of
from .colour_profiles import profile_to_apply, to_srgb
from .limits import check_size
from .picture_formats import File, content_of, decode, is_file, naming, path_or_content, read_raster
from .pillow import from_callers_image
from .raster import SIDEWAYS, Raster, largest_step, power_of_two, sample_of, upright
from .tensors import Tensor, array_of

Source: TypeAlias = File | Image.Image | NDArray[Any] | Tensor | Raster

DEPTHS = (8, 10, 12, 14, 16)  # bits that cameras use
OVERSHOOT = 0.1  # Resampling takes fractional values a little past both ends of their range.


@dataclass(frozen=True)
class Photo:
    pixels: Pixels  # RGB. In landscape at the size that was asked for, or else upright at full size
    shape: Size  # of the whole photo, as a viewer shows it
    source: Source  # to read it again: an open file is kept as bytes, a tensor as an array, a PIL image as a Raster
    spacing: tuple[float, float] | None = None  # millimetres between rows and between columns, if the file says
    orientation: int = 1  # the EXIF orientation that was applied
    profile: bytes | None = field(default=None, repr=False)  # the file's colour profile, unless that is sRGB
    checksum: int | None = None  # the CRC-32 of its file, if that was asked for


@dataclass(frozen=True)
class FileAsRead(os.PathLike[str]):
    """A path, with the bytes that its file held. `read_photo` takes the bytes, and names the path in its errors."""

    path: Path
    content: bytes = field(repr=False)

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return str(self.path)


def read_photo(
    source: Source, size: Size | None = None, convert: bool = True, checksum: bool = False, stretch: bool = True
) -> Photo:
    """Reads a path, bytes, an open file, a Pillow image, a uint8 array or a tensor.

    With `size`, the photo is turned to landscape and stretched to that size. Without `convert`, the colours are not yet
    sRGB. That saves time when only some pixels are needed: pass those and `Photo.profile` to `profiles.to_srgb`.
    With `checksum`, the result has its file's checksum, which saves reading the file again for that.
    Without `stretch`, the photo keeps its proportions: it is only halved, as often as it stays at least `size`.
    """
    if isinstance(source, Image.Image):
        source = from_callers_image(source)
    if isinstance(source, Raster):
        return photo_of(source, source, size, convert, stretch)
    if not isinstance(source, np.ndarray) and not is_file(source):
        if not isinstance(source, Tensor):
            kinds = "a path, bytes, an open file, a PIL image, a NumPy array or a tensor"
            raise TypeError(f"a photo is {kinds}, not {type(source).__name__}")
        source = pixels_of_tensor(source)
    if isinstance(source, np.ndarray):
        return photo_of(source, from_array(source), size, stretch=stretch)
    file = path_or_content(source)
    with naming(file):
        content = source.content if isinstance(source, FileAsRead) else content_of(file)
        raster, crc = decode(content, size), checksum_of(content) if checksum else None
        del content  # A large file's memory is needed for its pixels.
        photo = photo_of(source if isinstance(source, FileAsRead) else file, raster, size, convert, stretch)
        if photo.pixels[::16, ::16].max() <= 1 and photo.pixels.max() == 1:
            raise DermsegError("its values are only 0 and 1, so it is a mask, or a photo that was saved wrongly")
        return replace(photo, checksum=crc) if checksum else photo


def read_preview(path: Path, longest: int) -> Photo:
    """In landscape, with the photo's own proportions, and shrunk by a whole factor to `longest` pixels or fewer."""
    raster = read_raster(path, (1, longest // 2))
    short, long = sorted(raster.shape)
    factor = math.ceil(long / longest)
    if factor < raster.step:
        raster = read_raster(path, (1, long // factor))
    with naming(path):
        return photo_of(path, raster, (max(1, short // factor), long // factor))


def pixels_of_tensor(tensor: Tensor) -> Pixels:
    """A copy, with 8 bits a channel."""
    values = array_of(tensor)
    check_size(values.shape[1], values.shape[0])
    return to_bytes(Raster(np.array(values, order="C")))


def from_array(array: NDArray[Any]) -> Raster:
    if array.dtype != np.uint8:
        raise DermsegError(f"the array is {array.dtype}; give uint8 values from 0 to 255")
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim != 2 and not (array.ndim == 3 and array.shape[2] in (3, 4)):
        raise DermsegError(f"the array's shape is {array.shape}; give (height, width, 3) RGB, or (height, width) grey")
    check_size(array.shape[1], array.shape[0])
    return Raster(np.asarray(array))


def photo_of(source: Source, raster: Raster, size: Size | None, convert: bool = True, stretch: bool = True) -> Photo:
    if raster.no_photo:
        raise DermsegError(raster.no_photo)
    pixels = to_bytes(raster)
    if size and not stretch:
        step = max(raster.step, power_of_two(largest_step(raster.shape, size)))
        size = max(1, min(raster.shape) // step), max(raster.shape) // step
    if size:  # Shrinking first leaves few pixels to turn.
        is_turned = (raster.orientation in SIDEWAYS) != is_portrait(raster.shape)
        height, width = raster.stored_shape
        pixels = stretched(pixels, (height / raster.step, width / raster.step), size[::-1] if is_turned else size)
    pixels = upright(pixels, raster.orientation)
    if size:
        pixels = to_landscape(pixels, raster.shape)
    profile = profile_to_apply(raster.profile, "L" if pixels.ndim == 2 else "RGB")
    if pixels.ndim == 2:
        pixels = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB), np.uint8)
    elif isinstance(source, np.ndarray | Raster) and np.may_share_memory(pixels, raster.values):
        pixels = pixels.copy()  # The source is read again later, and its owner may change it.
    pixels = to_srgb(pixels, profile) if convert else pixels
    return Photo(pixels, raster.shape, source, raster.spacing, raster.orientation, profile)


def to_bytes(raster: Raster) -> Pixels:
    """Grey or RGB from 0 to 255, as a viewer shows it on a white page."""
    values = raster.values
    if raster.palette is not None:
        return np.asarray(on_white(raster.palette[None, :, :3], raster.palette[None, :, 3])[0][values])
    if raster.channels in (1, 3):
        colours = in_8_bits(values, raster.white)
        return ~colours if raster.white_is_zero else colours
    if raster.channels == 4 and values.dtype == np.uint8:  # A tenth of NumPy's time.
        return on_white(cv2.cvtColor(values, cv2.COLOR_RGBA2RGB), cv2.extractChannel(values, 3))
    colours, alpha = values[..., 0] if raster.channels == 2 else values[..., :3], values[..., -1]
    hidden = np.expand_dims(alpha <= 0, tuple(range(2, colours.ndim))) & alpha.any()
    return on_white(in_8_bits(np.where(hidden, 0, colours)), in_8_bits(alpha / np.float32(alpha.max() or 1)))


def on_white(colours: NDArray[Any], alpha: NDArray[Any]) -> Pixels:
    # If the whole picture is transparent, the program that saved it did not set the alpha channel.
    if alpha.min() == 255 or not alpha.any():
        return colours
    ink = cv2.multiply(~colours, cv2.merge([alpha] * 3) if colours.ndim == 3 else alpha, scale=1 / 255)
    return np.invert(ink, out=ink).view(np.uint8)


def in_8_bits(values: NDArray[Any], declared: int | None = None) -> Pixels:
    """`declared` is the value of white, if the file says. Most files do not, and then the values decide."""
    if values.dtype == np.uint8:
        return values
    is_fractional = values.dtype.kind == "f"
    if is_fractional and not np.isfinite(values).all():
        raise DermsegError("some of its values are not finite numbers")
    # Not the minimum and maximum, which one faulty pixel can set.
    low, high = np.quantile(sample_of(values).astype(np.float64), (0.001, 0.999))
    slack = OVERSHOOT if is_fractional else 0
    white = next((2**bits - 1 for bits in DEPTHS if high <= (2**bits - 1) * (1 + slack)), None)
    if declared and declared / 16 < high <= declared:  # Otherwise the file is wrong: no photo is that dark.
        white = declared
    if is_fractional and high < 16:  # As 8 bits it would be almost black.
        white = 1 if high <= 2 else None
    if white is None or low < -slack * white:
        raise DermsegError(
            f"its values run from {low:.6g} to {high:.6g}, which is no photo's range; "
            "save it with values from 0 to 1, or with 8 to 16 bits a channel"
        )
    if values.dtype != np.uint16:
        values = values.astype(np.float32).clip(0, None)
    return np.asarray(cv2.convertScaleAbs(values, alpha=255 / white), np.uint8)


def stretched(pixels: Pixels, extent: tuple[float, float], size: Size) -> Pixels:
    """`extent` is the part of the pixels that the photo covers; a reduced picture's last ones reach past it.

    Linear interpolation takes in every pixel as long as it no more than halves a side, and is OpenCV's fastest.
    """
    while all(have > 4 * want for have, want in zip(extent, size, strict=True)):
        # An exact half takes less time still. For an odd side, the result's last row or column is repeated.
        rows, columns = pixels.shape[:2]
        pixels = np.asarray(cv2.resize(pixels[: rows - rows % 2, : columns - columns % 2], None, fx=0.5, fy=0.5))
        if rows % 2 or columns % 2:
            pixels = np.asarray(cv2.copyMakeBorder(pixels, 0, rows % 2, 0, columns % 2, cv2.BORDER_REPLICATE))
        extent = extent[0] / 2, extent[1] / 2
    halvings = [max(0, math.ceil(math.log2(have / want)) - 1) for have, want in zip(extent, size, strict=True)]
    for left in range(max(halvings), -1, -1):
        height, width = (want << min(left, times) for want, times in zip(size, halvings, strict=True))
        if left == 0:
            pixels = softened(pixels, extent[0] / height, extent[1] / width)
        if (height, width) != extent:
            pixels = np.asarray(cv2.resize(pixels, None, fx=width / extent[1], fy=height / extent[0])[:height, :width])
        extent = height, width
    return np.ascontiguousarray(pixels)


def softened(pixels: Pixels, *factors: float) -> Pixels:
    """Blurs so that linear shrinking by these factors is as smooth as with a triangle filter, which models expect."""
    if max(factors) < 1.25:
        return pixels
    # The weight of each neighbour that makes up the triangle's variance, and the Gaussian that has that weight.
    weights = [max(factor**2 - 1, 1e-6) / 12 for factor in factors]
    down, across = ((2 * math.log(1 / weight - 2)) ** -0.5 for weight in weights)
    return np.asarray(cv2.GaussianBlur(pixels, (3, 3), sigmaX=across, sigmaY=down), np.uint8)
