"""Recognises a photo again after resizing or recompression, from 256 bits that cannot rebuild it."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from .arrays import Pixels

BITS = 256
MOST_DIFFERING_BITS = 20  # A shrunk copy differs in up to 10; unrelated ISIC photos in 45 or more.


def fingerprint(pixels: Pixels) -> str:
    """The signs of a band of cosine coefficients. The lowest ones are left out: all centred lesions share them."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    coefficients = cv2.dct(cv2.resize(grey, (64, 64), interpolation=cv2.INTER_AREA))
    return np.packbits(coefficients[2:18, 2:18] > 0).tobytes().hex()


def signs(fingerprints: Sequence[str]) -> NDArray[np.float32]:
    bits = np.unpackbits(np.frombuffer(bytes.fromhex("".join(fingerprints)), np.uint8))
    return bits.reshape(-1, BITS).astype(np.float32) * 2 - 1


def matches(these: Sequence[str], those: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The index pairs that show the same photo."""
    ours, theirs = signs(these), signs(those)
    for start in range(0, len(ours), 256):
        agreement = ours[start : start + 256] @ theirs.T
        for row, column in np.argwhere(agreement >= BITS - 2 * MOST_DIFFERING_BITS).tolist():
            yield start + row, column
