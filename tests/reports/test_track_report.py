import pytest
from report_browser import browser, visit  # noqa: F401

from dermseg.cli import main
from dermseg.datasets.practice import write_practice_set
from dermseg.reports import changes_report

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
        return page.locator(f"#lesion-{lesion} path.visit").evaluate_all("all => all.map(one => one.getTotalLength())")

    # The photos were taken at different zooms, and are shown at one.
    assert [width / widths(1)[0] for width in widths(1)] == pytest.approx([1.17**at for at in range(4)], rel=0.04)
    assert widths(3) == pytest.approx([widths(3)[0]] * 4, rel=0.04)

    for key in ("Tab", "Tab", "Enter"):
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
    assert "the 1 of the 3 lesions" in page and "mole_1" in page and "mole_2" not in page
