"""Cameras and phones often leave one photo in two formats, such as IMG_1.HEIC beside IMG_1.JPG."""

from collections.abc import Sequence

from ..errors import DermsegError
from ..formats.photos import read_photo
from ..formats.picture_formats import RAW_SUFFIXES
from ..imaging.fingerprints import fingerprint, twins
from .folder_contents import PictureFile

FINGERPRINT_SIZE = (192, 256)


def format_to_use(files: Sequence[PictureFile]) -> PictureFile | None:
    """The file to take, if these differ only in their suffix and show the same picture. A JPEG is read fastest."""
    if len({(file.folders, file.key) for file in files}) > 1:
        return None
    readable = [file for file in files if not file.name.lower().endswith((*RAW_SUFFIXES, ".dng"))]
    if len(readable) > 1 and not show_one_picture(readable):
        return None
    return min(readable, key=lambda file: not file.name.lower().endswith((".jpg", ".jpeg")), default=None)


def show_one_picture(files: Sequence[PictureFile]) -> bool:
    try:
        first, *others = (read_photo(file.path, FINGERPRINT_SIZE) for file in files)
    except DermsegError:
        return False
    return all(
        other.shape == first.shape and twins([fingerprint(first.pixels), fingerprint(other.pixels)], turned=False)
        for other in others
    )
