"""HEIC, as iPhones write it."""

import numpy as np

from ..errors import require_extra
from ..imaging.arrays import Size
from .colour_codes import with_heif_codes
from .limits import check_size
from .raster import Raster


def read_heif(content: bytes, least: Size | None) -> Raster:
    require_extra("heic", "Reading HEIC", "pillow_heif")
    import pillow_heif

    picture = pillow_heif.open_heif(content, convert_hdr_to_8bit=True)
    check_size(*picture.size)
    # libheif turns the picture as the container says. Its EXIF only repeats that.
    raster = Raster(np.array(picture), profile=picture.info.get("icc_profile"))
    return with_heif_codes(raster, picture.info)
