import math

import numpy as np
import pytest
from helpers import call, load, off_centre, rows, save
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import ImageCms
from skimage.measure import regionprops

import dermseg
from dermseg.datasets.practice_set import draw
from dermseg.imaging.colour import colour_measures
from dermseg.imaging.lesion_list import LesionList
from dermseg.imaging.measures import quick_measures, shape_measures
from dermseg.imaging.outline import Region
from dermseg.imaging.overlays import around, cut_out, cut_out_mask, outlined

Y, X = np.indices((300, 500))


def region_of(mask):
    return Region.of(mask)


def test_a_disc():
    region = region_of(np.hypot(X - 340, Y - 110) <= 80)
    assert quick_measures(region, (0.1, 0.1)) == pytest.approx(
        {"area": math.pi * 6400, "area_mm2": math.pi * 64, "centre_x": 340, "centre_y": 110, "touches_frame": False}
        | {"box_x": 260, "box_y": 30, "box_width": 161, "box_height": 161},
        rel=0.002,
    )
    assert shape_measures(region.patch, (0.1, 0.1)) == pytest.approx(
        {"diameter": 160, "perimeter": 160 * math.pi, "compactness": 1, "asymmetry": 0}
        | {"diameter_mm": 16, "perimeter_mm": 16 * math.pi},
        rel=0.01,
        abs=0.015,
    )


@given(st.integers(0, 999))
def test_the_diameter_is_scikit_images(seed):
    mask = draw(seed, (90, 120))[1].astype(np.uint8)
    assert shape_measures(mask * 255)["diameter"] == pytest.approx(regionprops(mask)[0].feret_diameter_max, abs=1)


@given(arrays(bool, (7, 9)).filter(np.any))
def test_the_perimeter_is_scikit_images(mask):
    expected = regionprops(mask.astype(np.uint8))[0].perimeter_crofton
    assert shape_measures(region_of(mask).patch)["perimeter"] == pytest.approx(expected)


def test_sampling_a_large_lesion_changes_no_measure():
    photo, mask = draw(5, (240, 320))
    large = [np.repeat(np.repeat(pixels, 9, 0), 9, 1) for pixels in (photo, mask)]
    assert colour_measures(*large) == pytest.approx(colour_measures(photo, mask), abs=0.3)
    small, sampled = (shape_measures(region_of(one).patch)["asymmetry"] for one in (mask, large[1]))
    assert sampled == pytest.approx(small, abs=0.005)


spans = st.tuples(st.integers(0, 29), st.integers(1, 50)).map(lambda span: slice(span[0], sum(span)))


@given(spans, spans, st.floats(0, 3), st.booleans())
def test_a_crop_holds_the_whole_lesion_and_fits_its_mask(rows, columns, margin, square):
    mask = np.zeros((30, 50), bool)
    mask[rows, columns] = True
    region, photo = region_of(mask), np.dstack([mask * np.uint8(200) + 1] * 3)
    crop, crop_mask = cut_out(photo, region, margin, square), cut_out_mask(region, margin, square)
    assert np.array_equal(crop[..., 0] == 201, crop_mask == 255) and np.count_nonzero(crop_mask) == mask.sum()
    assert not square or crop.shape[0] == crop.shape[1]
    assert crop.all() or region.patch.shape[1] > 30, "only a lesion longer than the frame's short side is padded"
    assert cut_out(photo, region, margin, size=17).shape == (17, 17, 3)
    assert set(np.unique(cut_out_mask(region, margin, size=17))) <= {0, 255}


def test_a_square_is_centred_on_the_lesion():
    region = region_of((abs(X - 250) <= 20) & (abs(Y - 150) <= 10))
    assert around(region, 0.5, square=True) == (slice(110, 191), slice(210, 291))


def test_the_outline_is_thin():
    mask = np.zeros((1500, 2000), bool)
    mask[500:1000, 500:1500] = True
    assert np.count_nonzero(outlined(np.zeros((*mask.shape, 3), np.uint8), region_of(mask))[:700, 1000, 1]) <= 3


def test_oblong_pixels_make_an_ellipse_a_disc():
    found = shape_measures(region_of(np.hypot((X - 250) / 2, Y - 150) <= 60).patch, (0.2, 0.1))
    assert (found["diameter_mm"], found["perimeter_mm"]) == pytest.approx((24, 24 * math.pi), rel=0.025)


def test_asymmetry_follows_the_lesions_own_axes():
    along, across = 0.8 * (X - 250) + 0.6 * (Y - 150), 0.8 * (Y - 150) - 0.6 * (X - 250)
    assert shape_measures(region_of(np.hypot(along / 3, across) < 45).patch)["asymmetry"] < 0.02
    # A triangle meets its mirror image wholly across one axis, and by two thirds across the other.
    triangle = (along > -100) & (np.abs(across) < (100 - along) / 4)
    assert shape_measures(region_of(triangle).patch)["asymmetry"] == pytest.approx(1 / 6, abs=0.015)


@pytest.mark.parametrize("mask", [X < 9, X > 490, Y < 9, Y > 290])
def test_touching_any_side(mask):
    assert quick_measures(region_of(mask & ((abs(X - 250) < 50) | (abs(Y - 150) < 50))), None)["touches_frame"]


def test_colours():
    mask = np.hypot(X - 340, Y - 110) <= 80
    found = colour_measures(np.where(mask[..., None], [255, 0, 0], 255).astype(np.uint8), mask)
    expected = {"l_mean": 53.24, "a_mean": 80.09, "b_mean": 67.2, "l_std": 0, "a_std": 0, "b_std": 0}
    assert found == pytest.approx(expected | {"contrast": 114.5, "skin_ita": 90}, abs=0.3)


def test_the_table_the_crop_and_the_library_agree(tmp_path):
    photo = np.ascontiguousarray(np.rot90(off_centre()[0]))
    path = save(tmp_path / "a.png", photo)
    assert call("predict", path, "-o", tmp_path / "out", "--measure", "--crop", "--mm-per-pixel", 0.5).status == 0
    measures, row = dermseg.segment(path).measures(0.5), rows(tmp_path / "out/lesions.csv")[0]
    assert row["touches_frame"] == str(measures.pop("touches_frame"))
    assert {name: float(row[name]) for name in measures} == pytest.approx(measures, abs=1e-3)
    x, y, width, height = (measures[f"box_{name}"] for name in ("x", "y", "width", "height"))
    margin = round(0.1 * max(width, height))
    expected = photo[max(0, y - margin) : y + height + margin, max(0, x - margin) : x + width + margin]
    assert np.array_equal(load(tmp_path / "out/crops/a_crop.png"), expected)


@given(st.integers(0, 449), st.integers(0, 599), st.integers(1, 3))
def test_a_speck_changes_no_measure_and_no_crop(y, x, side):
    photo, ring = draw(0, (450, 600))[0], np.hypot(*(np.indices((450, 600)) - 200))
    mask = (ring < 90) & (ring > 30)
    specked = mask.copy()
    specked[y : y + side, x : x + side] |= not 24 < ring[y, x] < 96
    clean, spoilt = (dermseg.Lesion.from_mask(photo, one) for one in (mask, specked))
    assert spoilt.measures() == clean.measures() and np.array_equal(spoilt.crop(), clean.crop())
    assert [part.measures() for part in spoilt.parts()] == [clean.measures()]


def test_a_small_spot_beside_a_large_lesion_is_a_lesion():
    mask = np.zeros((1500, 2000), bool)
    mask[100:900, 100:900] = mask[1300:1330, 1800:1830] = mask[1400:1410, 20:30] = True
    assert [lesion.region.area for lesion in LesionList.from_mask(Region.of(mask), "given")] == [640_000, 900]


def test_oblong_pixels_do_not_change_the_shape():
    y, x = np.indices((200, 400)) - np.array([100, 200])[:, None, None]
    slanting = np.hypot(x + y, 3 * (x - y)) < 120
    true, stored = shape_measures(region_of(slanting).patch), shape_measures(region_of(slanting[::2]).patch, (2, 1))
    assert stored["compactness"] == pytest.approx(true["compactness"], abs=0.03) and stored["asymmetry"] < 0.06
    disc = shape_measures(region_of((np.hypot(x, y) < 90)[::3]).patch, (3, 1))
    assert disc["compactness"] == pytest.approx(1, abs=0.03)


def test_the_crop_of_an_empty_mask_is_the_whole_photo():
    photo = draw(0, (60, 80))[0]
    nothing = dermseg.Lesion.from_mask(photo, np.zeros((60, 80), bool))
    assert np.array_equal(nothing.crop(), photo) and np.array_equal(nothing.crop(square=True)[10:70], photo)
    assert nothing.crop(size=32).shape == (32, 32, 3)


def test_colours_and_crops_follow_the_colour_profile(tmp_path):
    swapped = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    red, blue = swapped.index(b"rXYZ"), swapped.index(b"bXYZ")
    swapped[red : red + 4], swapped[blue : blue + 4] = b"bXYZ", b"rXYZ"
    photo, mask = off_centre()
    plain = dermseg.Lesion.from_mask(photo, mask)
    other = dermseg.Lesion.from_mask(save(tmp_path / "a.png", photo[..., ::-1], icc_profile=bytes(swapped)), mask)
    assert other.measures() == pytest.approx(plain.measures(), abs=0.3)
    assert np.abs(other.crop().astype(int) - plain.crop()).max() <= 1
    assert other.measures() == pytest.approx(plain.measures(), abs=0.3)
