"""A mask that `numpy.save` wrote."""

import io
import math

import numpy as np

from ..errors import DermsegError
from ..imaging.arrays import Size
from .limits import check_size
from .raster import Raster


def read_npy(content: bytes, least: Size | None) -> Raster:
    """Only the header is parsed, so a pickle is never loaded."""
    stream, npy = io.BytesIO(content), np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(stream)
    if dtype.kind not in "biuf":
        raise DermsegError("it holds pickled objects or text, not an array of numbers; save the mask alone")
    sides = [length for length in shape if length != 1] if len(shape) > 2 else shape
    if len(sides) != 2 and not (len(sides) == 3 and sides[2] == 3 and dtype == np.uint8):
        raise DermsegError(f"the array's shape is {shape}, but a mask's is (height, width)")
    check_size(sides[1], sides[0])
    values = np.frombuffer(content, dtype, math.prod(shape), stream.tell())
    values = values.reshape(sides, order="F" if is_fortran else "C")
    values = np.ascontiguousarray(values, np.uint8 if dtype.kind == "b" else dtype.newbyteorder("="))
    return Raster(values, no_photo="a .npy file is read only as a mask; save a photo as PNG or JPEG")
