import pickle
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from helpers import BUNDLE, ROOT, jaccard, off_centre, python, save
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from dermseg import DermsegError, Lesion, refine, segment
from dermseg.datasets.practice_set import draw
from dermseg.errors import UsageError
from dermseg.imaging.outline import Region
from dermseg.inference.clicks import MOST_CLICKS, Click, Corrections, paint
from dermseg.inference.clicks.edits import redraw
from dermseg.inference.lesion import outline_of

SHAPES = [(150, 200), (200, 150), (420, 630), (97, 97), (40, 300)]
SHARES = st.floats(0, 1)
KINDS = st.sampled_from(["border", "inside", "outside"])
DISCS = st.tuples(SHARES, SHARES, st.floats(0.01, 0.3))
CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
drawn = cache(draw)


def outline(mask):
    return mask & ~cv2.erode(mask.astype(np.uint8), CROSS, borderValue=0).astype(bool)


def distances(shape, x, y):
    rows, columns = np.indices(shape)
    return np.hypot(columns - x, rows - y)


def disc(shape, x, y, radius):
    return distances(shape, x, y) <= radius


def pixel(shape, across, down):
    return round(across * (shape[1] - 1)), round(down * (shape[0] - 1))


def placed_disc(shape, across, down, size):
    return disc(shape, *pixel(shape, across, down), size * min(shape))


def rightmost(mask):
    rows, columns = np.nonzero(mask)
    return int(columns.max()), int(rows[columns.argmax()])


def shrunk(mask, by):
    return cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 5) > by


def as_predicted(photo, mask):
    """A lesion whose mask the network may redraw, as it may a prediction."""
    return Lesion(replace(outline_of(Lesion.from_mask(photo, mask)), corrections=Corrections()))


def clicks_of(lesion):
    return outline_of(lesion).corrections.points


def two_lesions():
    (left, first), (right, second) = drawn(1, (300, 220)), drawn(5, (300, 220))
    right = (right * (np.median(left[~first], 0) / np.median(right[~second], 0))).clip(0, 255).astype(np.uint8)
    none = np.zeros_like(first)
    return np.hstack([left, right]), np.hstack([first, none]), np.hstack([none, second])


@given(
    st.sampled_from(SHAPES),
    st.none() | st.lists(DISCS, max_size=3),
    st.lists(st.tuples(DISCS, st.booleans()), max_size=2),
    st.lists(st.tuples(KINDS, SHARES, SHARES), min_size=1, max_size=6),
)
def test_every_click_holds_after_every_later_one(shape, start, strokes, clicks):
    photo, _ = drawn(2, shape)
    if start is None:
        lesion = segment(photo)
    else:
        lesion = Lesion.from_mask(photo, sum((placed_disc(shape, *d) for d in start), np.zeros(shape)) % 2 == 1)
    for stroke, erase in strokes:
        lesion = paint(lesion, Region.of(placed_disc(shape, *stroke)), erase)
    made = {}
    for kind, *shares in clicks:
        point = pixel(shape, *shares)
        made[point] = kind
        lesion = refine(lesion, **{kind: [point]})
        where = {"border": outline(lesion.mask), "inside": lesion.mask, "outside": ~lesion.mask}
        assert all(where[kind][y, x] for (x, y), kind in made.items())
    assert {(x, y): kind for kind, x, y in clicks_of(lesion)} == made


@given(st.lists(st.tuples(KINDS, st.integers(-2, 2), st.integers(-2, 2)), min_size=2, max_size=4))
def test_clicks_on_neighbouring_pixels_all_hold(clicks):
    photo, truth = drawn(2, (420, 630))
    (x, y), lesion, made = rightmost(truth), as_predicted(photo, truth), {}
    for kind, across, down in clicks:
        made[x + across, y + down] = kind
        lesion = refine(lesion, **{kind: [(x + across, y + down)]})
    where = {"border": outline(lesion.mask), "inside": lesion.mask, "outside": ~lesion.mask}
    assert all(where[kind][y, x] for (x, y), kind in made.items())


@given(st.floats(0, 6.28), st.floats(0.4, 1.25), st.booleans())
def test_a_border_click_moves_the_outline_itself_and_leaves_no_speck_or_hole(angle, reach, by_hand):
    photo, truth = drawn(2, (420, 630))
    middle = np.mean(np.nonzero(truth), 1)[::-1]
    edge = np.argwhere(outline(truth))[:, ::-1] - middle
    point = (middle + reach * edge[np.cos(np.arctan2(*edge.T) - angle).argmax()]).round()
    start = paint(Lesion.from_mask(photo, np.zeros_like(truth)), Region.of(truth)) if by_hand else segment(photo)
    lesion = refine(start, border=[point])
    (polygon,) = lesion.polygons
    assert abs(cv2.pointPolygonTest(polygon.astype(np.float32), point, True)) < 1
    assert np.array_equal(Lesion.from_polygons(photo, [polygon]).mask, lesion.mask)


@given(DISCS, st.booleans(), KINDS, SHARES, SHARES)
def test_a_click_off_a_stroke_leaves_the_stroke_alone(stroke, erase, kind, across, down):
    shape = (300, 400)
    footprint, (x, y) = placed_disc(shape, *stroke[:2], stroke[2] / 3), pixel(shape, across, down)
    brushed = paint(segment(drawn(2, shape)[0]), Region.of(footprint), erase)
    assert (brushed.mask[footprint] != erase).all()
    if distances(shape, x, y)[footprint].min() > 1:
        assert (refine(brushed, **{kind: [(x, y)]}).mask[footprint] != erase).all()


def test_a_click_on_a_stroke_overrules_it():
    photo, truth = drawn(2, (300, 400))
    x, y = rightmost(truth)
    brushed = paint(segment(photo), Region.of(disc(truth.shape, x, y, 25)))
    lesion = refine(brushed, border=[(x + 10, y)])
    assert len(lesion.polygons) == 1 and not lesion.mask[y, x + 12 :].any()


def test_a_drawn_outline_bends_only_near_the_click():
    photo, truth = drawn(2, (300, 400))
    square = np.zeros_like(truth)
    square[60:240, 100:300] = True
    lesion = paint(Lesion.from_mask(photo, np.zeros_like(truth)), Region.of(square))
    for x, y in (290, 150), (200, 50), (110, 150):
        before, lesion = lesion, refine(lesion, border=[(x, y)])
        changed = before.mask != lesion.mask
        assert changed.sum() > 100 and distances(truth.shape, x, y)[changed].max() < 30


def test_a_given_mask_keeps_what_was_brushed_in_another_program():
    photo, truth = drawn(2, (300, 400))
    x, y = rightmost(truth)
    left, row = truth.shape[1] - 1 - rightmost(truth[:, ::-1])[0], rightmost(truth[:, ::-1])[1]
    spur, hole = np.zeros_like(truth), disc(truth.shape, left + 30, row, 12)
    spur[row - 2 : row + 3, left - 40 : left + 15] = True
    mask = (truth | spur) & ~hole
    lesion = refine(refine(Lesion.from_mask(photo, mask), border=[(x + 8, y)]), outside=[(x + 20, y)])
    assert lesion.mask[spur].all() and not lesion.mask[hole].any()
    assert not refine(as_predicted(photo, mask), border=[(x + 8, y)]).mask[spur].all()


def test_a_saved_prediction_is_corrected_like_a_fresh_one(tmp_path):
    photo = save(tmp_path / "photo.png", drawn(2, (300, 400))[0])
    fresh = segment(photo)
    fresh.save(tmp_path / "mask.png")
    x, y = rightmost(fresh.mask)
    saved = Lesion.from_mask(photo, tmp_path / "mask.png")
    assert np.array_equal(*(refine(lesion, border=[(x + 6, y)]).mask for lesion in (saved, fresh)))


def test_redrawing_forgets_the_clicks_and_strokes_that_it_overrules():
    photo, truth = drawn(2, (300, 400))
    x, y = rightmost(truth)
    spot = disc(truth.shape, x, y, 3)
    lesion = paint(refine(segment(photo), border=[(x, y)], outside=[(390, 10)]), Region.of(spot))
    tighter = redraw(outline_of(lesion), 1, Region.of(shrunk(truth, 5)))
    assert tighter.corrections.points == (("outside", 390, 10),)
    assert not tighter.corrections.held.mask().any()
    by_hand = redraw(tighter, 1, Region.of(truth), by_hand=True)
    assert np.array_equal(by_hand.corrections.held.mask(), truth & ~tighter.region.mask())


def test_an_inside_click_on_another_lesion_adds_it():
    photo, first, second = two_lesions()
    point = np.mean(np.nonzero(second), 1)[::-1]
    lesion = refine(as_predicted(photo, shrunk(first, 6)), inside=[point])
    assert np.array_equal(lesion.mask[:, :220], shrunk(first, 6)[:, :220])
    assert jaccard(lesion.mask[:, 220:], second[:, 220:]) > 0.85


def test_a_click_corrects_one_lesion_and_leaves_the_other():
    photo, first, second = two_lesions()
    start = as_predicted(photo, shrunk(first | second, 8))
    lesion = refine(start, border=[rightmost(first)])
    assert np.array_equal(lesion.mask[:, 220:], start.mask[:, 220:])
    assert jaccard(lesion.mask[:, :220], first[:, :220]) > jaccard(start.mask[:, :220], first[:, :220]) + 0.1


def test_an_outside_click_in_a_lesser_part_removes_it():
    photo, first, second = two_lesions()
    larger, lesser = sorted((first, second), key=np.sum, reverse=True)
    lesion = refine(as_predicted(photo, first | second), outside=[np.mean(np.nonzero(lesser), 1)[::-1]])
    assert np.array_equal(lesion.mask, larger)


def test_a_click_finds_the_lesion_from_no_mask_and_after_the_eraser():
    photo, truth = drawn(2, (300, 400))
    middle = np.mean(np.nonzero(truth), 1)[::-1]
    empty = Lesion.from_mask(photo, np.zeros_like(truth))
    assert refine(empty, outside=[middle]).status == "no lesion"
    for start in empty, paint(segment(photo), Region.of(np.ones_like(truth)), erase=True):
        lesion = refine(start, inside=[middle])
        assert jaccard(lesion.mask, truth) > 0.9 and (lesion.status, lesion.confidence) == ("ok", None)


def test_a_small_lesion_in_a_large_photo_is_seen_close_up():
    small, mask = drawn(2, (120, 160))
    border = (700, 680, 1500, 340)
    photo = cv2.copyMakeBorder(small, *border, cv2.BORDER_CONSTANT, value=np.median(small[~mask], 0).tolist())
    truth = np.pad(mask, (border[:2], border[2:]))
    assert jaccard(refine(as_predicted(photo, shrunk(truth, 6)), border=[rightmost(truth)]).mask, truth) > 0.9


@pytest.mark.parametrize("shape", [(300, 420), (420, 300)])
@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (5, None), (6, 1), (8, 3)])
def test_portrait_and_turned_photos_line_up(tmp_path, shape, orientation, turns):
    photo, truth = off_centre(shape)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = np.rot90(photo, turns) if orientation != 5 else photo.swapaxes(0, 1)
    save(tmp_path / "photo.jpg", stored, exif=exif, quality=95)
    start = as_predicted(tmp_path / "photo.jpg", shrunk(truth, 14))
    assert jaccard(start.mask, truth) < 0.85 < 0.93 < jaccard(refine(start, border=[rightmost(truth)]).mask, truth)


def test_clicks_decode_the_photo_once_and_change_no_earlier_lesion(tmp_path):
    photo, truth = drawn(2, (300, 400))
    path, (x, y) = save(tmp_path / "photo.png", photo), rightmost(truth)
    start = segment(path)
    before = outline_of(start).region.patch.copy()
    first = refine(start, border=[(x + 5, y)])
    together = refine(start, border=[(x + 5, y)], outside=[(x, y + 30)])
    revived = refine(pickle.loads(pickle.dumps(first)), outside=[(x, y + 30)])
    path.unlink()
    second = refine(first, outside=[(x, y + 30)])
    assert np.array_equal(second.mask, together.mask) and np.array_equal(second.mask, revived.mask)
    assert np.array_equal(outline_of(start).region.patch, before)
    assert outline_of(start).corrections is None
    assert len(clicks_of(first)) == 1
    assert refine(start) is start


@pytest.mark.parametrize(
    ("clicks", "words"),
    [
        ({"border": [(200, 10)]}, "x=200, y=10 is not in the photo, which is 200 wide and 150 high"),
        ({"inside": [(10, 150)]}, "not in the photo"),
        ({"outside": [(-1, 10)]}, "not in the photo"),
        ({"border": [(float("nan"), 10)]}, "not in the photo"),
        ({"border": [(10, float("inf"))]}, "not in the photo"),
        *(
            ({"inside": points}, "inside is a list of points")
            for points in [(10, 20), [(1, 2, 3)], [(1, 2), (3,)], [("1", "2")], [(None, 2)], "10,20", 5, [()], None]
        ),
        ({"inside": [(10, 10)], "outside": [(10.2, 10)]}, "one point is given as two"),
        ({"inside": [(10, 10)] * (MOST_CLICKS + 1)}, "up to 200 clicks"),
        ({"inside": [(10, 10)], "model": "lite"}, "not a click network"),
    ],
)
def test_a_wrong_call_gets_a_plain_error(clicks, words):
    with pytest.raises(UsageError, match=words):
        refine(segment(drawn(2, (150, 200))[0]), **clicks)


def test_a_remembered_click_beyond_the_photo_is_forgotten():
    lesion = segment(drawn(2, (150, 200))[0])
    lesion = Lesion(replace(outline_of(lesion), corrections=Corrections((Click("outside", 900, 10),))))
    assert clicks_of(refine(lesion, inside=[(100, 75)])) == (("inside", 100, 75),)


def test_other_things_are_not_taken_for_a_lesion_or_a_click_network():
    photo, truth = drawn(2, (150, 200))
    with pytest.raises(UsageError, match="refine takes a Lesion"):
        refine(truth, inside=[(5, 5)])
    with pytest.raises(DermsegError, match="of a run of the recipe clicks"):
        refine(segment(photo), inside=[(5, 5)], model=BUNDLE / "models" / "lite.onnx")


def test_clicking_needs_no_torch():
    program = """
import sys, numpy, dermseg
dermseg.refine(dermseg.segment(numpy.full((90, 120, 3), 200, "uint8")), inside=[(50, 40)])
print("torch" in sys.modules)
"""
    assert python("-c", program).stdout.strip() == "False"


def test_simulated_clicks_reach_the_known_answers(real_data):
    printed = python(ROOT / "benchmarks" / "clicks.py", real_data, "--only", "validation").stdout
    means = [float(mean) for mean in printed.splitlines()[1].split()[:5]]
    assert means == pytest.approx([0.797, 0.878, 0.909, 0.923, 0.938], abs=0.005)
