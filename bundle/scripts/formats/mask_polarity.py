"""Masks whose values and colours disagree, so that either side may be the lesion.

With ImageJ's inverting palette, a viewer shows the stored 0 as white. Some datasets mean the stored values, and some,
such as HAM10000, what is shown. A large lesion cannot tell which, but the dataset's smaller ones can.
"""

import re
from pathlib import Path

from ..errors import DermsegError
from ..imaging.arrays import Mask
from .mask_values import WAY_OUT, bright_side, corners_of, rim_of
from .picture_formats import DICOM, HEAD, read_raster
from .pillow import header_of

# Pillow's plugins for the formats that may have a palette, by their first bytes. A PNG says so in its colour type.
MAY_HAVE_PALETTE = {"Png": rb"\x89PNG.{21}\x03", "Bmp": rb"BM", "Gif": rb"GIF8", "Tiff": rb"II[*+]\0|MM\0[*+]"}
PHOTOMETRIC_TAG, WHITE_IS_ZERO = 262, 0  # of TIFF


def may_be_inverted(path: Path) -> bool:
    """From the header alone: False if a viewer surely shows the stored 0 as black."""
    try:
        with path.open("rb") as file:
            head = file.read(HEAD)
            plugins = [plugin for plugin, start in MAY_HAVE_PALETTE.items() if re.match(start, head, re.DOTALL)]
            if not plugins:
                return DICOM.matches(head)
            file.seek(0)
            image = header_of(file, plugins[0])
            if image.mode == "P" and image.palette:
                return any(image.palette.palette[:3])
            return bool(getattr(image, "tag_v2", {}).get(PHOTOMETRIC_TAG) == WHITE_IS_ZERO)
    except Exception:  # A damaged file gets its error when the mask is read.
        return False


def plain_polarity(path: Path) -> bool | None:
    """Whether a viewer shows this mask's lesion brighter than its skin. None unless that is in doubt, and plain."""
    try:
        bright = bright_side(read_raster(path))
    except DermsegError:
        return None
    return None if bright is None else polarity_by_rim(bright)


def polarity_by_rim(bright: Mask) -> bool | None:
    """A side that has the whole rim, and encloses the other side, is surely skin."""
    rim = rim_of(bright)
    if rim.all() != rim.any() or bright.all() or not bright.any():
        return None
    return not rim.all()


def lesion_side(bright: Mask, lesion_is_bright: bool | None) -> Mask:
    """`lesion_is_bright` is what the dataset's other masks show, if they agree."""
    by_rim = polarity_by_rim(bright)
    if by_rim is not None:
        lesion_is_bright = by_rim
    if lesion_is_bright is not None:
        return bright if lesion_is_bright else ~bright
    if bright.all() or not bright.any():  # Alone, an empty or a full mask is read by its stored value.
        return ~bright
    for side in (bright, ~bright):
        # Three corners are not enough: some of HAM10000's lesions leave only one.
        if corners_of(side).all():
            return ~side
    raise DermsegError(f"the mask's values and its colours disagree on which side is the lesion; {WAY_OUT}")
