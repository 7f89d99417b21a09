"""TIFF. Pillow reads the kinds with up to 8 bits a sample, and tifffile the deeper ones and stacks of channels."""

import io
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..errors import DermsegError, require_extra
from ..imaging.arrays import Size
from .limits import CAMERA_RAW, check_size
from .pillow import deep_values, from_pillow, header_of
from .raster import SIDEWAYS, Raster

WHITE_IS_ZERO, GREY, RGB, PALETTE = range(4)
ALPHAS = (1, 2)  # kinds of extra sample


def read_tiff(content: bytes, least: Size | None) -> Raster:
    import tifffile

    with tifffile.TiffFile(io.BytesIO(content)) as file:
        page = file.pages.first
        white = 2**page.bitspersample - 1 if page.bitspersample in (10, 12, 14) else None
        return replace(first_picture(file, content, least), profile=page.iccprofile, white=white)


def first_picture(file: Any, content: bytes, least: Size | None) -> Raster:
    import tifffile

    page = file.pages.first
    if page.is_dng:  # Its first picture is a thumbnail.
        raise DermsegError(CAMERA_RAW)
    check_size(page.imagewidth, page.imagelength)
    orientation = int(page.tags.valueof("Orientation", 1))
    white_is_zero = "PhotometricInterpretation" in page.tags and page.photometric == WHITE_IS_ZERO
    if (file.is_imagej or file.is_ome) and file.series[0].axes == "CYX" and file.series[0].shape[0] == 3:
        return Raster(np.stack([values_of(channel) for channel in file.series[0]], -1), orientation)
    is_rgb_bytes = page.photometric == RGB and page.dtype == np.uint8 and page.samplesperpixel == 3
    if is_rgb_bytes and page.axes == "YXS" and page.is_final:
        return Raster(np.ndarray(page.shape, np.uint8, content, page.dataoffsets[0]), orientation)  # as it lies
    is_plain = page.samplesperpixel == 1 or page.photometric not in (WHITE_IS_ZERO, GREY)
    if page.photometric == PALETTE or (is_plain and np.max(page.bitspersample) <= 8 and page.sampleformat == 1):
        raster = read_with_pillow(content, orientation, least)
        return replace(raster, values=~raster.values, white_is_zero=True) if white_is_zero else raster
    if page.photometric not in (WHITE_IS_ZERO, GREY, RGB):
        return read_with_pillow(content, orientation, least)
    if page.compression not in tifffile.TIFF.DECOMPRESSORS and page.planarconfig == 1 and orientation == 1:
        return Raster(deep_values(content), white_is_zero=white_is_zero)  # OpenCV has LZW; it garbles planes.
    return Raster(values_of(page), orientation, white_is_zero=white_is_zero)


def read_with_pillow(content: bytes, orientation: int, least: Size | None) -> Raster:
    image = header_of(content, "Tiff")
    image.info.pop("xmp", None)  # Or Pillow would turn the picture by it.
    # With room for the pixels made here, Pillow does not warn of sizes that are within our limit.
    image.im = Image.new(image.mode, image.size[::-1] if orientation in SIDEWAYS else image.size, None).im
    return from_pillow(image, least)


def values_of(page: Any) -> NDArray[Any]:
    import tifffile

    first = page.keyframe
    if first.samplesperpixel > 4 or first.imagedepth > 1:
        raise DermsegError(f"its shape is {first.shape}, not that of a 2D grey or colour picture")
    if first.compression not in tifffile.TIFF.DECOMPRESSORS:
        require_extra("dicom", f"Reading this kind of TIFF with {first.compression.name} compression", "imagecodecs")
    values: NDArray[Any] = page.asarray(maxworkers=1)
    if first.axes[0] == "S":
        values = np.moveaxis(values, 0, -1)
    if first.samplesperpixel in (2, 4) and not set(first.extrasamples[-1:]) & set(ALPHAS):
        return values[..., 0] if first.samplesperpixel == 2 else values[..., :3]
    return values
