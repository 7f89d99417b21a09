"""The formats that Pillow reads whole, and the pictures of callers who use it."""

import io
import re
import struct
import threading
import warnings
from importlib import import_module
from typing import Any, BinaryIO

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile

from ..errors import DermsegError
from ..imaging.arrays import Size
from .colour_codes import with_colour_codes, with_heif_codes
from .colour_profiles import profile_to_apply, transform_for
from .limits import check_size
from .raster import Raster, largest_step, power_of_two

PLAIN_MODES = ("L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16L", "I;16B")
AVIF_COLOUR_CODES = re.compile(rb"colrnclx(..)(..)", re.DOTALL)
STRIP_ROWS = 16
WARNINGS_LOCK = threading.Lock()  # All threads share one list of warning filters.


def header_of(content: bytes | BinaryIO, plugin: str) -> ImageFile.ImageFile:
    """`Image.open` would try other plugins. Pillow warns about sizes that are within our limit."""
    image_file = getattr(import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")
    with WARNINGS_LOCK, warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        image: ImageFile.ImageFile = image_file(io.BytesIO(content) if isinstance(content, bytes) else content)
    check_size(*image.size)
    if isinstance(content, bytes):
        image.decodermaxblock = len(content)  # It then decodes in one call, while other threads can run.
    return image


def exif_orientation(block: bytes | None) -> int:
    """`getexif` would also use XMP's orientation. Viewers ignore that, and editors leave it after turning a photo."""
    if not block:
        return 1
    exif = Image.Exif()
    try:
        exif.load(block)
        orientation = exif.get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError, struct.error):  # A viewer shows a photo with damaged EXIF as it is stored.
        return 1
    return orientation if isinstance(orientation, int) and 1 <= orientation <= 8 else 1


def from_pillow(image: Image.Image, least: Size | None = None) -> Raster:
    image.load()  # A PNG's EXIF may come last. Pillow turns a TIFF upright by itself.
    block = image.info.get("exif")
    text = image.info.get("Raw profile type exif")  # as ImageMagick writes it
    if text and not block:
        block = bytes.fromhex("".join(text.split("\n")[3:]))
    orientation, profile = exif_orientation(block), image.info.get("icc_profile")
    if image.mode == "CMYK" and profile_to_apply(profile, "CMYK"):
        image, profile = transform_for(profile).apply(image), None
    if image.mode == "P":
        indices = image.crop((0, 0, 256, 1))  # A row of all indices gives the palette with its transparency.
        indices.frombytes(bytes(range(256)))
        return Raster(np.asarray(image), orientation, np.asarray(indices.convert("RGBA"))[0], profile=profile)
    if image.mode not in ("LA", "RGBA", "I;16") and image.has_transparency_data:
        image = image.convert("RGBA")
    elif image.mode not in PLAIN_MODES:
        image = image.convert("L" if image.mode == "1" else "RGB")
    full = image.size[::-1]
    # Shrinking here spares a copy at full size.
    step = largest_step(full, least) // 2 if image.mode in ("L", "RGB") else 1
    if step > 1:
        return Raster(np.asarray(image.reduce(step)), orientation, profile=profile, step=step, full=full)
    return Raster(values_of(image), orientation, profile=profile)


def from_callers_image(image: Image.Image) -> Raster:
    """It shares no memory with the image."""
    check_size(*image.size)
    return with_heif_codes(from_pillow(image), image.info)


def values_of(image: Image.Image) -> NDArray[Any]:
    """As `np.asarray`, which copies a large colour picture three times. A strip stays in the processor's cache."""
    width, height = image.size
    if image.mode != "RGB":
        return np.asarray(image)
    values = np.empty((height, width, 3), np.uint8)
    strip = np.empty((STRIP_ROWS, width, 4), np.uint8)  # Pillow stores RGB with a fourth byte.
    view = Image.frombuffer("RGBX", (width, STRIP_ROWS), strip, "raw", "RGBX", 0, 1)
    for top in range(0, height, STRIP_ROWS):
        view.im.paste(image.im, (0, -top, width, height - top))  # `view.paste` would write to a copy of the strip.
        cv2.cvtColor(strip[: height - top], cv2.COLOR_RGBA2RGB, values[top : top + STRIP_ROWS])
    return values


def deep_values(content: bytes) -> NDArray[Any]:
    """Pillow keeps only the high byte of 16-bit colour, which is almost 0 where a camera used 10 or 12 bits."""
    values = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise DermsegError("damaged or cut off")
    if values.ndim == 2:
        return values
    return cv2.cvtColor(values, cv2.COLOR_BGR2RGB if values.shape[2] == 3 else cv2.COLOR_BGRA2RGBA)


def read_bmp(content: bytes, least: Size | None) -> Raster:
    image = header_of(content, "Bmp")
    codec, _, offset, layout = image.tile[0]
    if codec != "raw" or not isinstance(layout, tuple) or layout[0] != "BGR":
        return from_pillow(image, least)
    # Plain colour rows need no decoding, so they are shrunk where they lie.
    (width, height), (_, stride, direction) = image.size, layout
    stored = np.ndarray((height, width, 3), np.uint8, content, offset, (stride, 3, 1))
    step = power_of_two(largest_step((height, width), least) // 2)
    spare_rows, spare_columns = height % step, width % step
    rows = slice(spare_rows, None) if direction < 0 else slice(height - spare_rows)
    values: NDArray[Any] = stored[rows, : width - spare_columns]
    for _ in range(step.bit_length() - 1):
        values = cv2.resize(values, None, fx=0.5, fy=0.5)
    values = cv2.cvtColor(cv2.flip(values, 0) if direction < 0 else values, cv2.COLOR_BGR2RGB)
    if spare_rows or spare_columns:
        values = cv2.copyMakeBorder(values, 0, min(1, spare_rows), 0, min(1, spare_columns), cv2.BORDER_REPLICATE)
    return Raster(values, step=step, full=(height, width))


def read_gif(content: bytes, least: Size | None) -> Raster:
    return from_pillow(header_of(content, "Gif"), least)


def read_webp(content: bytes, least: Size | None) -> Raster:
    return from_pillow(header_of(content, "WebP"), least)


def read_avif(content: bytes, least: Size | None) -> Raster:
    raster = from_pillow(header_of(content, "Avif"), least)
    codes = AVIF_COLOUR_CODES.search(content, 0, 2**16)  # Pillow does not give them.
    return with_colour_codes(raster, int.from_bytes(codes[1]), int.from_bytes(codes[2])) if codes else raster


def read_netpbm(content: bytes, least: Size | None) -> Raster:
    layout = header_of(content, "Ppm").tile[0].args  # It ends with the header's largest value, if that is unusual.
    white = layout[-1] if isinstance(layout, tuple) and layout[-1] > 255 else None
    return Raster(deep_values(content), white=white)


def read_jpeg2000(content: bytes, least: Size | None) -> Raster:
    image = header_of(content, "Jpeg2K")
    bits = content[content.index(b"\xff\x4f\xff\x51") + 42] % 128 + 1  # of the first component, in the SIZ segment
    return (
        Raster(deep_values(content), white=2**bits - 1 if bits < 16 else None)
        if bits > 8
        else from_pillow(image, least)
    )
