"""One picture, saved in every way, gives the same pixels."""

import contextlib
import io
import sys
import zlib

import cv2
import imagecodecs
import nibabel
import numpy as np
import pillow_heif
import pytest
import tifffile
from helpers import off_centre, python, save
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from dermseg import DermsegError
from dermseg.formats import png
from dermseg.formats.encoding import mask_png, picture_file
from dermseg.formats.photos import read_photo, read_preview
from dermseg.formats.picture_formats import is_grey, is_picture, read_raster, stem_of
from dermseg.imaging.outline import Region

PHOTO, MASK = off_centre((150, 210))
GREY, IMAGE = PHOTO[..., 1].copy(), Image.fromarray(PHOTO)
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'


def assert_shows(path, expected, within=1.0):
    expected = np.dstack([expected] * 3) if expected.ndim == 2 else expected
    for size in (None, (24, 32)):
        photo = read_photo(path, size)
        assert photo.shape == expected.shape[:2] and photo.pixels.dtype == np.uint8
        assert np.abs(photo.pixels.astype(int) - read_photo(expected, size).pixels).mean() <= within + bool(size)


def nifti(path, values, stored=None):
    volume = nibabel.Nifti1Image(values.swapaxes(0, 1), np.eye(4))
    volume.set_data_dtype(stored or values.dtype)
    volume.to_filename(path)


def tiff(**options):
    return lambda path, values: tifffile.imwrite(path, values, **options)


def in_planes(path, values):
    planes = np.moveaxis(np.atleast_3d(values), 2, 0).squeeze()
    tifffile.imwrite(path, planes, **({"photometric": "rgb", "planarconfig": "separate"} if values.ndim == 3 else {}))


DEEP_WRITERS = {
    "a.png": lambda path, values: path.write_bytes(imagecodecs.png_encode(values)),
    "a.tif": tiff(),
    "big-endian.tif": tiff(byteorder=">", compression="lzw", predictor=True),
    "planar.tif": in_planes,
    "a.nii.gz": nifti,
    "signed.nii": lambda path, values: nifti(path, values.astype(np.int32)),
    "a.jp2": lambda path, values: path.write_bytes(imagecodecs.jpeg2k_encode(values)),
}


@pytest.mark.parametrize("name", DEEP_WRITERS)
@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_any_depth_in_16_bits(name, bits, tmp_path):
    for pixels in (PHOTO, GREY):
        values = np.rint(pixels / 255 * (2**bits - 1)).astype(np.uint16)
        values[7, 7] = 65535  # a hot pixel
        DEEP_WRITERS[name](tmp_path / name, values)
        assert_shows(tmp_path / name, pixels, 0.05)


def heic(path, **options):
    pillow_heif.from_pillow(IMAGE).save(path, quality=90, **options)


WRITERS = {
    "floats.tif": lambda path: tifffile.imwrite(path, np.float32(PHOTO / 255), photometric="rgb"),
    "planar.tif": lambda path: in_planes(path, PHOTO),
    "imagej.tif": lambda path: tifffile.imwrite(path, np.moveaxis(PHOTO, 2, 0), imagej=True, metadata={"axes": "CYX"}),
    "jpeg.tif": lambda path: IMAGE.save(path, compression="jpeg", quality=95),
    "floats.nii": lambda path: nifti(path, np.where(np.eye(*MASK.shape)[..., None], 1.01, PHOTO / 255)),
    "scaled.nii": lambda path: nifti(path, PHOTO / 255, np.uint8),
    "a.jp2": IMAGE.save,
    "a.ppm": IMAGE.save,
    "a.avif": lambda path: IMAGE.save(path, quality=90),
    "a.heic": heic,
    "heic.jpg": heic,
    "jpeg.dng": lambda path: IMAGE.save(path, "JPEG", quality=95),
    "unset alpha.png": lambda path: save(path, np.dstack([PHOTO, 0 * GREY])),
    "xmp.jpg": lambda path: IMAGE.save(path, quality=95, xmp=XMP),
    "xmp.webp": lambda path: IMAGE.save(path, lossless=True, xmp=XMP),
    "xmp.tif": lambda path: IMAGE.save(path, tiffinfo={700: XMP}),
    "damaged exif.jpg": lambda path: IMAGE.save(path, quality=95, exif=b"Exif\0\0nonsense"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_other_ways_of_saving(name, tmp_path):
    WRITERS[name](tmp_path / name)
    assert is_picture(tmp_path / name) and "." not in stem_of(name)
    assert_shows(tmp_path / name, PHOTO, 3)


def test_xmp_turns_no_png_and_no_callers_image(tmp_path):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", XMP.decode())
    assert_shows(save(tmp_path / "a.png", PHOTO, pnginfo=text), PHOTO, 0)
    with Image.open(tmp_path / "a.png") as image:
        assert_shows(image, PHOTO, 0)


@pytest.mark.parametrize("name", ["a.heic", "a.avif", "a.tif"])
def test_a_turned_photo_is_turned_once(name, tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    if name == "a.heic":
        heic(tmp_path / name, exif=exif.tobytes())
    elif name == "a.avif":
        IMAGE.save(tmp_path / name, quality=90, exif=exif)
    else:
        tifffile.imwrite(tmp_path / name, PHOTO * np.uint16(257), extratags=[(274, "H", 1, 6)])
    assert_shows(tmp_path / name, np.rot90(PHOTO, -1), 3)


@pytest.mark.parametrize("values", [~GREY, ~(GREY * np.uint16(257)), 4095 - GREY * np.uint16(16)])
def test_white_is_zero(values, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="miniswhite")
    assert_shows(tmp_path / "a.tif", GREY)


def test_deep_lzw_needs_no_extra(tmp_path):
    cv2.imwrite(str(tmp_path / "a.tif"), PHOTO[..., ::-1] * np.uint16(16), [cv2.IMWRITE_TIFF_COMPRESSION, 5])
    code = "import sys; sys.modules['imagecodecs'] = None; from dermseg.formats.photos import read_photo"
    done = python("-c", f"{code}; print(read_photo(sys.argv[1]).pixels.mean())", tmp_path / "a.tif")
    assert float(done.stdout) == pytest.approx(PHOTO.mean(), abs=1)


@pytest.mark.parametrize("hidden", [0, 255, (0, 200, 0)])
def test_a_photo_on_transparency_is_on_white(hidden, tmp_path):
    alpha = cv2.blur(MASK * np.uint8(255), (5, 5))
    layer = np.dstack([np.where(alpha[..., None] > 0, PHOTO, hidden), alpha]).astype(np.uint8)
    image = Image.fromarray(layer)
    shown = np.asarray(Image.alpha_composite(Image.new("RGBA", image.size, "white"), image))[..., :3]
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(layer * np.uint16(257)))
    files = [save(tmp_path / name, layer, lossless=True, exact=True) for name in ("a.png", "a.tif", "a.webp")]
    for source in (layer, image, image.quantize(), tmp_path / "deep.png", *files):
        assert_shows(source, shown, 3 if getattr(source, "mode", "") == "P" else 0.1)
    assert_shows(save(tmp_path / "grey.png", layer[..., [1, 3]]), shown[..., 1], 0.1)


REFUSED = {
    "a.dng": (lambda path: tifffile.imwrite(path, PHOTO, extratags=[(50706, "B", 4, (1, 4, 0, 0))]), "raw data"),
    "a.NEF": (lambda path: IMAGE.save(path, "TIFF"), "raw data"),
    "a.jxl": (lambda path: path.write_bytes(b"\xff\x0a"), "cannot read this format"),
    "standardised.nii": (lambda path: nifti(path, (PHOTO - PHOTO.mean()) / PHOTO.std()), "no photo's range"),
    "rounded.png": (lambda path: save(path, np.rint(PHOTO / 255).astype(np.uint8)), "only 0 and 1"),
    "holes.nii": (lambda path: nifti(path, np.where(MASK, np.nan, 0.5)), "not finite"),
    "spectral.tif": (
        lambda path: tifffile.imwrite(path, np.dstack([GREY] * 7), photometric="minisblack", planarconfig="contig"),
        "not that of a 2D",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_read_is_named(name, tmp_path):
    write, cause = REFUSED[name]
    write(tmp_path / name)
    assert is_picture(tmp_path / name)
    with pytest.raises(DermsegError, match=f"{name}: .*{cause}"):
        read_photo(tmp_path / name)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "bmp", "webp", "jp2", "avif"])
@pytest.mark.parametrize("size", [None, (24, 32)])
def test_a_file_that_is_cut_off_is_an_error(suffix, size, tmp_path):
    path = save(tmp_path / f"a.{suffix}", PHOTO)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(DermsegError, match="damaged or cut off"):
        read_photo(path, size)


@pytest.mark.parametrize("place", [0.3, 0.6, 0.99])
def test_a_flipped_bit_in_a_png_is_an_error(place, tmp_path):
    content = bytearray(save(tmp_path / "a.png", PHOTO).read_bytes())
    content[int(place * len(content))] ^= 4
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(DermsegError, match="damaged"):
        read_photo(tmp_path / "a.png")


@given(st.integers(1, 90), st.integers(1, 90), st.integers(1, 4), st.sampled_from([64, 1000, 2**19]))
def test_png_strips_join_without_a_seam(height, width, channels, strip):
    pixels = np.dstack([PHOTO, GREY])[:height, :width, :channels]
    pixels = pixels[..., 0] if channels == 1 else pixels
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "PNG")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(png, "STRIP", strip)
        assert np.array_equal(png.read_png(stream.getvalue(), None).values, pixels)
        assert np.array_equal(imagecodecs.png_decode(picture_file(pixels, ".png")), pixels)
        mask = MASK[30 : 30 + height, 30 : 30 + width]
        assert np.array_equal(imagecodecs.png_decode(mask_png(Region.of(mask))), mask * 255)
        assert np.array_equal(png.read_png(imagecodecs.png_encode(mask * np.uint8(9)), None).values, mask * 9)
        small = png.read_png(stream.getvalue(), (4, 6))
        assert np.abs(small.values.astype(int) - Image.fromarray(pixels).reduce(small.step)).mean() < 2


@pytest.mark.parametrize("pixels", [PHOTO, GREY, PHOTO[20:90, 30:77], np.rot90(PHOTO)])
def test_a_jpeg_file_shows_its_pixels(pixels):
    assert np.abs(pixels.astype(int) - Image.open(io.BytesIO(picture_file(pixels, ".jpg")))).mean() < 3


@pytest.mark.parametrize("size", [None, (1, 1), (24, 32)])
def test_a_cameras_stray_bytes_are_harmless_and_silent(size, tmp_path, capfd):
    clean = save(tmp_path / "a.jpg", PHOTO)
    (tmp_path / "b.jpg").write_bytes(clean.read_bytes().replace(b"\xff\xda", b"\0\0\0\xff\xda"))
    assert np.array_equal(read_photo(tmp_path / "b.jpg", size).pixels, read_photo(clean, size).pixels)
    assert capfd.readouterr().err == ""


@given(st.integers(8, 900), st.integers(8, 900))
def test_shrinking_is_that_of_a_triangle_filter(short, long):
    pixels = cv2.resize(PHOTO, (max(short, long), min(short, long)))
    expected = Image.fromarray(pixels).resize((64, 48), Image.Resampling.BILINEAR)
    assert np.abs(read_photo(pixels, (48, 64)).pixels.astype(int) - expected).mean() < 1


@pytest.mark.parametrize(("longest", "size"), [(900, (600, 840)), (500, (300, 420)), (250, (150, 210)), (90, (60, 84))])
def test_a_preview_keeps_the_photos_proportions(longest, size, tmp_path):
    path = save(tmp_path / "a.jpg", cv2.resize(PHOTO, (600, 840)))
    assert np.array_equal(read_preview(path, longest).pixels, read_photo(path, size).pixels)


@pytest.mark.parametrize("suffix", ["png", "bmp", "tif"])
@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB"])
def test_grey_is_told_from_colour(mode, suffix, tmp_path):
    IMAGE.convert(mode).save(tmp_path / f"a.{suffix}")
    assert is_grey(tmp_path / f"a.{suffix}") == (mode != "RGB")


def test_importing_sets_no_warning_filter_and_loads_no_rare_decoder():
    code = """
import sys, warnings, cv2, numpy, PIL.Image
before = list(warnings.filters)
import dermseg.formats.masks, dermseg.formats.photos, dermseg.formats.encoding
assert warnings.filters == before
assert not {"imagecodecs", "nibabel", "pillow_heif", "pydicom", "kornia_rs", "tifffile"} & set(sys.modules)
"""
    python("-c", code)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    heic(tmp_path / "a.heic")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(DermsegError, match=r"a\.heic.*\[heic\] extra"):
        read_photo(tmp_path / "a.heic")


def test_no_damage_to_a_png_mask_changes_its_pixels_unseen(tmp_path):
    values = MASK[::4, ::4] * np.uint8(255)
    content = save(tmp_path / "a.png", values).read_bytes()
    flipped = (content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :] for at in range(len(content)))
    too_few_rows = png.wrapped([zlib.compress(bytes(99))], *values.shape, 1)
    for damaged in (*flipped, *(content[:at] for at in range(len(content))), too_few_rows):
        with contextlib.suppress(DermsegError):
            assert np.array_equal(read_raster(damaged).values, values)
