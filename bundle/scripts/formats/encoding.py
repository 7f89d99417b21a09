"""Masks and pictures as file contents."""

import struct
from pathlib import Path

import cv2
import numpy as np
from isal import isal_zlib

from ..imaging.arrays import Pixels
from ..imaging.outline import Region
from .nifti import encode_nifti
from .opening import is_nifti

STRIP = 128  # rows


def chunk(kind: bytes, content: bytes) -> bytes:
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", isal_zlib.crc32(kind + content))


def mask_png(region: Region) -> bytes:
    """An 8-bit grey PNG. Pillow and OpenCV take ten times as long, which would be a fifth of a photo's whole time."""
    height, width = region.shape
    # In strips that stay in the processor's cache. Each row starts with its filter: 0, none.
    strip, deflate, pieces = np.zeros((STRIP, 1 + width), np.uint8), isal_zlib.compressobj(1), []
    for top in range(0, height, STRIP):
        part = region.patch[max(0, top - region.top) : max(0, top + STRIP - region.top)]
        start = max(0, region.top - top)
        inside = strip[start : start + len(part), 1:][:, region.window[1]]
        inside[:] = part
        pieces.append(deflate.compress(strip[: height - top].data))
        inside[:] = 0
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b"".join(pieces) + deflate.flush()) + chunk(b"IEND", b"")


def mask_name(stem: str, photo: Path) -> str:
    return f"{stem}_segmentation{'.nii.gz' if is_nifti(photo) else '.png'}"


def mask_file(region: Region, photo: Path) -> bytes:
    return encode_nifti(region.mask(), photo) if is_nifti(photo) else mask_png(region)


def picture_file(pixels: Pixels, suffix: str, quality: int = 92) -> bytes:
    stored = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    return cv2.imencode(suffix, stored, [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix == ".jpg" else [])[1].tobytes()
