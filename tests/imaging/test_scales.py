import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dermseg.imaging.overlays import draw_scale_bar
from dermseg.imaging.scales import usual_scale, with_scale_doubts


def judged(mm_per_pixel, usual=None, source="ruler", side=200):
    row = {"status": "ok", "reason": "", "box_width": side, "box_height": side // 2}
    return with_scale_doubts([row | {"mm_per_pixel": mm_per_pixel, "scale_source": source}], usual)[0]


@pytest.mark.parametrize(("scale", "said"), [(0.002, "0.4 mm"), (0.6, "120 mm")])
def test_an_implausible_size_goes_to_review(scale, said):
    assert judged(scale)["status"] == "review" and said in judged(scale)["reason"]
    assert judged(0.003)["status"] == judged(0.49)["status"] == judged(scale, side=0)["status"] == "ok"


def test_an_odd_scale_goes_to_review_only_where_the_others_agree():
    usual = usual_scale([0.0200, 0.0201, 0.0199, None, 0.1])
    assert "5 times" in judged(0.1, usual)["reason"]
    assert judged(0.0201, usual)["status"] == judged(0.1, usual, "drawn")["status"] == "ok"
    assert usual_scale([0.02, 0.03, 0.045, 0.06, 0.1]) is None and usual_scale([0.02, 0.02, 0.1]) is None


@pytest.mark.parametrize(("scale", "millimetres"), [(0.02, 2), (0.005, 0.5), (0.1, 10)])
def test_the_scale_bar_is_as_long_as_it_says(scale, millimetres):
    picture = np.full((450, 600, 3), 128, np.uint8)
    draw_scale_bar(picture, scale)
    assert (picture == 255).all(2).sum(1).max() == millimetres / scale


@given(st.integers(1, 80), st.integers(1, 80), st.floats(1e-6, 1e4))
def test_a_scale_bar_leaves_the_top_of_any_picture_alone(height, width, scale):
    picture = np.full((height + 40, width, 3), 128, np.uint8)
    draw_scale_bar(picture, scale)
    assert (picture[:height] == 128).all()
