"""JPEG in and out. simplejpeg works on the array itself, where Pillow and OpenCV each need a copy or two."""

from dataclasses import replace

import numpy as np
import simplejpeg

from ..errors import DermsegError
from ..imaging.arrays import Pixels, Size
from .pillow import exif_orientation, from_pillow, header_of
from .raster import Raster, largest_step, power_of_two

LONGEST_SIDE = 65500
COLOUR_SPACES = {"RGB": "RGB", "L": "GRAY"}  # simplejpeg's names for Pillow's


def read_jpeg(content: bytes, least: Size | None) -> Raster:
    image = header_of(content, "Jpeg")
    width, height = image.size
    # Decoding at a half, a quarter or an eighth of the size is several times faster.
    step = min(8, power_of_two(largest_step((height, width), least)))
    shape = -(-height // step), -(-width // step)
    try:
        pixels = simplejpeg.decode_jpeg(content, COLOUR_SPACES[image.mode], min_height=shape[0], min_width=shape[1])
    except (KeyError, ValueError):
        pixels = None
    if pixels is not None and pixels.shape[:2] == shape:
        values, orientation = pixels[..., 0] if image.mode == "L" else pixels, exif_orientation(image.info.get("exif"))
        raster = Raster(values, orientation, profile=image.info.get("icc_profile"))
    else:  # Pillow reads CMYK, and accepts the harmless faults of some cameras. It refuses a file that is cut off.
        image.draft(None, (width // step, height // step))
        raster = from_pillow(image)
    return replace(raster, step=step, full=(height, width))


def jpeg_file(pixels: Pixels, quality: int) -> bytes:
    if max(pixels.shape) > LONGEST_SIDE:
        raise DermsegError(f"a JPEG picture cannot be {pixels.shape[1]} x {pixels.shape[0]} pixels")
    colours = ("RGB", "420") if pixels.ndim == 3 else ("GRAY", "Gray")
    content: bytes = simplejpeg.encode_jpeg(np.ascontiguousarray(np.atleast_3d(pixels)), quality, *colours)
    return content
