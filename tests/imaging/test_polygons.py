import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from dermseg import DermsegError
from dermseg.imaging.outline import Region
from dermseg.imaging.polygons import (
    contours_of,
    filled,
    outside_of_centres,
    pixel_count,
    polygons_of,
    region_from,
    union,
)


def speckle(seed):
    """Single pixels, thin lines, holes, islands in holes, and parts that touch the frame or only at a corner."""
    random = np.random.default_rng(seed)
    return random.random(random.integers(1, 24, 2)) < random.random()


@given(st.integers(0, 9999))
def test_rings_give_the_very_same_pixels_back(seed):
    mask = speckle(seed)
    parts = [list(map(outside_of_centres, contours)) for contours in contours_of(Region.of(mask))]
    assert len(parts) == ndimage.label(mask, np.ones((3, 3)))[1]
    assert np.array_equal(union([filled(rings, mask.shape) for rings in parts], mask.shape).mask(), mask)
    shapes = [shapely.Polygon(rings[0], rings[1:]) for rings in parts]
    assert all(shape.is_valid for shape in shapes)
    assert np.array_equal(shapely.contains_xy(shapely.MultiPolygon(shapes), *np.indices(mask.shape)[::-1]), mask)
    areas = [pixel_count(contours) for contours in contours_of(Region.of(mask))]
    assert areas == sorted(np.bincount(ndimage.label(mask, np.ones((3, 3)))[0].ravel())[1:], reverse=True)


@given(st.integers(0, 9999))
def test_outer_outlines_fill_holes_and_suit_opencv_too(seed):
    mask = speckle(seed)
    polygons, solid = polygons_of(Region.of(mask)), ndimage.binary_fill_holes(mask)
    assert np.array_equal(region_from(polygons, mask.shape).mask(), solid)
    drawn = np.zeros(mask.shape, np.uint8)
    for polygon in polygons:
        cv2.fillPoly(drawn, [polygon.round().astype(np.int32)], 1)
    assert np.array_equal(drawn, solid)


def test_a_polygon_is_cut_at_the_frame():
    region = region_from([[(-50, 1.5), (2.5, 1.5), (2.5, 900), (-50, 900)], [(70, 0), (80, 0), (80, 5)]], (6, 8))
    assert (region.top, region.left, region.patch.shape) == (2, 0, (4, 3)) and region.patch.all()


@pytest.mark.parametrize("polygon", [[(0, 0), (1, 1)], [1, 2, 3], [(0, 0), (1, 1), (np.nan, 2)], [(0, 0), (1,), "ab"]])
def test_what_is_no_polygon_is_explained(polygon):
    with pytest.raises(DermsegError, match="polygon"):
        region_from([polygon], (6, 8))
