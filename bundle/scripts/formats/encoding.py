"""Masks and pictures as file contents."""

from pathlib import Path

from ..imaging.arrays import Pixels
from ..imaging.outline import Region
from .jpeg import jpeg_file
from .nifti import encode_nifti
from .picture_formats import is_nifti
from .png import mask_png, png_file

__all__ = ["mask_file", "mask_name", "mask_png", "picture_file"]


def mask_name(stem: str, photo: Path) -> str:
    return f"{stem}_segmentation{'.nii.gz' if is_nifti(photo) else '.png'}"


def mask_file(region: Region, photo: Path) -> bytes:
    return encode_nifti(region.mask(), photo) if is_nifti(photo) else mask_png(region)


def picture_file(pixels: Pixels, suffix: str, quality: int = 92) -> bytes:
    """Grey or RGB pixels as ".jpg" or ".png", without metadata."""
    return jpeg_file(pixels, quality) if suffix == ".jpg" else png_file(pixels)
