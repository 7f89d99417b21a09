"""The review page's tools, as arrays in and out."""

import cv2
import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from dermseg import segment
from dermseg.datasets.practice_set import draw
from dermseg.errors import UsageError
from dermseg.formats.photos import read_photo
from dermseg.imaging.lesion_list import LesionList
from dermseg.imaging.mask_windows import pieces_of
from dermseg.imaging.outline import Region
from dermseg.inference.lesion import Lesion
from dermseg.review.hollow_lesions import is_hollow
from dermseg.review.mask_contours import from_rings, to_rings
from dermseg.review.messages import Edit
from dermseg.review.page_outline import describe, read_lesions_to_save
from dermseg.review.tool_edits import apply, footprint

MASKS = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=14), fill=st.nothing())


def disc(shape, centre, radius):
    y, x = np.ogrid[: shape[0], : shape[1]]
    return np.hypot(x - centre[0], y - centre[1]) <= radius


def edit_of(region, tool, **more):
    """As the page sends it, with the largest lesion selected."""
    lesions = LesionList.from_mask(region, "given")
    return msgspec.convert(
        {"outline": describe(lesions), "tool": tool, "selected": 1 if lesions else None} | more, Edit
    )


def loosened(region, amount, selected=1):
    photo = read_photo(np.zeros((*region.shape, 3), np.uint8))
    return apply(edit_of(region, "loosen", amount=amount, selected=selected), photo).region


@given(MASKS)
def test_rings_give_any_mask_back_exactly(mask):
    assert np.array_equal(from_rings(to_rings(Region.of(mask)), mask.shape).mask(), mask)


@given(MASKS)
def test_a_list_of_lesions_comes_back_from_the_page_exactly(mask):
    lesions = LesionList.from_mask(Region.of(mask), "given")
    back = read_lesions_to_save(edit_of(Region.of(mask), "fill").outline, mask.shape)
    assert back.to_records() == lesions.to_records()
    assert np.array_equal(back.region.mask(), mask)


@pytest.mark.parametrize("blur", [0.1, 1, 3])
def test_rings_keep_islands_within_holes(blur):
    mask = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(200, 300)), (0, 0), blur) > 0
    assert np.array_equal(from_rings(to_rings(Region.of(mask)), mask.shape).mask(), mask)


@given(MASKS.filter(np.any), st.floats(0.01, 1))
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
    photo = draw(0, (100, 200))[0]
    assert np.array_equal(edited(photo, first | second, "remove", [(50, 50)]).mask, second)
    with pytest.raises(UsageError, match="no outline there"):
        edited(photo, first | second, "remove", [(110, 5)])


def edited(photo, mask, tool, points=(), mode="replace"):
    return Lesion(apply(edit_of(Region.of(mask), tool, points=list(points), mode=mode), read_photo(photo)))


@pytest.mark.parametrize("seed", range(3))
def test_add_lesion_outlines_a_spot_of_a_hundredth_and_leaves_the_first(seed):
    photo = draw(seed, (900, 1200))[0].copy()
    first = segment(photo).mask
    radius = np.sqrt(first.sum() / 100 / np.pi)
    away = cv2.distanceTransform((~first).view(np.uint8), cv2.DIST_L2, 5)[200:-200, 200:-200]
    y, x = np.add(np.unravel_index(np.abs(away - 3 * radius).argmin(), away.shape), 200).tolist()
    spot = disc(first.shape, (x, y), radius)
    photo[spot] = (90, 55, 40)
    large, small = edited(photo, first, "add", [(x, y)]).parts()
    assert np.array_equal(large.mask, first) and (small.mask & spot).sum() > 0.7 * (small.mask | spot).sum()


def test_a_polygon_replaces_only_the_lesion_that_it_overlaps_and_takes_its_number():
    first, second = disc((100, 200), (50, 50), 30), disc((100, 200), (150, 50), 10)
    square = [(39.5, 39.5), (59.5, 39.5), (59.5, 59.5), (39.5, 59.5)]
    parts = edited(draw(0, (100, 200))[0], first | second, "polygon", square).parts()
    assert [(part.number, part.mask.sum()) for part in parts] == [(1, 400), (2, second.sum())]


@pytest.mark.parametrize("amount", [-0.3, 0.3])
def test_the_slider_moves_the_selected_lesion_alone_and_by_its_own_size(amount):
    large, small = disc((500, 800), (250, 250), 150), disc((500, 800), (700, 250), 25)
    moved = loosened(Region.of(large | small), amount, selected=2).mask()
    assert np.array_equal(moved[:, :600], large[:, :600])
    assert moved[:, 600:].sum() / small.sum() == pytest.approx((1 + amount) ** 2, rel=0.06)


def test_the_slider_neither_joins_lesions_nor_loses_one():
    both = Region.of(disc((200, 300), (100, 100), 60) | disc((200, 300), (170, 100), 3))
    assert len(pieces_of(loosened(both, 0.5))) == len(pieces_of(loosened(both, -0.5))) == 2


def test_a_traced_ring_is_noticed_and_filled():
    whole = disc((100, 200), (50, 50), 30)
    ring = whole & ~disc((100, 200), (50, 50), 24)
    assert is_hollow(Region.of(ring))
    filled = edited(draw(0, (100, 200))[0], ring, "fill")
    assert np.array_equal(filled.mask, whole)
    assert not is_hollow(Region.of(filled.mask))


@pytest.mark.parametrize(("centre", "turn"), [(200, 2 * np.pi), (200, 5.9), (0, 2 * np.pi)])
def test_a_traced_border_is_filled_also_with_a_gap_or_at_the_frame(centre, turn):
    angles, shape = np.linspace(0, turn, 30), (300, 400)
    points = list(zip(centre + 80 * np.cos(angles), 150 + 80 * np.sin(angles), strict=True))
    ring = footprint(points, 6, shape)
    assert is_hollow(ring)
    assert turn < 6 or not centre or len(to_rings(ring)) == 2
    filled, whole = edited(draw(0, shape)[0], ring.mask(), "fill").mask, disc(shape, (centre, 150), 86)
    assert (filled & whole).sum() > 0.95 * (filled | whole).sum()


def test_a_solid_lesion_with_a_deep_notch_is_not_hollow():
    assert not is_hollow(Region.of(disc((100, 200), (50, 50), 40) & ~disc((100, 200), (75, 50), 25)))
