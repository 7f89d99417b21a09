"""2D NIfTI photos and masks. Their first axis runs along a picture's width."""

import gzip
import io
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import DermsegError
from ..imaging.arrays import Size
from .limits import check_size
from .pixel_spacing import real_spacing
from .raster import Raster

MM_PER_UNIT = {1: 1000, 3: 0.001}  # NIfTI's codes for metres and microns. Any other is taken as millimetres.


def read_nifti(content: bytes, least: Size | None) -> Raster:
    import nibabel

    stream: Any = io.BytesIO(content)
    stream = gzip.open(stream) if content.startswith(b"\x1f\x8b") else stream  # noqa: SIM115
    kind = nibabel.Nifti2Image if stream.read(8)[4:] == b"n+2\0" else nibabel.Nifti1Image
    volume: Any = kind.from_stream(stream)
    channels = [length for length in volume.shape[2:] if length != 1]
    if len(volume.shape) < 2 or channels not in ([], [3], [4]):
        raise DermsegError(f"its shape is {volume.shape}, not that of a 2D grey or colour picture")
    check_size(*volume.shape[:2])
    values = np.asanyarray(volume.dataobj)
    if values.dtype.names:
        values = np.stack([values[name] for name in values.dtype.names], -1)
    values = values.reshape(*volume.shape[:2], -1).swapaxes(0, 1)
    columns, rows = (float(str(length)) for length in volume.header.get_zooms()[:2])  # as written, not as float32
    spacing = real_spacing(rows, columns, MM_PER_UNIT.get(int(volume.header["xyzt_units"]) % 8, 1))
    return Raster(np.ascontiguousarray(values[..., 0] if values.shape[2] == 1 else values), spacing=spacing)


def encode_nifti(mask: NDArray[np.bool_], photo: Path) -> bytes:
    """Takes the photo's geometry and nothing else, since a header's text fields may name the patient."""
    import nibabel

    source: Any = nibabel.load(photo)
    values = mask.T.view(np.uint8)
    volume: Any = nibabel.Nifti1Image(values[..., None] if source.shape[2:3] == (1,) else values, source.affine)
    volume.header.set_xyzt_units(source.header.get_xyzt_units()[0])
    return gzip.compress(volume.to_bytes(), compresslevel=1, mtime=0)
