"""PNG in and out. kornia-rs has the fastest decoder, and ISA-L the fastest zlib."""

import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice, takewhile
from pathlib import Path
from typing import BinaryIO, TypeAlias

import cv2
import numpy as np
from isal import igzip_lib, isal_zlib

from ..errors import DermsegError
from ..imaging.arrays import Pixels, Size
from ..imaging.outline import Region
from ..storage.checksums import checksum_of
from .colour_codes import with_colour_codes
from .limits import check_size
from .pillow import deep_values, exif_orientation, from_pillow, header_of
from .raster import Raster, largest_step, power_of_two

Pieces: TypeAlias = Sequence[bytes | memoryview]

SIGNATURE = b"\x89PNG\r\n\x1a\n"
COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by the number of channels
CHANNELS = {0: 1, 2: 3, 6: 4}  # by colour type; Pillow reads the other types
PIXEL_FORMATS = {1: "mono", 3: "rgb", 4: "rgba"}
STRIP = 2**19  # bytes, which stay in the processor's cache
HEADER_END = 33  # bytes
MARK = b"unreviewed\0"
ZLIB_HEADER, ADLER_MODULUS, LONGEST_BLOCK = b"\x78\x01", 65521, 65535
ENDS, RAW_EXIF = 2**16, b"Raw profile type exif"  # the most bytes that EXIF has, and ImageMagick's name for it
LARGEST_PROFILE = 2**22  # bytes
UP = 2  # the filter that stores a row as its difference from the one above


def chunk(kind: bytes, pieces: Pieces) -> Pieces:
    checksum = checksum_of(kind)
    for piece in pieces:
        checksum = checksum_of(piece, checksum)
    return [struct.pack(">I", sum(map(len, pieces))), kind, *pieces, struct.pack(">I", checksum)]


def wrapped(stream: Pieces, height: int, width: int, channels: int) -> bytes:
    header = struct.pack(">IIBBBBB", width, height, 8, COLOUR_TYPES[channels], 0, 0, 0)
    return b"".join([SIGNATURE, *chunk(b"IHDR", [header]), *chunk(b"IDAT", stream), *chunk(b"IEND", [])])


def with_mark(content: bytes, digest: str) -> bytes:
    """Puts a text right after the header, where `mark_in` finds it with one short read."""
    return b"".join([content[:HEADER_END], *chunk(b"tEXt", [MARK, digest.encode()]), content[HEADER_END:]])


def mark_in(path: Path) -> str | None:
    """The digest that an unreviewed prediction's pixels had when it was exported."""
    try:
        with open(path, "rb", buffering=0) as file:
            head = file.read(HEADER_END + 128)
    except OSError:  # The error is reported later, when the mask is read.
        return None
    texts = (bytes(body) for kind, body in chunks(head) if kind == b"tEXt" and body[: len(MARK)] == MARK)
    return next((text[len(MARK) :].decode("latin-1") for text in texts), None)


def chunks(content: bytes) -> Iterator[tuple[bytes, memoryview]]:
    start, kind = len(SIGNATURE), b""
    while kind != b"IEND" and start + 8 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, start)
        yield kind, memoryview(content)[start + 8 : start + 8 + length]
        start += 12 + length


def shape_without_exif(file: BinaryIO) -> Size | None:
    """None if the file may have EXIF, which lies before or after the pixels."""
    head = file.read(ENDS)
    file.seek(max(0, file.seek(0, 2) - ENDS))
    ends = head + file.read()
    if b"IDAT" not in head or b"eXIf" in ends or RAW_EXIF in ends:
        return None
    width, height = struct.unpack_from(">II", head, 16)
    check_size(width, height)
    return height, width


def read_png(content: bytes, least: Size | None) -> Raster:
    raster = stored_values(content, least)
    before_pixels = takewhile(lambda one: one[0] != b"IDAT", chunks(content))
    codes = next((body for kind, body in before_pixels if kind == b"cICP"), None)
    return with_colour_codes(raster, codes[0], codes[1]) if codes else raster


def stored_values(content: bytes, least: Size | None) -> Raster:
    width, height, bits, colour_type, _, _, interlaced = struct.unpack_from(">IIBBBBB", content, 16)
    check_size(width, height)
    stream, exif, profile = [], None, None
    unusual = bits != 8 or interlaced or colour_type not in CHANNELS
    for kind, body in chunks(content):
        if kind == b"IDAT":
            stream.append(body)
        elif kind == b"eXIf":
            exif = bytes(body)
        elif kind == b"iCCP":
            with suppress(zlib.error):  # Viewers ignore a damaged profile.
                profile = zlib.decompressobj().decompress(bytes(body).partition(b"\0")[2][1:], LARGEST_PROFILE)
        elif kind in (b"tRNS", b"CgBI") or bytes(body[:21]) == RAW_EXIF:
            unusual = True
    if bits == 16:
        return Raster(deep_values(content), exif_orientation(exif), profile=profile)
    if unusual:
        return from_pillow(header_of(content, "Png"), least)
    channels = CHANNELS[colour_type]
    if channels == 1:  # most often a mask, which takes a few milliseconds
        return Raster(decoded(content, height, width, 1)[..., 0], exif_orientation(exif), profile=profile)
    # A clear pixel's colour must not mix with its neighbours', so a picture with alpha stays whole.
    step = 1 if channels == 4 else power_of_two(largest_step((height, width), least) // 2)
    pixels = np.empty((-(-height // step), -(-width // step), channels), np.uint8)
    for top, strip in strips(Inflater(stream), height, width, channels, step):
        small = halved(strip, step)
        pixels[top // step :][: len(small)] = small
    return Raster(pixels, exif_orientation(exif), profile=profile, step=step, full=(height, width))


def decoded(content: bytes, height: int, width: int, channels: int) -> Pixels:
    from kornia_rs import io

    return np.asarray(io.decode_image_png_u8(content, (height, width), PIXEL_FORMATS[channels]))


class Inflater:
    """Reads a zlib stream that lies in pieces. Fresh memory is slow, so neither it nor its content is ever whole."""

    def __init__(self, pieces: Iterable[memoryview]) -> None:
        self._pieces, self._inflate = iter(pieces), igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB)

    def read(self, count: int) -> list[bytes]:
        parts = []
        while count and not self._inflate.eof:
            more = b"".join(islice(self._pieces, 8)) if self._inflate.needs_input else b""
            part = self._inflate.decompress(more, count)
            if not more and not part:
                break
            parts.append(part)
            count -= len(part)
        return parts


def strips(stream: Inflater, height: int, width: int, channels: int, step: int) -> Iterator[tuple[int, Pixels]]:
    """Each strip of a colour photo, with the number of its first row.

    One call for the whole photo would take twenty times the memory (180 MB at 48 megapixels), and would stop all other
    threads while it ran. So each strip is inflated here, and decoded as a PNG of its own below the row before it.
    """
    row_bytes = 1 + width * channels
    most, above = step * max(4, STRIP // row_bytes // step), bytes(row_bytes)
    for top in range(0, height, most):
        rows = min(most, height - top)
        filtered = [above, *stream.read(rows * row_bytes)]
        if sum(map(len, filtered)) < (1 + rows) * row_bytes:
            raise DermsegError("damaged or cut off (it holds too few pixels)")
        strip = decoded(wrapped(uncompressed(filtered), 1 + rows, width, channels), 1 + rows, width, channels)[1:]
        above = b"\0" + strip[-1].tobytes()
        yield top, strip
    stream.read(1)  # At the stream's end its sum is checked.


def halved(pixels: Pixels, step: int) -> Pixels:
    """The mean of each square of `step` pixels, a power of two."""
    below, right = (-length % step for length in pixels.shape[:2])
    if below or right:
        pixels = np.asarray(cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_REPLICATE | cv2.BORDER_ISOLATED))
    for _ in range(step.bit_length() - 1):
        pixels = np.asarray(cv2.resize(pixels, None, fx=0.5, fy=0.5))
    return pixels


def uncompressed(parts: Iterable[bytes]) -> Pieces:
    pieces: list[bytes | memoryview] = [ZLIB_HEADER]
    adler = 1
    for part in parts:
        adler = isal_zlib.adler32(part, adler)
        for start in range(0, len(part), LONGEST_BLOCK):
            block = memoryview(part)[start : start + LONGEST_BLOCK]
            pieces += [struct.pack("<BHH", 0, len(block), len(block) ^ 0xFFFF), block]
    return [*pieces, struct.pack("<BHH", 1, 0, 0xFFFF), struct.pack(">I", adler)]


def png_file(pixels: Pixels) -> bytes:
    height, width = pixels.shape[:2]
    lines = pixels.reshape(height, -1)
    strip = np.full((min(height, max(1, STRIP // lines.shape[1])), 1 + lines.shape[1]), UP, np.uint8)
    deflate, pieces = isal_zlib.compressobj(1), []
    for top in range(0, height, len(strip)):
        part = lines[top : top + len(strip)]
        strip[0, 1:] = part[0] - lines[top - 1] if top else part[0]
        np.subtract(part[1:], part[:-1], out=strip[1 : len(part), 1:])
        pieces.append(deflate.compress(strip[: len(part)].data))
    return wrapped([*pieces, deflate.flush()], height, width, lines.shape[1] // width)


@lru_cache(maxsize=32)
def deflated_zeros(count: int) -> bytes:
    deflate = isal_zlib.compressobj(1, wbits=-15)
    return deflate.compress(bytes(count)) + deflate.flush(isal_zlib.Z_FULL_FLUSH)


def blank(count: int) -> bytes:
    """Blocks that inflate to so many zeros, and that may stand anywhere between others."""
    whole, rest = divmod(count, 2**16)
    return deflated_zeros(2**16) * whole + b"".join(deflated_zeros(2**bit) for bit in range(16) if rest >> bit & 1)


def after_zeros(adler: int, count: int) -> int:
    """Adler-32 holds the sum of the bytes, which zeros leave alone, and the sum of that sum at each byte."""
    sums, total = divmod(adler, 2**16)
    return (sums + count * total) % ADLER_MODULUS << 16 | total


def mask_png(region: Region) -> bytes:
    """An 8-bit grey PNG. Only the rows that the region touches are compressed, so a small lesion costs little."""
    height, width = region.shape
    rows = len(region.patch)
    top = region.top if rows else 0
    above, below = top * (1 + width), (height - top - rows) * (1 + width)
    strip = np.zeros((max(1, min(rows, STRIP // width)), 1 + width), np.uint8)
    deflate, adler, pieces = isal_zlib.compressobj(1, wbits=-15), after_zeros(1, above), [ZLIB_HEADER, blank(above)]
    for start in range(0, rows, len(strip)):
        part = region.patch[start : start + len(strip)]
        strip[: len(part), 1:][:, region.window[1]] = part
        pieces.append(deflate.compress(strip[: len(part)].data))
        adler = isal_zlib.adler32(strip[: len(part)].data, adler)
    pieces += [deflate.flush(isal_zlib.Z_FULL_FLUSH), blank(below), deflate.flush()]
    return wrapped([*pieces, struct.pack(">I", after_zeros(adler, below))], height, width, 1)
