"""What a picture's file declares: its colour profile, its depth, the size of its pixels, and its orientation."""

import struct

import cv2
import imagecodecs
import nibabel
import numpy as np
import pillow_heif
import pytest
import tifffile
from helpers import off_centre, save
from PIL import Image, ImageCms
from test_dicom import write_dicom

from dermseg.formats.colour_profiles import to_srgb
from dermseg.formats.photos import read_photo
from dermseg.formats.picture_formats import read_header, read_raster

PHOTO = off_centre((96, 128))[0]
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
P3_PRIMARIES = {b"rXYZ": (0.5151, 0.2412, -0.001), b"gXYZ": (0.292, 0.6922, 0.0419), b"bXYZ": (0.1571, 0.0666, 0.7841)}
SRGB_TO_P3 = np.array([(0.8225, 0.1775, 0), (0.0332, 0.9668, 0), (0.0171, 0.0724, 0.9105)])


def display_p3():
    profile = bytearray(SRGB)
    for tag, xyz in P3_PRIMARIES.items():
        (start,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, start + 8, *(round(value * 2**16) for value in xyz))
    return bytes(profile)


P3 = display_p3()
IN_P3 = (((((PHOTO / 255 + 0.055) / 1.055) ** 2.4 @ SRGB_TO_P3.T) ** (1 / 2.4) * 1.055 - 0.055) * 255).round()
IN_P3 = IN_P3.astype(np.uint8)


def colour_error(pixels):
    return np.abs(pixels.mean((0, 1)) - PHOTO.mean((0, 1))).max()


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif", "heic", "dcm"])
def test_display_p3_is_read_as_srgb(suffix, tmp_path):
    path = tmp_path / f"a.{suffix}"
    if suffix == "dcm":
        write_dicom(path, IN_P3, ICCProfile=P3)
    elif suffix == "heic":
        pillow_heif.from_pillow(Image.fromarray(IN_P3)).save(path, icc_profile=P3, quality=95)
    else:
        save(path, IN_P3, icc_profile=P3, quality=95)
    assert colour_error(read_photo(path).pixels) < 1.5 and colour_error(read_photo(path, (24, 32)).pixels) < 1.5
    stored = read_photo(path, convert=False)
    assert colour_error(stored.pixels) > 4
    assert np.array_equal(to_srgb(stored.pixels[::3, ::3], stored.profile), read_photo(path).pixels[::3, ::3])


@pytest.mark.parametrize(("pixels", "profile"), [(PHOTO, SRGB), (PHOTO, P3[:200]), (PHOTO, b"?"), (PHOTO[..., 0], P3)])
def test_srgb_and_a_profile_that_does_not_fit_change_nothing(pixels, profile, tmp_path):
    photo = read_photo(save(tmp_path / "a.png", pixels, icc_profile=profile))
    assert photo.profile is None and (photo.pixels == np.atleast_3d(pixels)).all()


DARK = PHOTO // 5
TWELVE_BITS = (DARK * (4095 / 255)).round().astype(np.uint16)
DEEP = {
    "12.dcm": lambda path: write_dicom(path, TWELVE_BITS, bits=12),
    "16.dcm": lambda path: write_dicom(path, DARK * np.uint16(257), bits=16),
    "a.tif": lambda path: tifffile.imwrite(path, TWELVE_BITS, bitspersample=12),
    "a.jp2": lambda path: path.write_bytes(imagecodecs.jpeg2k_encode(TWELVE_BITS, bitspersample=12)),
    "a.ppm": lambda path: path.write_bytes(b"P6 128 96 4095\n" + TWELVE_BITS.astype(">u2").tobytes()),
}


@pytest.mark.parametrize("name", DEEP)
def test_a_dark_deep_photo_stays_dark(name, tmp_path):
    DEEP[name](tmp_path / name)
    assert cv2.absdiff(read_photo(tmp_path / name).pixels, DARK).max() <= 1


SPACINGS = {(0.02, 0.01): True, (0.1, 0.1): True, (0.0139, 0.0139): True, (0.25, 0.25): True}
SPACINGS |= {(mm, mm): False for mm in (1, 0, 72, 0.3528, 0.353, 0.264583, 0.265, 0.084667)}


@pytest.mark.parametrize("spacing", SPACINGS)
def test_a_placeholder_spacing_is_no_scale(spacing, tmp_path):
    write_dicom(tmp_path / "a.dcm", PHOTO, PixelSpacing=list(spacing))
    volume = nibabel.Nifti1Image(PHOTO.swapaxes(0, 1), None)
    volume.header["pixdim"][1:3] = spacing[::-1]
    volume.to_filename(tmp_path / "a.nii.gz")
    for name in ("a.dcm", "a.nii.gz"):
        assert read_photo(tmp_path / name).spacing == (spacing if SPACINGS[spacing] else None)


@pytest.mark.parametrize(("unit", "length", "mm"), [("micron", 20, 0.02), ("meter", 2e-5, 0.02), ("micron", 1, None)])
def test_niftis_units(unit, length, mm, tmp_path):
    volume = nibabel.Nifti1Image(PHOTO.swapaxes(0, 1), np.diag([length, length, 1, 1]))
    volume.header.set_xyzt_units(unit)
    volume.to_filename(tmp_path / "a.nii")
    assert read_photo(tmp_path / "a.nii").spacing == (mm and pytest.approx((mm, mm)))


@pytest.mark.parametrize("orientation", [None, 3, 6])
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_the_header_alone_gives_size_and_orientation(suffix, orientation, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation or 1
    path = save(tmp_path / f"a.{suffix}", PHOTO, **{"exif": exif} if orientation else {})
    assert read_header(path) == (read_raster(path).shape, orientation or 1)
