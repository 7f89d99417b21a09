"""CRC-32 by ISA-L, which is several times as fast as zlib's."""

from pathlib import Path

import numpy as np
from isal import isal_zlib

VECTOR = np.zeros(64, np.float32)


def checksum_of(content: bytes | memoryview, earlier: int = 0) -> int:
    value: int = isal_zlib.crc32(content, earlier)
    # ISA-L does not clear the processor's AVX registers, and OpenCV then runs up to four times slower. NumPy does.
    np.add(VECTOR, VECTOR)
    return value


def checksum(path: Path | str) -> int | None:
    """None if there is no such file."""
    try:
        with open(path, "rb", buffering=0) as file:  # A buffer only slows the reading of a small mask.
            value = 0
            while block := file.read(1 << 17):
                value = checksum_of(block, value)
            return value
    except (FileNotFoundError, IsADirectoryError):
        return None
