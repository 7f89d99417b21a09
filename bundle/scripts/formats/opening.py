"""Opens any supported file as a Pillow image, with the same limit and the same errors for photos and masks."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image, UnidentifiedImageError

from ..errors import DermsegError
from .dicom import read_dicom
from .limits import TOO_LARGE, check_size
from .nifti import read_nifti

NIFTI_SUFFIXES = (".nii", ".nii.gz")
SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".dcm", ".dicom"),
    *(".jp2", ".j2k", ".dng"),
    *NIFTI_SUFFIXES,
    # Listed so that such photos get an error, and are not passed over in silence.
    *(".heic", ".heif", ".avif"),
)
# Pillow's other plugins are of no use here, and some of them start outside programs.
PILLOW_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP")

# Our own limit is above the size at which Pillow warns.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def is_nifti(path: Path) -> bool:
    return path.name.lower().endswith(NIFTI_SUFFIXES)


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def is_picture(path: Path) -> bool:
    """Whether a file in a folder counts as a picture. DICOM often has no suffix, or a number in its place."""
    name = path.name.lower()
    if name.endswith(SUFFIXES):
        return True
    return name != "dicomdir" and not path.suffix[1:].isalpha() and path.is_file() and is_dicom(path)


def stem_of(name: str) -> str:
    """A file's name without its picture suffix. Other dots stay."""
    return next((name[: -len(suffix)] for suffix in SUFFIXES if name.lower().endswith(suffix)), name)


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """Yields the file's picture, not yet decoded where Pillow reads it. Any fault inside names the file."""
    try:
        if is_nifti(path):
            yield read_nifti(path)
        elif is_dicom(path):
            yield read_dicom(path)
        else:
            with Image.open(path, formats=PILLOW_FORMATS) as image:
                check_size(*image.size)
                yield image
    except Exception as error:  # Decoders raise all kinds of errors on damaged files.
        raise DermsegError(f"{path}: {explain(error, path)}") from None


def explain(error: Exception, path: Path) -> str:
    if isinstance(error, DermsegError):
        return str(error)
    if isinstance(error, Image.DecompressionBombError):
        return TOO_LARGE
    if isinstance(error, UnidentifiedImageError):
        empty = path.stat().st_size == 0
        return "the file is empty" if empty else "not a JPEG, PNG, BMP, GIF, TIFF, WebP, NIfTI or DICOM picture"
    if isinstance(error, MemoryError):
        return "not enough memory to decode it"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return f"damaged or cut off ({error})"
