import json
import tracemalloc

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from dermseg import DermsegError
from dermseg.imaging.lesion_list import LesionList, NumberedLesion
from dermseg.imaging.mask_windows import pieces_of, touch
from dermseg.imaging.outline import Region
from dermseg.imaging.polygons import union

SHAPE = (14, 18)
MASKS = arrays(bool, SHAPE, elements=st.sampled_from([False, False, True]), fill=st.nothing())


def square(left, top, side, shape=(400, 600)):
    return Region(np.full((side, side), 255, np.uint8), top, left, shape)


def mask_of(*regions):
    return union(regions, regions[0].shape)


def summary(lesions):
    return [(one.number, one.source, one.confidence, one.region.mask().tobytes()) for one in lesions]


@given(MASKS)
def test_pieces_are_the_connected_components(mask):
    count, labels = cv2.connectedComponents(mask.view(np.uint8))
    wanted = sorted((labels == label).tobytes() for label in range(1, count))
    assert sorted(piece.mask().tobytes() for piece in pieces_of(Region.of(mask))) == wanted


@given(MASKS)
def test_lesions_and_specks_add_up_to_the_mask(mask):
    lesions = LesionList.from_mask(Region.of(mask), "given")
    assert np.array_equal(lesions.specks.mask() + sum(one.region.mask().astype(int) for one in lesions), mask)


@given(MASKS, st.lists(st.tuples(st.integers(1, 4), MASKS), max_size=3))
def test_the_mask_and_the_records_give_the_list_back_after_any_changes(mask, changes):
    lesions = LesionList.from_mask(Region.of(mask), "model", 0.5)
    for number, pixels in changes:
        lesions = lesions.with_lesion(NumberedLesion(number, Region.of(pixels & mask[::-1]), "drawn"))
    records = json.loads(json.dumps(lesions.to_records()))
    back = LesionList.from_records(Region.of(lesions.region.mask()), records)
    assert summary(back) == summary(lesions)
    assert back.specks.same_as(lesions.specks)


@given(MASKS, MASKS)
def test_numbering_like_an_earlier_list_keeps_the_mask_and_repeats_no_number(before, after):
    earlier = LesionList.from_mask(Region.of(before), "model")
    later = LesionList.from_mask(Region.of(after), "given").numbered_like(earlier)
    assert np.array_equal(later.region.mask(), after)
    assert len({one.number for one in later}) == len(later)


def test_a_drawn_dot_stays_a_lesion_with_its_number_when_the_mask_is_edited_elsewhere():
    large, dot = square(10, 10, 200), square(500, 300, 2)
    assert len(LesionList.from_mask(mask_of(large, dot), "given")) == 1
    earlier = LesionList.from_mask(large, "model", 0.9).with_lesion(NumberedLesion(5, dot, "drawn"))
    edited = mask_of(square(10, 10, 190), dot, square(300, 10, 250))
    later = LesionList.from_mask(edited, "given").numbered_like(earlier)
    assert [(one.number, one.source, one.region.area) for one in later] == [
        (1, "given", 190**2),
        (5, "drawn", 4),
        (6, "given", 250**2),
    ]


def test_records_of_another_mask_are_refused():
    records = LesionList.from_mask(square(10, 10, 20), "given").to_records()
    with pytest.raises(DermsegError, match="lesion 1 is listed"):
        LesionList.from_records(square(100, 10, 20), records)


def test_regions_keep_their_order_and_are_kept_apart():
    regions = square(50, 50, 3), square(52, 45, 20), square(51, 51, 1)
    first, second = LesionList.from_regions((400, 600), [(region, 0.5) for region in regions], "model")
    assert first.region.same_as(regions[0])
    assert not touch(first.region, second.region)


def test_a_thousand_lesions_need_no_array_of_the_photos_size():
    shape = (4000, 6000)
    regions = [(square(x, y, 20, shape), 0.5) for x in range(0, 6000, 150) for y in range(0, 4000, 160)]
    tracemalloc.start()
    lesions = LesionList.from_regions(shape, regions, "model")
    records = lesions.with_lesion(NumberedLesion(1001, square(70, 70, 9, shape), "drawn")).to_records()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(records) == 1001
    assert peak < 4_000_000
