import io

import cv2
import numpy as np
import pytest
from helpers import off_centre, save
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from dermseg import DermsegError
from dermseg.formats.encoding import mask_png
from dermseg.formats.masks import read_mask
from dermseg.imaging.outline import enlarge, find_region, isodata
from dermseg.storage.spec import ModelSpec

MASK = off_centre()[1]
ONES = MASK.astype(np.uint8)


def palette(colours):
    image = Image.fromarray(ONES)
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
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_means_the_same(form, tmp_path):
    FORMS[form].save(tmp_path / "a.png")
    assert np.array_equal(read_mask(tmp_path / "a.png"), MASK)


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


def test_a_transposed_mask_is_an_error(tmp_path):
    with pytest.raises(DermsegError, match=r"a\.png.*300 x 420.*420 x 300.*transposed"):
        read_mask(save(tmp_path / "a.png", MASK.T), MASK.shape)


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
