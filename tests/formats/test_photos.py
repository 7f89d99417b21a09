import struct
import sys
import zlib

import cv2
import nibabel
import numpy as np
import pytest
from helpers import call, jaccard, load, off_centre, python, save
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

import dermseg
from dermseg.formats.photos import read_photo
from dermseg.imaging.outline import enlarge

PHOTO, TRUTH = off_centre()
IMAGE = Image.fromarray(PHOTO)
SAVED_AS = {
    "plain.jpg": lambda path: IMAGE.save(path, quality=95),
    "progressive.JPEG": lambda path: IMAGE.save(path, quality=95, progressive=True),
    "cmyk.jpg": lambda path: IMAGE.convert("CMYK").save(path, quality=95),
    "phone.jpg": lambda path: IMAGE.save(path, "MPO", quality=95, save_all=True, append_images=[IMAGE.rotate(90)]),
    "rgba.png": lambda path: IMAGE.convert("RGBA").save(path),
    "palette.png": lambda path: IMAGE.quantize().save(path),
    "deep.png": lambda path: cv2.imwrite(str(path), PHOTO[..., ::-1] * np.uint16(257)),
    "deep.tif": lambda path: cv2.imwrite(str(path), PHOTO[..., ::-1] * np.uint16(257)),
    "a.bmp": IMAGE.save,
    "lzw.TIFF": lambda path: IMAGE.save(path, compression="tiff_lzw"),
    "a.webp": lambda path: IMAGE.save(path, lossless=True),
    "naïve v1.2 is a png.jpg": lambda path: IMAGE.save(path, "PNG"),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_every_format_gives_the_same_mask(name, tmp_path):
    SAVED_AS[name](tmp_path / name)
    assert jaccard(dermseg.segment(tmp_path / name).mask, dermseg.segment(PHOTO).mask) > 0.95


def test_grey_photos_work_at_8_and_16_bits(tmp_path):
    grey = np.asarray(IMAGE.convert("L"))
    mask = dermseg.segment(grey).mask
    assert jaccard(mask, TRUTH) > 0.7
    assert np.array_equal(dermseg.segment(save(tmp_path / "a.png", grey * np.uint16(257))).mask, mask)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_that_of_a_viewer(orientation, suffix, tmp_path):
    exif = Image.Exif()
    exif[274] = orientation
    path = save(tmp_path / f"a.{suffix}", off_centre((600, 840))[0], exif=exif)
    with path.open("rb") as file:
        shown = np.asarray(ImageOps.exif_transpose(Image.open(file)))
    photo, expected = read_photo(path, (96, 128)), read_photo(shown, (96, 128))
    assert photo.shape == shown.shape[:2]
    assert np.abs(photo.pixels.astype(int) - expected.pixels).mean() < 1.5
    assert np.array_equal(read_photo(path).pixels, shown)


def test_a_portrait_photo_gets_its_landscape_mask():
    assert jaccard(dermseg.segment(np.rot90(PHOTO, -1)).mask, np.rot90(dermseg.segment(PHOTO).mask, -1)) > 0.99


@given(st.integers(16, 700), st.integers(16, 700))
def test_enlarging_undoes_the_turn_and_the_stretch(height, width):
    ramp = (np.linspace(0, 150, height)[:, None] + np.linspace(0, 100, width)).astype(np.uint8)
    back = enlarge(read_photo(ramp, (96, 128)).pixels[..., 0], (height, width))
    assert np.abs(back.astype(int) - ramp).mean() < 2


@pytest.mark.parametrize("shape", [(1, 1), (3, 4000), (4000, 3), (257, 257)])
def test_any_shape_gets_a_mask_of_that_shape(shape):
    lesion = dermseg.segment(cv2.resize(PHOTO, shape[::-1]))
    assert lesion.mask.shape == lesion.probabilities.shape == shape
    assert lesion.measures()["area"] == lesion.mask.sum()


@pytest.mark.parametrize(
    ("array", "message"),
    [(PHOTO / 255, "float64"), (PHOTO.transpose(2, 0, 1), r"\(3, 300, 420\)"), (PHOTO[:0], "no pixels")],
)
def test_wrong_arrays_are_explained(array, message):
    with pytest.raises(dermseg.DermsegError, match=message):
        dermseg.segment(array)


def test_a_callers_image_is_left_as_it_was(tmp_path):
    with Image.open(save(tmp_path / "a.jpg", off_centre((900, 1200))[0])) as image:
        assert dermseg.segment(image).mask.shape == image.size[::-1] == (900, 1200)


@pytest.mark.parametrize("layout", ["channels", "slice", "vector", "rgb24"])
def test_nifti_gives_nifti_with_the_same_affine_and_no_text(layout, tmp_path):
    stored = np.ascontiguousarray(PHOTO.swapaxes(0, 1))
    values = {
        "channels": stored,
        "slice": stored[:, :, None].astype(np.float32),
        "vector": stored[:, :, None, None],
        "rgb24": stored.view([(band, "u1") for band in "RGB"]),
    }[layout]
    volume = nibabel.Nifti1Image(values, np.array([[0, -0.5, 0, 3], [0.25, 0, 0, 4], [0, 0, 1, 5], [0, 0, 0, 1]]))
    volume.header["descrip"] = "patient name"
    volume.to_filename(tmp_path / "a.nii.gz")
    assert call("predict", tmp_path / "a.nii.gz", "-o", tmp_path / "out").status == 0
    mask = nibabel.load(tmp_path / "out/a_segmentation.nii.gz")
    assert np.array_equal(np.squeeze(mask.dataobj).T, dermseg.segment(PHOTO).mask)
    assert np.allclose(mask.affine, volume.affine) and mask.header["descrip"] == b""


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["a.jpg", "a.tif", "a.bmp"])
def test_150_megapixels_work(name, tmp_path):
    Image.fromarray(PHOTO[..., 1]).resize((15000, 10000), Image.Resampling.NEAREST).save(tmp_path / name)
    lesion = dermseg.segment(tmp_path / name)
    assert lesion.mask.shape == (10000, 15000) and lesion.mask.any()


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
@pytest.mark.parametrize("side", [12500, 60000])
def test_larger_photos_are_refused_from_the_header_under_a_memory_cap(side, tmp_path):
    import resource

    content = bytearray(save(tmp_path / "a.png", PHOTO).read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    done = python(
        *("-m", "dermseg", "predict", tmp_path / "a.png", "-o", tmp_path / "out"),
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)),
    )
    assert done.returncode == 1 and "150 megapixels" in done.stderr and "Traceback" not in done.stderr


def test_outputs_carry_no_metadata(tmp_path):
    exif = Image.Exif()
    exif[315] = "SECRET"
    save(tmp_path / "SECRET folder/a.jpg", PHOTO, exif=exif, comment="SECRET")
    (tmp_path / "SECRET folder/b.jpg").write_bytes(b"")
    options = "--overlay", "--crop", "--probabilities", "--measure", "--report"
    assert call("predict", tmp_path / "SECRET folder", "-o", tmp_path / "out", *options).status == 1
    assert load(tmp_path / "out/overlays/a_overlay.jpg").shape == PHOTO.shape
    assert not [path for path in (tmp_path / "out").rglob("*") if path.is_file() and b"SECRET" in path.read_bytes()]


@pytest.mark.parametrize("suffix", ["bmp", "tif"])
@pytest.mark.parametrize("shape", [(601, 843), (846, 603), (64, 37)])
def test_uncompressed_photos_read_as_their_pixels_do(shape, suffix, tmp_path):
    photo = cv2.resize(PHOTO, shape[::-1])
    path = save(tmp_path / f"a.{suffix}", photo)
    assert np.array_equal(read_photo(path).pixels, photo)
    assert np.abs(read_photo(path, (48, 64)).pixels.astype(int) - read_photo(photo, (48, 64)).pixels).mean() < 0.7
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(dermseg.DermsegError, match="cut off"):
        read_photo(path, (48, 64))
