import cv2
import numpy as np
import pytest
from helpers import call, save
from report_browser import browser, visit  # noqa: F401

from dermseg.cli import main
from dermseg.datasets.practice_backs import write_practice_backs
from dermseg.datasets.practice_set import write_practice_set
from dermseg.reports import changes_report
from dermseg.reports.view_sections import to_crop
from dermseg.tracking.changes import VisitPair
from dermseg.tracking.measurements import Measurement
from dermseg.tracking.tracking_results import LesionChange, SamePlace

SKIN = (220, 175, 155)
ODD_NAME = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """The second lesion does not change, the first grows most, and the third a little."""
    folder = tmp_path_factory.mktemp("track") / "data"
    write_practice_set(folder, 12, (300, 400), visits=True)
    (folder / "visits.csv").write_text((folder / "visits.csv").read_text().replace("mole_3", ODD_NAME))
    return folder


def report_of(data, folder):
    assert main(["track", str(data), "-o", str(folder), "--ruler", "1"]) == 0
    return folder / "report.html"


def test_the_strips(data, tmp_path, visit):  # noqa: F811
    page = visit(report_of(data, tmp_path))
    assert page.locator("tbody a").all_inner_texts() == ["mole_1", ODD_NAME, "mole_2"]
    assert "not for diagnosis" in page.inner_text("main")

    def widths(lesion):
        """From the area, because an outline's length also depends on the steps of its pixels."""
        paths = [path.get_attribute("d") for path in page.locator(f"#lesion-{lesion} path.visit").all()]
        return [cv2.contourArea(np.array(path.strip("Mz").split(), np.float32).reshape(-1, 2)) ** 0.5 for path in paths]

    # The photos were taken at different zooms, and are shown at one.
    assert [width / widths(1)[0] for width in widths(1)] == pytest.approx([1.17**at for at in range(4)], rel=0.02)
    assert widths(3) == pytest.approx([widths(3)[0]] * 4, rel=0.02)

    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert page.evaluate("document.activeElement.id") == "lesion-2"
    page.locator("#outlines").press("Space")
    assert not page.locator(".strip .outline").first.is_visible()
    for media, width in (("screen", 380), ("print", 700)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_large_study_shows_its_largest_changes(data, tmp_path, monkeypatch):
    monkeypatch.setattr(changes_report, "MOST_LESIONS", 1)
    page = report_of(data, tmp_path).read_text("utf-8")
    assert "the 1 of the 3 lesions" in page
    assert "mole_1" in page
    assert "mole_2" not in page


def test_a_reader_sees_what_changed_and_which_lesion_to_name(tmp_path, visit):  # noqa: F811
    discs = {"a": [(100, 30)], "b": [(100, 48)], "c": [(100, 36)], "d": [(50, 20), (150, 28)], "e": [(100, 30)]}
    for name, own in discs.items():
        mask = np.zeros((150, 200), np.uint8)
        for x, radius in own:
            cv2.circle(mask, (x, 75), radius, 255, -1)
        save(tmp_path / f"data/masks/{name}.png", mask)
        save(tmp_path / f"data/images/{name}.jpg", np.where(mask[..., None], (110, 60, 40), SKIN).astype(np.uint8))
    rows = "a,m,Day -7", "b,m,Day 0", "c,m,Day 90", "d,n,1", "e,n,2"
    (tmp_path / "data/visits.csv").write_text("\n".join(["image,lesion_id,visit", *rows]))
    assert call("track", tmp_path / "data", "-o", tmp_path / "out", "--mm-per-pixel", 0.1).status == 0
    page = visit(tmp_path / "out/report.html")
    assert page.locator(".tiles b").all_inner_texts() == ["1 lesion", "0 lesions", "0 lesions", "1 lesion"]
    largest, latest = page.locator(".overview tbody tr").first.locator(".badge").all()
    assert [largest.inner_text(), latest.inner_text()] == ["▲ larger", "▼ smaller"]
    assert largest.get_attribute("class") != latest.get_attribute("class")
    assert "Day -7 to Day 0" in page.inner_text(".overview")
    assert "+20% or -17% in diameter" in page.inner_text(".facts")
    assert page.locator("#lesion-2 .numbered text").all_text_contents() == ["1", "2"]
    assert "`" not in page.inner_text("body")


def test_a_view_has_the_same_numbers_in_both_photos_and_its_changes_first(tmp_path, visit):  # noqa: F811
    write_practice_backs(tmp_path / "data", 2)
    table = tmp_path / "data/visits.csv"
    table.write_text(table.read_text().replace(",back_1,", f",{ODD_NAME},"))
    assert call("track", tmp_path / "data", "-o", tmp_path / "out").status == 0
    page = visit(tmp_path / "out/report.html")
    before, after = (set(photo.locator("text").all_text_contents()) for photo in page.locator(".both svg").all())
    assert (before - after, after - before) == (set(), {"31"})
    cards = page.locator(".places figure:visible")
    assert [card.locator(".badge").inner_text() for card in cards.all()] == ["✚ new", "▲ larger"]
    assert [card.locator("image").count() for card in cards.all()] == [2, 2]
    assert ODD_NAME in page.inner_text(".view h3")
    page.get_by_text("29 other lesions").click()
    assert cards.count() > 2
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_crop_shows_the_same_place_turned_and_zoomed_alike():
    lesion = Measurement(None, {"diameter": 20})
    change = LesionChange(1, VisitPair(lesion, lesion, ""), {"change": "larger"}, SamePlace((10, 10), (50, 70), 2, 90))
    # A step to the right in the earlier photo is two steps down in the later one.
    assert to_crop(change, False) @ (11, 10, 1) == pytest.approx(to_crop(change, True) @ (50, 72, 1))
