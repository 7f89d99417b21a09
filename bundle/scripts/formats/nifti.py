"""2D NIfTI photos and masks. Their first axis runs along a picture's width."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..errors import DermsegError
from .limits import check_size


def read_nifti(path: Path) -> Image.Image:
    import nibabel

    volume: Any = nibabel.load(path, mmap=False)
    channels = [length for length in volume.shape[2:] if length != 1]
    if len(volume.shape) < 2 or channels not in ([], [3], [4]):
        raise DermsegError(f"its shape is {volume.shape}, not that of a 2D grey or colour picture")
    check_size(*volume.shape[:2])
    values = np.asanyarray(volume.dataobj)
    if values.dtype.names:
        values = np.stack([values[name] for name in values.dtype.names], -1)
    values = values.reshape(*volume.shape[:2], -1).swapaxes(0, 1)
    low, high = values.min(), values.max()
    if values.dtype.kind == "f" and low >= 0 and high <= 1:
        values = np.rint(values * 255)
    elif values.dtype == np.uint16 and high > 255:
        values = values >> 8
    elif not (low >= 0 and high <= 255):
        raise DermsegError(f"its values run from {low} to {high}; they must lie within 0 to 1, or 0 to 255")
    return Image.fromarray(values[..., 0].astype(np.uint8) if values.shape[2] == 1 else values.astype(np.uint8))


def encode_nifti(mask: NDArray[np.bool_], photo: Path) -> bytes:
    """Takes the photo's geometry and nothing else, since a header's text fields may name the patient."""
    import gzip

    import nibabel

    source: Any = nibabel.load(photo)
    values = mask.T.view(np.uint8)
    volume: Any = nibabel.Nifti1Image(values[..., None] if source.shape[2:3] == (1,) else values, source.affine)
    volume.header.set_xyzt_units(source.header.get_xyzt_units()[0])
    return gzip.compress(volume.to_bytes(), compresslevel=1, mtime=0)
