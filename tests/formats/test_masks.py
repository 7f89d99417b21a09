import io

import cv2
import numpy as np
import pytest
import tifffile
from helpers import jaccard, off_centre, save
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter
from scipy import ndimage

from dermseg import DermsegError
from dermseg.formats.encoding import mask_png
from dermseg.formats.masks import read_mask, read_region
from dermseg.imaging.outline import Region, cut_region, enlarge, isodata, outline_levels
from dermseg.storage.model_spec import ModelSpec

PHOTO, MASK = off_centre()
ONES = MASK.astype(np.uint8)


RIM = cv2.dilate(ONES, np.ones((5, 5), np.uint8)) - ONES
INVERTING = np.arange(256)[::-1].repeat(3).tolist()
VOC = [0, 0, 0, 128, 0, 0, *[0] * 759, 224, 224, 192]


def palette(colours, indices=ONES):
    image = Image.fromarray(indices)
    image.putpalette(colours)
    return image


def painted(lesion, skin):
    return Image.fromarray(np.where(MASK[..., None], lesion, skin).astype(np.uint8))


FORMS = {
    "0 and 1": Image.fromarray(ONES),
    "0 and 255": Image.fromarray(ONES * 255),
    "1-bit": Image.fromarray(MASK),
    "16-bit": Image.fromarray(ONES * np.uint16(65535)),
    "16-bit ones": Image.fromarray(ONES.astype(np.uint16)),
    "palette": palette([0, 0, 0, 128, 0, 0]),
    "unset palette": palette([0] * 6),
    "rgb": painted([255] * 3, [0] * 3),
    "rgb ones": painted([1] * 3, [0] * 3),
    "red ones": painted([1, 0, 0], [0] * 3),
    "rgba": painted([255] * 4, [0, 0, 0, 255]),
    "red on clear": painted([255, 0, 0, 128], [255, 255, 255, 0]),
    "black on clear": painted([0, 0, 0, 255], [0] * 4),
    "inverting palette": palette(INVERTING, ONES * 255),
    "inverting palette, as shown": palette(INVERTING, 255 - ONES * 255),
    "white first in the palette": palette([255, 255, 255, 0, 0, 0], 1 - ONES),
    "palette on white": palette([255, 255, 255, 200, 0, 0]),
    "palette with void": palette(VOC, ONES + 255 * RIM),
    "grey with void": Image.fromarray(ONES + 255 * RIM),
    "1 and 2": Image.fromarray(ONES + 1),
    "two greys": Image.fromarray(ONES * 185 + 30),
    "two colours": painted([253, 231, 36], [68, 1, 84]),
    "red on white": painted([255, 0, 0], [255] * 3),
    "grey on clear": painted([90, 255], [200, 0]),
    "cut-out": Image.fromarray(np.dstack([PHOTO, ONES * 255])),
    "white on black, with a clear margin": Image.fromarray(np.dstack([ONES * 255] * 3 + [(ONES | RIM) * 255])),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_means_the_same(form, tmp_path):
    FORMS[form].save(tmp_path / "a.png")
    assert np.array_equal(read_mask(tmp_path / "a.png", strict=True), MASK)
    assert read_region(tmp_path / "a.png").same_as(Region.of(MASK))


@pytest.mark.parametrize("kind", ["bool", "int8", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64"])
@pytest.mark.parametrize("photometric", ["minisblack", "miniswhite"])
def test_a_tiff_mask_may_be_of_any_type(kind, photometric, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", MASK.astype(kind), photometric=photometric, compression="zlib")
    assert np.array_equal(read_mask(tmp_path / "a.tif"), MASK)


def test_a_white_is_zero_mask_may_be_meant_as_it_is_shown(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", ~MASK, photometric="miniswhite")
    assert np.array_equal(read_mask(tmp_path / "a.tif"), MASK)


def test_a_soft_brush_with_rounded_colours_is_one_paint(tmp_path):
    layer = Image.new("RGBA", MASK.shape[::-1], (230, 60, 40))
    layer.putalpha(Image.fromarray(ONES * 255).filter(ImageFilter.GaussianBlur(0.8)))
    layer.convert("RGBa").convert("RGBA").save(tmp_path / "a.png")
    assert np.count_nonzero(read_mask(tmp_path / "a.png") != MASK) < 25


@pytest.mark.parametrize(
    "image",
    [Image.new("RGBA", (9, 7), (255, 255, 255, 0)), palette([68, 1, 84], 0 * ONES), palette(INVERTING, 0 * ONES)],
)
def test_an_empty_mask_is_empty_whatever_its_colour(image, tmp_path):
    image.save(tmp_path / "a.png")
    assert not read_mask(tmp_path / "a.png").any()


HALF = (np.indices((40, 60))[1] < 30).astype(np.uint8)
TWO_PAINTS = np.array(painted([255, 0, 0, 255], [0] * 4))
TWO_PAINTS[:30, -30:] = 0, 255, 0, 255
AMBIGUOUS = {
    "disagree": palette(INVERTING, np.pad(HALF, ((0, 0), (30, 0)), constant_values=1) * 255),
    "which of the mask's two values": Image.fromarray(HALF + 1),
    "all of one colour": Image.new("RGB", (9, 7), (68, 1, 84)),
    "wholly transparent": painted([255, 255, 255, 0], [0] * 4),
    r"several labels \(#000000, #00ff00, #ff0000\)": Image.fromarray(TWO_PAINTS),
    r"several labels \(0, 1, 2\)": palette([0, 0, 0, 128, 0, 0, 0, 128, 0], HALF + np.roll(HALF, 10, 1)),
}


@pytest.mark.parametrize("cause", AMBIGUOUS)
def test_an_ambiguous_mask_is_an_error_that_names_the_cause(cause, tmp_path):
    AMBIGUOUS[cause].save(tmp_path / "a.png")
    with pytest.raises(DermsegError, match=cause):
        read_mask(tmp_path / "a.png")


@pytest.mark.parametrize(
    ("mask", "cause"), [(~np.pad(MASK, 1), "inverted"), (cv2.Canny(ONES * 255, 1, 2) > 0, "outline")]
)
def test_what_nobody_means_as_a_lesion_is_no_truth_but_may_be_a_prediction(mask, cause, tmp_path):
    assert np.array_equal(read_mask(save(tmp_path / "a.png", mask)), mask)
    with pytest.raises(DermsegError, match=cause):
        read_mask(tmp_path / "a.png", strict=True)


def test_a_broad_ring_is_a_lesion(tmp_path):
    ring = cv2.circle(np.zeros((300, 300), np.uint8), (150, 150), 120, 255, 16)
    assert np.array_equal(read_mask(save(tmp_path / "a.png", ring), strict=True), ring > 0)


def test_a_mask_is_turned_by_its_own_exif(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    assert np.array_equal(read_mask(save(tmp_path / "a.png", np.rot90(MASK), exif=exif)), MASK)


@pytest.mark.parametrize("quality", [30, 75, 95])
def test_jpeg_blur_is_not_a_label(quality, tmp_path):
    assert np.count_nonzero(read_mask(save(tmp_path / "a.jpg", MASK, quality=quality)) != MASK) < 25
    assert not read_mask(save(tmp_path / "b.jpg", MASK & False, quality=quality)).any()
    assert read_mask(save(tmp_path / "c.jpg", MASK | True, quality=quality)).all()


def test_a_smoothly_resized_mask_is_read(tmp_path):
    soft = cv2.resize(ONES * 255, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    assert np.array_equal(read_mask(save(tmp_path / "a.png", soft)), soft > 127)


@pytest.mark.parametrize(
    ("name", "lesion", "other"), [("a.png", 1, 2), ("a.png", 255, 128), ("a.png", 255, 1), ("a.jpg", 255, 128)]
)
def test_several_labels_are_an_error(name, lesion, other, tmp_path):
    levels = ONES * lesion
    levels[:30, -30:] = other
    with pytest.raises(DermsegError, match=f"{name}.*several labels"):
        read_mask(save(tmp_path / name, levels))


def test_a_photo_is_not_a_mask(tmp_path):
    with pytest.raises(DermsegError, match="several labels"):
        read_mask(save(tmp_path / "a.png", off_centre()[0]))


@pytest.mark.parametrize("paint", [(255, 0, 0), (128, 0, 0), (0, 0, 255)])
def test_one_dark_paint_outlasts_jpeg_and_two_do_not_merge(paint, tmp_path):
    picture = MASK[..., None] * np.uint8(paint)
    assert jaccard(MASK, read_mask(save(tmp_path / "a.jpg", picture))) > 0.99
    picture[-30:, :30] = 0, 255, 0
    with pytest.raises(DermsegError, match="several labels"):
        read_mask(save(tmp_path / "a.jpg", picture))


def test_a_photo_cut_out_on_black_is_not_a_mask(tmp_path):
    """Cut at half its peak, it would lose its darkest parts."""
    photo, mask = off_centre((120, 160))
    with pytest.raises(DermsegError, match="several labels"):
        read_mask(save(tmp_path / "a.png", photo * mask[..., None]))


def test_a_transposed_mask_is_an_error(tmp_path):
    with pytest.raises(DermsegError, match=r"a\.png.*300 x 420.*420 x 300.*transposed"):
        read_mask(save(tmp_path / "a.png", MASK.T), MASK.shape)


def find_region(levels, shape, spec):
    return cut_region(*outline_levels(levels / np.float32(255), spec), shape, spec.cleanup)


def blobs(seed):
    coarse = np.random.default_rng(seed).integers(0, 60 + seed % 196, (5, 7), dtype=np.uint8)
    return cv2.resize(coarse, (64, 48), interpolation=cv2.INTER_CUBIC)


SHAPES = st.tuples(st.integers(1, 400) | st.integers(1, 40).map(lambda n: 16 * n), st.integers(1, 700))


@given(st.integers(0, 9999), SHAPES)
def test_working_inside_the_box_changes_nothing(seed, shape):
    region = find_region(blobs(seed), shape, ModelSpec("lite", (48, 64), cleanup="none"))
    assert np.array_equal(region.mask(), enlarge(blobs(seed), shape) > 127)
    written = Image.open(io.BytesIO(mask_png(region)))
    assert written.mode == "L" and np.array_equal(written, region.mask() * 255)


@given(st.integers(0, 9999), SHAPES)
def test_default_cleanup_leaves_one_region_without_holes(seed, shape):
    mask = find_region(blobs(seed), shape, ModelSpec("lite", (48, 64))).mask()
    assert ndimage.label(mask)[1] == int((enlarge(blobs(seed), shape) > 127).any())
    assert np.array_equal(ndimage.binary_fill_holes(mask), mask)


def test_the_papers_cleanup_keeps_the_largest_region_with_its_holes():
    levels = np.full((48, 64), 10, np.uint8)
    levels[5:30, 5:30], levels[10:15, 10:15], levels[40:45, 50:55] = 50, 10, 50
    assert isodata(levels) == 30
    assert find_region(levels, (48, 64), ModelSpec("dsnet", (48, 64), "unit", "isodata", "largest")).mask().sum() == 600
    assert not find_region(levels, (48, 64), ModelSpec("dsnet", (48, 64))).mask().any()
