"""HEIC, AVIF and PNG may name their colours by the code numbers of ITU-T H.273 ("nclx", "cICP"), without a profile."""

import struct
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .raster import Raster

# The x and y of red, green and blue. All three have the white D65.
SRGB = (0.64, 0.33), (0.3, 0.6), (0.15, 0.06)
WIDE_PRIMARIES = {
    9: ((0.708, 0.292), (0.17, 0.797), (0.131, 0.046)),  # BT.2020
    12: ((0.68, 0.32), (0.265, 0.69), (0.15, 0.06)),  # Display P3
}
D65 = 0.3127, 0.329
HDR_CURVES = (16, 18)  # PQ and HLG. The curves of other photos are sRGB's, or close to it.
HDR = "it is an HDR picture, whose colours dermseg cannot convert; export it as JPEG from a photo editor"


def with_colour_codes(raster: Raster, primaries: int, curve: int) -> Raster:
    """A profile in the file comes before the codes."""
    if raster.profile:
        return raster
    if curve in HDR_CURVES:
        return replace(raster, no_photo=HDR)
    return replace(raster, profile=profile_for(primaries)) if primaries in WIDE_PRIMARIES else raster


def with_heif_codes(raster: Raster, info: Mapping[Any, Any]) -> Raster:
    """`info` is what pillow-heif says of a picture, also through Pillow."""
    codes = info.get("nclx_profile")
    return with_colour_codes(raster, codes["color_primaries"], codes["transfer_characteristics"]) if codes else raster


def to_xyz(primaries: tuple[tuple[float, float], ...]) -> NDArray[np.float64]:
    """The matrix from linear RGB to XYZ."""
    colours = np.array([(x / y, 1, (1 - x - y) / y) for x, y in (*primaries, D65)]).T
    return np.asarray(colours[:, :3] * np.linalg.solve(colours[:, :3], colours[:, 3]))


@lru_cache
def profile_for(primaries: int) -> bytes:
    """Pillow can make only sRGB's ICC profile, so this is that one with other primaries."""
    from PIL import ImageCms

    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    # In the table of tags, a name is followed by the place of its data. The numbers start 8 bytes into that.
    places = [int.from_bytes(profile[profile.index(tag) + 4 :][:4]) + 8 for tag in (b"rXYZ", b"gXYZ", b"bXYZ")]
    srgb = np.array([struct.unpack_from(">3i", profile, place) for place in places]).T
    wide = srgb @ np.linalg.solve(to_xyz(SRGB), to_xyz(WIDE_PRIMARIES[primaries]))
    for place, colour in zip(places, wide.T, strict=True):
        struct.pack_into(">3i", profile, place, *map(round, colour))
    return bytes(profile)
