import csv
from functools import cache

import cv2
import numpy as np
import pytest
from helpers import call, rows, save
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

from dermseg.datasets.practice_set import draw
from dermseg.errors import UsageError
from dermseg.formats.photos import read_photo
from dermseg.imaging.rulers import Ruler
from dermseg.inference.find_ruler import find_ruler

SHAPE = 450, 600
METRIC = [3.5, 1.6, 1.6, 1.6, 1.6, 2.5, 1.6, 1.6, 1.6, 1.6]  # the lengths of the ticks, in spacings
HALVES = [6, *[2, 3.2] * 4, 2, 4.6, *[2, 3.2] * 4, 2]
TENTHS = [3, *[1.6] * 9]
INCHES = [5, 1.5, 2.2, 1.5, 3, 1.5, 2.2, 1.5, 4, 1.5, 2.2, 1.5, 3, 1.5, 2.2, 1.5]
UNIT = 20  # pixels between ticks, as a ruler is first drawn


def with_ruler(photo, spacing, lengths=METRIC, count=31, at=(300, 370), angle=0, slant=0, paper=240, ink=25, width=0.3):
    """`slant` is how much wider the spacing is at one end than at the other. Without `paper` the ruler is clear."""
    sheet = np.zeros((7 * UNIT, (count + 1) * UNIT, 2), np.uint8)
    sheet[..., 1] = 255
    for number in range(count):
        x, half = (number + 1) * UNIT, round(width * UNIT / 2)
        sheet[: round(lengths[number % len(lengths)] * UNIT), x - half : x + half, 0] = 255
    sheet = cv2.GaussianBlur(sheet, (0, 0), 0.35 * UNIT / spacing)
    centred = np.array([[1 / UNIT, 0, -(count + 1) / 2], [0, 1 / UNIT, 0], [0, 0, 1]])
    tilted = np.array([[1, 0, 0], [0, 1, 0], [-slant / 2 / count, 0, 1]])
    placed = np.r_[cv2.getRotationMatrix2D((0, 0), angle, spacing) + np.c_[np.zeros((2, 2)), at], [[0, 0, 1]]]
    ticks, card = cv2.warpPerspective(sheet, placed @ tilted @ centred, photo.shape[1::-1]).T.swapaxes(1, 2) / 255
    ground = photo + card[..., None] * (paper - photo.astype(float)) if paper else photo.astype(float)
    return (ground + ticks[..., None] * (ink - ground)).astype(np.uint8)


drawn = cache(draw)


def skin(seed=0, shape=SHAPE):
    return drawn(seed, shape)[0].copy()


def with_hair(photo, count=25):
    random, along = np.random.default_rng(1), np.linspace(0, 1, 40)[:, None]
    for start, bend, end in random.uniform(0, 1, (count, 3, 2)) * photo.shape[1::-1]:
        hair = (1 - along) ** 2 * start + 2 * along * (1 - along) * bend + along**2 * end
        cv2.polylines(photo, [hair.astype(np.int32)], False, (50, 35, 30), 1, cv2.LINE_AA)
    return photo


def with_glare(photo):
    cv2.circle(photo, (290, 378), 22, (255, 255, 255), -1)
    return photo


def recompressed(photo, quality=25):
    return cv2.imdecode(cv2.imencode(".jpg", photo, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(spacing=st.floats(4, 16), angle=st.floats(0, 360), paper=st.sampled_from([240, None]))
def test_a_ruler_is_measured_at_any_size_and_angle(spacing, angle, paper):
    ruler = find_ruler(with_ruler(skin(), spacing, at=(300, 225), count=26, angle=angle, paper=paper, ink=0))
    assert ruler.tick_px == pytest.approx(spacing, rel=0.01)


@pytest.mark.parametrize(
    "photo",
    {
        "blur": lambda: cv2.GaussianBlur(with_ruler(skin(), 12), (0, 0), 3),
        "hair": lambda: with_hair(with_ruler(skin(), 12, paper=None, width=0.2)),
        "glare": lambda: with_glare(with_ruler(skin(), 12, paper=None)),
        "recompressed": lambda: recompressed(with_ruler(skin(), 12, angle=8)),
        "short": lambda: with_ruler(skin(), 12, count=9),
        "light on dark": lambda: with_ruler(skin(), 12, paper=20, ink=230),
        "only tenths are longer": lambda: with_ruler(skin(), 12, TENTHS, count=41),
        "half millimetres": lambda: with_ruler(skin(), 12, HALVES, count=45, at=(300, 340)),
    }.items(),
    ids=lambda case: case[0],
)
def test_a_hard_ruler_is_measured(photo):
    assert find_ruler(photo[1]()).tick_px == pytest.approx(12, rel=0.01)


@pytest.mark.parametrize(("spacing", "bend"), [(4.9, 0), (8, 20), (14, 15)])
def test_thin_ticks_on_a_curve(spacing, bend):
    photo = skin()
    for number in range(38):
        x, y = 16 * (30 + number * spacing), 16 * (420 - bend * (number / 18.5 - 1) ** 2)
        ends = np.array([[x, y], [x, y - 16 * (18 if number % 5 else 28)]]).round().astype(int)
        cv2.line(photo, *ends.tolist(), (30, 30, 30), 1, cv2.LINE_AA, 4)
    assert find_ruler(photo).tick_px == pytest.approx(spacing, rel=0.01)


def scale_of(photo, finest_mm):
    ruler = find_ruler(photo)
    return ruler and ruler.mm_per_pixel(finest_mm)


@pytest.mark.parametrize("finest_mm", [0.5, 1])
@pytest.mark.parametrize(("blur", "ticks_seen"), [(0.3, 5), (2.4, 10)], ids=["sharp", "halves blurred away"])
def test_a_ruler_with_half_millimetres_gives_one_scale_however_sharp(blur, ticks_seen, finest_mm):
    photo = cv2.GaussianBlur(with_ruler(skin(), 5, HALVES, count=101), (0, 0), blur)
    ruler = find_ruler(photo)
    assert ruler.tick_px == pytest.approx(ticks_seen, rel=0.01)
    assert ruler.mm_per_pixel(finest_mm) == pytest.approx(0.1, rel=0.01)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(spacing=st.floats(2, 7), blur=st.floats(0.3, 3), angle=st.floats(0, 360), count=st.integers(25, 81))
def test_half_millimetres_give_the_right_scale_or_none(spacing, blur, angle, count):
    photo = with_ruler(skin(), spacing, HALVES, count=count, at=(300, 225), angle=angle)
    scale = scale_of(cv2.GaussianBlur(photo, (0, 0), blur), 0.5)
    assert scale is None or scale == pytest.approx(0.5 / spacing, rel=0.03)


@pytest.mark.parametrize(
    ("lengths", "finest_mm", "tick_mm"),
    [
        (METRIC, 1, 1),
        (METRIC, 0.1, 0.1),
        (METRIC, 0.2, 0.2),
        (METRIC, 0.05, 0.1),
        (TENTHS, 1, 1),
        (TENTHS, 0.5, None),  # millimetres with centimetres, or halves with every fifth millimetre
        (HALVES, 0.05, 0.05),
        (HALVES, 0.1, None),  # The tenths of a millimetre may have blurred away.
    ],
)
def test_the_long_ticks_tell_the_unit(lengths, finest_mm, tick_mm):
    scale = scale_of(with_ruler(skin(), 12, lengths, count=45, at=(300, 340)), finest_mm)
    assert scale == (pytest.approx(tick_mm / 12, rel=0.01) if tick_mm else None)


def test_predict_takes_the_unit_from_the_long_ticks(tmp_path):
    sharp = with_ruler(skin(), 5, HALVES, count=101)
    save(tmp_path / "photos/sharp.png", sharp)
    save(tmp_path / "photos/blurred.png", cv2.GaussianBlur(sharp, (0, 0), 2.4))
    call("predict", tmp_path / "photos", "-o", tmp_path / "out", "--ruler", 0.5)
    scales = [float(row["mm_per_pixel"]) for row in rows(tmp_path / "out/lesions.csv")]
    assert scales == pytest.approx([0.1, 0.1], rel=0.01)


def test_the_ticks_lie_on_the_ruler():
    ruler = find_ruler(with_ruler(skin(), 12))
    xs, ys = np.array(sorted(ruler.ticks)).T
    assert xs == pytest.approx(300 + 12 * np.arange(-15, 16), abs=0.5)
    assert ((ys > 370) & (ys < 370 + 1.6 * 12)).all()
    assert ruler.ends == (ruler.ticks[0], ruler.ticks[-1])


def test_a_slanted_ruler_is_measured_nearest_the_lesion():
    photo = with_ruler(skin(), 14, count=36, slant=0.15)
    left, middle, right = (find_ruler(photo, (x, 200)).tick_px for x in (130, 300, 480))
    assert [left, middle, right] == pytest.approx([14 * 0.95, 14, 14 * 1.05], rel=0.01)


def test_a_ruler_that_varies_too_much_gives_no_scale():
    assert find_ruler(with_ruler(skin(), 14, count=36, slant=0.35)) is None


def test_two_rulers_that_disagree_give_no_scale():
    assert find_ruler(with_ruler(with_ruler(skin(), 12), 15, at=(300, 10))) is None


def test_inches_are_passed_over_for_the_metric_edge():
    inches = with_ruler(skin(), 15.875, INCHES, at=(300, 10))
    assert find_ruler(inches) is None
    assert find_ruler(with_ruler(inches, 10)).tick_px == pytest.approx(10, rel=0.01)


@pytest.mark.parametrize("spacing", [1.1, 1.4, 1.7, 2.0])
def test_ticks_too_fine_to_see_never_give_the_spacing_of_the_long_ones(spacing):
    ruler = find_ruler(with_ruler(skin(), spacing, count=201))
    assert ruler is None or ruler.tick_px == pytest.approx(spacing, rel=0.02)


@pytest.mark.parametrize("blur", [3, 4, 6])
def test_blurred_ticks_never_give_the_spacing_of_the_long_ones(blur):
    ruler = find_ruler(cv2.GaussianBlur(with_ruler(skin(), 6, count=91), (0, 0), blur))
    assert ruler is None or ruler.tick_px == pytest.approx(6, rel=0.02)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    period=st.floats(3, 30),
    angle=st.sampled_from([0, 0.1, 0.8, np.pi / 2, 2.2]),
    edge=st.floats(0, 0.6),
    dark=st.floats(0.1, 0.9),
    weave=st.sampled_from(["stripes", "checks", "every fifth thread darker"]),
)
@example(period=22, angle=0.1, edge=0, dark=0.5, weave="stripes")
@example(period=3, angle=0.1, edge=0, dark=0.75, weave="checks")
def test_cloth_is_no_ruler(period, angle, edge, dark, weave):
    y, x = np.indices(SHAPE)
    u, v = (x * np.cos(angle) + y * np.sin(angle)) / period, (y * np.cos(angle) - x * np.sin(angle)) / period
    threads = (u % 1 < 0.35) * (0.7 + 0.3 * (u % 5 < 1) if "fifth" in weave else 1.0)
    threads = np.maximum(threads, v % 1 < 0.35) if weave == "checks" else threads
    cloth = cv2.GaussianBlur(235 * (1 - dark * threads), (0, 0), 0.7)
    assert find_ruler(np.where((y > 330 - edge * x)[..., None], cloth[..., None], skin()).astype(np.uint8)) is None


@pytest.mark.parametrize(("period", "depth", "slope"), [(8, 1.5, 0), (12, 1, 0.01), (16, 2, 0), (20, 1.2, 0.04)])
def test_a_band_of_striped_cloth_along_the_frame_is_no_ruler(period, depth, slope):
    y, x = np.indices(SHAPE)
    cloth = cv2.GaussianBlur(235 - 190.0 * (x / period % 1 < 0.3), (0, 0), 0.7)
    is_cloth = y > SHAPE[0] - depth * period - slope * (x - 300)
    assert find_ruler(np.where(is_cloth[..., None], cloth[..., None], skin()).astype(np.uint8)) is None


@pytest.mark.parametrize(
    "photo",
    [
        lambda: with_hair(skin(3), 150),
        lambda: recompressed(skin(4), 5),
        lambda: with_ruler(skin(), 12, [2], paper=None),  # stitches
        lambda: np.array(Image.fromarray(skin()).rotate(11.3, expand=True).resize((1800, 1500))),  # a stepped edge
        lambda: np.zeros((1, 1, 3), np.uint8),
        lambda: np.zeros((40, 3000, 3), np.uint8),
    ],
)
def test_skin_has_no_ruler(photo):
    assert find_ruler(photo()) is None


def test_a_large_turned_photo_gives_pixels_as_a_viewer_shows_them(tmp_path):
    upright = cv2.resize(with_ruler(skin(0, (600, 450)), 8, at=(200, 500)), None, fx=6, fy=6)
    exif = Image.Exif()
    exif[0x112] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / "a.jpg", exif=exif)
    for photo in (tmp_path / "a.jpg", read_photo(tmp_path / "a.jpg", (192, 256))):
        ruler = find_ruler(photo)
        assert ruler.tick_px == pytest.approx(48, rel=0.005)
        assert np.mean(ruler.ends, 0) == pytest.approx((1200, 3040), abs=30)


def test_real_rulers(real_data):
    rows = list(csv.DictReader((real_data / "visits/rulers.csv").read_text().splitlines()))
    found = [(find_ruler(real_data / "visits/images" / row["image"]), row["tick_px"]) for row in rows]
    assert not any(ruler for ruler, truth in found if not truth)
    scales = [(ruler and ruler.mm_per_pixel(1), float(truth)) for ruler, truth in found if truth]
    errors = np.array([abs(1 / scale / truth - 1) if scale else np.nan for scale, truth in scales])
    assert np.nanmax(errors) < 0.06
    assert (errors < 0.02).mean() >= 0.9


@pytest.mark.parametrize(("name", "spacing", "zoom"), [("0013527", 12.536, 1.4), ("0012684", 13.111, 1.6 / 13.111)])
def test_neither_halos_nor_faint_long_ticks_give_a_wrong_scale(real_data, name, spacing, zoom):
    photo = cv2.imread(str(real_data / f"fullsize/images/ISIC_{name}.jpg"), cv2.IMREAD_GRAYSCALE)
    method = cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA
    ruler = find_ruler(cv2.resize(photo, None, fx=zoom, fy=zoom, interpolation=method))
    assert ruler is None or ruler.tick_px == pytest.approx(spacing * zoom, rel=0.02)


@pytest.mark.parametrize("finest_mm", [0, -1, float("nan"), float("inf")])
def test_a_tick_has_a_length_above_zero(finest_mm):
    with pytest.raises(UsageError, match="finest_mm"):
        Ruler(6, ((0, 0), (6, 0)), "fifths").mm_per_pixel(finest_mm)


def test_a_printed_ruler_does_not_list_its_ticks():
    assert repr(Ruler(6, ((0, 0), (6, 0)), "fifths")) == "Ruler(tick_px=6, pattern='fifths')"
