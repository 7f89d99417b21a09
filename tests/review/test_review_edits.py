"""The review page's tools, as arrays in and out."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from dermseg.errors import UsageError
from dermseg.imaging.outline import Region
from dermseg.review.edits import footprint, loosened, without_part
from dermseg.review.outlines import from_rings, to_rings

MASKS = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=14), fill=st.nothing())


def disc(shape, centre, radius):
    y, x = np.ogrid[: shape[0], : shape[1]]
    return np.hypot(x - centre[0], y - centre[1]) <= radius


@given(MASKS)
def test_rings_give_any_mask_back_exactly(mask):
    assert np.array_equal(from_rings(to_rings(Region.of(mask)), mask.shape).mask(), mask)


@pytest.mark.parametrize("blur", [0.1, 1, 3])
def test_rings_keep_islands_within_holes(blur):
    mask = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(200, 300)), (0, 0), blur) > 0
    assert np.array_equal(from_rings(to_rings(Region.of(mask)), mask.shape).mask(), mask)


@given(MASKS, st.floats(0.01, 1))
def test_looser_only_adds_and_tighter_only_takes(mask, amount):
    assert (loosened(Region.of(mask), amount).mask() >= mask).all()
    assert (loosened(Region.of(mask), -amount).mask() <= mask).all()


@pytest.mark.parametrize("radius", [60, 1100])
@pytest.mark.parametrize("amount", [-0.2, -0.05, 0.05, 0.2])
def test_the_slider_moves_the_outline_by_its_share_of_the_radius(radius, amount):
    shape, centre = (radius * 5 // 2, radius * 3), (radius * 3 // 2, radius * 5 // 4)
    moved = loosened(Region.of(disc(shape, centre, radius)), amount).mask()
    wanted, slack = radius * (1 + amount), 1 + radius / 400
    assert (disc(shape, centre, wanted - slack) <= moved).all() and (moved <= disc(shape, centre, wanted + slack)).all()


def test_tighter_does_not_pull_a_lesion_from_the_frame_that_cuts_it():
    assert loosened(Region.of(disc((200, 200), (0, 100), 80)), -0.2).mask()[100, 0]
    assert loosened(Region.of(np.ones((50, 60), bool)), -0.2).mask().all()


@given(st.tuples(st.integers(-40, 140), st.integers(-40, 120)), st.floats(1, 30))
def test_a_dab_is_a_disc_even_past_the_frame(point, radius):
    dab = footprint([point], radius, (80, 100)).mask()
    assert (disc((80, 100), point, radius - 1.5) <= dab).all() and (dab <= disc((80, 100), point, radius + 1.5)).all()


def test_a_stroke_that_doubles_back_keeps_its_far_end():
    there = [(x, 40) for x in range(10, 91, 2)]
    assert footprint(there + there[::-1][:20], 5, (80, 100)).mask()[40, 10:91].all()


def test_removing_takes_one_part_and_needs_a_click_on_it():
    first, second = disc((100, 200), (50, 50), 30), disc((100, 200), (150, 50), 10)
    assert np.array_equal(without_part(Region.of(first | second), (50, 50)).mask(), second)
    with pytest.raises(UsageError, match="no outline there"):
        without_part(Region.of(first | second), (110, 5))
