"""2D NRRD photos and masks, as 3D Slicer and ITK write them. Their first axis in space runs along a picture's width."""

import io
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import DermsegError
from ..imaging.arrays import Size
from .limits import MAX_PIXELS, TOO_LARGE, check_size
from .raster import Raster


def read_planes(content: bytes) -> tuple[NDArray[Any], dict[str, Any]]:
    """The values as (height, width, planes), and the header. The planes are colours, or a segmentation's layers."""
    import nrrd

    stream = io.BytesIO(content)
    header = nrrd.read_header(stream)
    if "data file" in header or "datafile" in header:
        raise DermsegError("its pixels are in another file; save it as one .nrrd file")
    sizes = [int(size) for size in header["sizes"]]  # The axis that changes fastest is first.
    has_planes = len(sizes) == 4 or (len(sizes) == 3 and sizes[2] > 1 and sizes[0] in (3, 4))
    planes, width, height, slices = [*([] if has_planes else [1]), *sizes, 1, 1][:4]
    if len(sizes) not in (2, 3, 4) or slices != 1:
        raise DermsegError(f"its sizes are {tuple(sizes)}, not those of a 2D grey or colour picture")
    check_size(width, height)
    if math.prod(sizes) > 4 * MAX_PIXELS:
        raise DermsegError(f"its {planes} layers together are {TOO_LARGE}")
    values = nrrd.read_data(header, stream, index_order="C")
    return values.astype(values.dtype.newbyteorder("="), copy=False).reshape(height, width, planes), header


def read_nrrd(content: bytes, least: Size | None) -> Raster:
    values, _ = read_planes(content)
    if values.shape[2] not in (1, 3, 4):
        raise DermsegError(f"it has {values.shape[2]} layers, and is not a 2D grey or colour picture")
    return Raster(np.ascontiguousarray(values[..., 0] if values.shape[2] == 1 else values))
