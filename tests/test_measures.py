import math

import numpy as np
import pytest
from helpers import call, load, off_centre, rows, save
from hypothesis import given
from hypothesis import strategies as st
from skimage.measure import regionprops

import dermseg
from dermseg.datasets.practice import draw
from dermseg.imaging.colour import colour_measures
from dermseg.imaging.measures import quick_measures, shape_measures
from dermseg.imaging.outline import find_region
from dermseg.storage.spec import ModelSpec

Y, X = np.indices((300, 500))


def region_of(mask):
    return find_region(mask * np.uint8(255), mask.shape, ModelSpec("lite", mask.shape))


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
