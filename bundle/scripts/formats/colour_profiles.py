"""Colour profiles. The models and the colour measures expect sRGB, but an iPhone, for one, saves Display P3."""

import io
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image

from ..imaging.arrays import Pixels

MODES = {b"GRAY": "L", b"RGB ": "RGB", b"CMYK": "CMYK"}  # Pillow's, by the colour space in a profile's header
LEVELS = np.arange(0, 256, 51, dtype=np.uint8)


@lru_cache(maxsize=16)
def transform_for(profile: bytes) -> Any:
    """None for sRGB itself, which most profiles are, and for a damaged profile, which viewers ignore too."""
    from PIL import ImageCms

    try:
        mode, srgb = MODES[profile[16:20]], ImageCms.createProfile("sRGB")
        transform = ImageCms.buildTransform(io.BytesIO(profile), srgb, mode, "RGB", flags=ImageCms.Flags.NOCACHE)
    except (KeyError, ImageCms.PyCMSError):
        return None
    colours = np.stack(np.meshgrid(*[LEVELS] * len(mode)), -1)
    probe = Image.frombytes(mode, (colours.size // len(mode), 1), colours.tobytes())
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).max() > 1 else None


def profile_to_apply(profile: bytes | None, mode: str) -> bytes | None:
    """The profile, if it is for pixels of this Pillow mode and changes their colours."""
    return profile if profile and MODES.get(profile[16:20]) == mode and transform_for(profile) else None


def to_srgb(pixels: Pixels, profile: bytes | None) -> Pixels:
    """Converts (H, W, 3) pixels, or any part of them, with `Photo.profile`. With None they stay as they are."""
    if profile is None:
        return pixels
    transform = transform_for(profile)
    return np.array(transform.apply(Image.fromarray(pixels[..., 0] if transform.input_mode == "L" else pixels)))
