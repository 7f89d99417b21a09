"""JPEG in and out."""

import struct
from dataclasses import replace

import cv2
import numpy as np

from ..errors import DermsegError
from ..imaging.arrays import Pixels, Size
from .pillow import exif_orientation, from_pillow, header_of
from .raster import Raster, largest_step

LONGEST_SIDE = 65500
BAND = 1024  # rows; a multiple of eight rows of blocks, after which the restart markers' numbers repeat


def read_jpeg(content: bytes, least: Size | None) -> Raster:
    image = header_of(content, "Jpeg")
    width, height = image.size
    # Decoding at a half, a quarter or an eighth of the size is several times faster.
    step = min(8, 2 ** (largest_step((height, width), least).bit_length() - 1))
    if step > 1:
        image.draft(None, (width // step, height // step))
        return replace(from_pillow(image), step=step, full=(height, width))
    if image.mode == "RGB" and not least:
        # A third of the memory that the way through Pillow takes. But only Pillow says what is wrong with a file.
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
        if pixels is not None:
            return Raster(pixels, exif_orientation(image.info.get("exif")))
    return from_pillow(image)


def jpeg_file(pixels: Pixels, quality: int) -> bytes:
    """In bands, joined at restart markers, since OpenCV needs a copy of what it encodes with red and blue swapped."""
    height, width = pixels.shape[:2]
    if max(height, width) > LONGEST_SIDE:
        raise DermsegError(f"a JPEG picture cannot be {width} x {height} pixels")
    block = 16 if pixels.ndim == 3 else 8
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_RST_INTERVAL, -(-width // block)]
    scans = []
    for top in range(0, height, BAND):
        band = pixels[top : top + BAND]
        stored = cv2.cvtColor(band, cv2.COLOR_RGB2BGR) if band.ndim == 3 else band
        content = cv2.imencode(".jpg", stored, options)[1].tobytes()
        start = segment(content, 0xDA).stop
        if top == 0:
            header = bytearray(content[:start])
            struct.pack_into(">H", header, segment(content, 0xC0).start + 5, height)
        scans.append(content[start:-2])
    return bytes(header) + b"\xff\xd7".join(scans) + b"\xff\xd9"


def segment(content: bytes, marker: int) -> range:
    """Where in the header the segment with this marker lies."""
    span = range(2)
    while content[span.start + 1] != marker:
        span = range(span.stop, span.stop + 2 + int.from_bytes(content[span.stop + 2 : span.stop + 4]))
    return span
