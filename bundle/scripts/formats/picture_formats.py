"""Finds the reader for a photo or a mask. A new format is a module and a row in the table below."""

import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple, TypeAlias, TypeGuard

from PIL import Image

from ..errors import DermsegError
from ..imaging.arrays import Size
from . import pillow
from .dicom import read_dicom
from .heif import read_heif
from .jpeg import read_jpeg
from .limits import CAMERA_RAW, TOO_LARGE, check_file_size
from .nifti import read_nifti
from .nrrd_files import read_nrrd
from .numpy_array import read_npy
from .png import read_png, shape_without_exif
from .raster import SIDEWAYS, Raster
from .tiff import read_tiff

File: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]


class Format(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    start: bytes  # a pattern for the first bytes. They decide the format, since files are often misnamed.
    # With a size, the reader may shrink the picture, as long as it is at least that size when turned to landscape.
    read: Callable[[bytes, Size | None], Raster]

    def matches(self, head: bytes) -> bool:
        return bool(re.match(self.start, head, re.DOTALL))


NIFTI_SUFFIXES = (".nii", ".nii.gz")
# DICOM is tried first, since its first 128 bytes may be a TIFF header. Without them it starts with group 2 or 8.
DICOM = Format("DICOM", (".dcm", ".dicom", ".dic", ".ima"), rb".{128}DICM|[\x02\x08]\0[\0-\x18]\0", read_dicom)
FORMATS = (
    DICOM,
    Format("JPEG", (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"), rb"\xff\xd8\xff", read_jpeg),
    Format("PNG", (".png",), rb"\x89PNG\r\n\x1a\n", read_png),
    Format("TIFF", (".tif", ".tiff"), rb"II[*+]\0|MM\0[*+]", read_tiff),
    Format("BMP", (".bmp",), rb"BM", pillow.read_bmp),
    Format("GIF", (".gif",), rb"GIF8[79]a", pillow.read_gif),
    Format("WebP", (".webp",), rb"RIFF....WEBP", pillow.read_webp),
    Format("AVIF", (".avif",), rb"....ftyp(....){0,8}avi[fs]", pillow.read_avif),
    Format("HEIC", (".heic", ".heif", ".hif"), rb"....ftyp(he[iv].|m[is]f1)", read_heif),
    Format("JPEG 2000", (".jp2", ".j2k", ".jpf", ".jpx"), rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51", pillow.read_jpeg2000),
    Format("Netpbm", (".ppm", ".pgm", ".pbm", ".pnm"), rb"P[1-6]\s", pillow.read_netpbm),
    Format("NumPy", (".npy",), rb"\x93NUMPY", read_npy),
    Format("NRRD", (".nrrd",), rb"NRRD000\d", read_nrrd),
    Format("NIfTI", NIFTI_SUFFIXES, rb"\x1f\x8b|\x5c\x01\0\0|\0\0\x01\x5c|....n\+2\0", read_nifti),
)
SLICER_SEGMENTATION = ".seg.nrrd"  # It has named classes, so it is read as an annotation file.
RAW_SUFFIXES = (".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2", ".pef")
# These pictures cannot be read. They get an error, so that the user knows.
REFUSED = {
    **dict.fromkeys(RAW_SUFFIXES, CAMERA_RAW),
    **dict.fromkeys((".jxl", ".tga", ".exr", ".mha"), "dermseg cannot read this format; save it as PNG or TIFF"),
}
# Some phones call a JPEG .dng, so such a file is opened to see what it is.
SUFFIXES = (*(suffix for kind in FORMATS for suffix in kind.suffixes), *REFUSED, ".dng")
KNOWN = frozenset(SUFFIXES)
HEAD = 132  # bytes
# A PNG's colour type, and a BMP's bits a pixel.
GREY_HEAD = re.compile(rb"\x89PNG.{21}[\0\3\4]|BM.{12}[^\x0c].{13}[\1\4\x08]", re.DOTALL)


def is_nifti(path: Path) -> bool:
    return path.name.lower().endswith(NIFTI_SUFFIXES)


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return DICOM.matches(file.read(HEAD))


def has_picture_suffix(name: str) -> bool:
    name = name.lower()
    return name.endswith(SUFFIXES) and not name.endswith(SLICER_SEGMENTATION)


def is_picture(path: Path) -> bool:
    """Whether a file in a folder counts as a picture. DICOM often has no suffix, or a number in its place."""
    if has_picture_suffix(path.name):
        return True
    if path.name.lower() == "dicomdir" or path.suffix[1:].isalpha() or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            head = file.read(HEAD)
    except OSError:  # Nothing says that it is a picture.
        return False
    return DICOM.matches(head) or (not path.suffix and head.startswith((b"\xff\xd8\xff", b"\x89PNG")))


def has_grey_header(path: Path) -> bool:
    """Whether it is a grey or palette picture in one of the usual formats of masks, PNG and BMP."""
    with naming(path), path.open("rb", buffering=0) as file:
        return bool(GREY_HEAD.match(file.read(HEAD)))


def is_grey(path: Path) -> bool:
    """Whether a picture has one value a pixel, alpha aside."""
    return has_grey_header(path) or read_raster(path, (1, 1)).channels < 3


def read_header(path: Path) -> tuple[Size, int]:
    """A picture's size as a viewer shows it, and its EXIF orientation. JPEG and most PNG files are not decoded."""
    with naming(path), path.open("rb") as file:
        head = file.read(HEAD)
        file.seek(0)
        if head.startswith(b"\xff\xd8\xff"):
            image = pillow.header_of(file, "Jpeg")
            orientation = pillow.exif_orientation(image.info.get("exif"))
            return image.size if orientation in SIDEWAYS else image.size[::-1], orientation
        shape = shape_without_exif(file) if head.startswith(b"\x89PNG") else None
        if shape:
            return shape, 1
    raster = read_raster(path, (1, 1))
    return raster.shape, raster.orientation


def stem_of(name: str) -> str:
    """A file's name without its picture suffix. Other dots stay."""
    stem, dot, ending = name.rpartition(".")
    if dot + ending.lower() in KNOWN:
        return stem
    return name[: -len(".nii.gz")] if name.lower().endswith(".nii.gz") else name


def read_raster(file: Path | bytes, least: Size | None = None) -> Raster:
    """A file's values as they are stored. With `least`, a reader may shrink the picture, but not below that size."""
    with naming(file):
        return decode(content_of(file), least)


def content_of(file: Path | bytes) -> bytes:
    """A file that is no picture, or is too large, is refused before it is read."""
    if isinstance(file, bytes):
        return file
    if file.suffix.lower() in REFUSED:
        raise DermsegError(REFUSED[file.suffix.lower()])
    with file.open("rb", buffering=0) as stream:
        format_of(stream.read(HEAD))
        check_file_size(stream.seek(0, 2))
        stream.seek(0)
        return stream.readall()


def decode(content: bytes, least: Size | None) -> Raster:
    return format_of(content[:HEAD]).read(content, least)


def format_of(head: bytes) -> Format:
    for kind in FORMATS:
        if kind.matches(head):
            return kind
    *names, last = (kind.name for kind in FORMATS)
    raise DermsegError(f"not a {', '.join(names)} or {last} picture" if head else "the file is empty")


def path_or_content(file: File) -> Path | bytes:
    """An open file is read from where it stands to its end, and is left open."""
    if isinstance(file, str | os.PathLike):
        return Path(file)
    if isinstance(file, io.TextIOBase):
        raise DermsegError("the file is open as text; open it with the mode 'rb'")
    content = bytes(file) if isinstance(file, bytes | bytearray | memoryview) else file.read()
    if not content and isinstance(file, io.IOBase) and file.seekable() and file.tell():
        raise DermsegError("the open file was already read to its end; call seek(0) on it first")
    return content


def is_file(source: object) -> TypeGuard[File]:
    return isinstance(source, str | os.PathLike | bytes | bytearray | memoryview) or hasattr(source, "read")


@contextmanager
def naming(file: Path | bytes) -> Iterator[None]:
    """Any fault inside becomes an error that names the file."""
    try:
        yield
    except Exception as error:  # Decoders raise all kinds of errors on damaged files.
        raise DermsegError(f"{'the given bytes' if isinstance(file, bytes) else file}: {explain(error)}") from None


def explain(error: Exception) -> str:
    if isinstance(error, DermsegError):
        return str(error)
    if isinstance(error, Image.DecompressionBombError):
        return TOO_LARGE
    if isinstance(error, MemoryError):
        return "not enough memory to decode it"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return f"damaged or cut off ({error})"
