# ruff: noqa: F811
import io
import json
import shutil
import unicodedata

import numpy as np
import pytest
from helpers import call, jaccard, rows, save, save_pair
from hypothesis import given
from hypothesis.extra.numpy import arrays
from PIL import Image
from playwright.sync_api import expect
from report_browser import browser, visit  # noqa: F401

from dermseg.datasets.practice_set import draw
from dermseg.datasets.rows import DatasetRow
from dermseg.imaging.outline import Region
from dermseg.imaging.overlays import EXTRA, FOUND, MISSED, TINT, comparison
from dermseg.reports import figures
from dermseg.reports.predictions_report import predictions_report
from dermseg.scoring.gallery import MOST_CARDS, Layer, Thumbnail, close_up, thumbnail
from dermseg.scoring.photo_scores import Assessment
from dermseg.scoring.scorecard import Scorecard
from dermseg.scoring.statistics import Roc

MARKUP = "<img src=x onerror=\"document.title='run'\">  $\\frac$ &amp;"
NAME = "<b onclick='x'>\"bold"
ACCENTED = unicodedata.normalize("NFD", "lésion")
A4_WIDTH = 703  # CSS pixels between the page's margins


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """Five photos. Two have probabilities, one is not among --photos, and one has a tiny lesion."""
    folder = tmp_path_factory.mktemp("report")
    for seed, name in enumerate(["a", "b", ACCENTED, NAME]):
        save_pair(folder / f"photos/p1/{name}.jpg", folder / f"truth/p1/{name}_segmentation.png", seed)
    out, tiny = folder / "out", np.zeros((600, 800), bool)
    assert call("predict", folder / "photos", "-o", out, "--probabilities", "--report").status == 0
    predicted = shutil.copytree(
        out, folder / "predicted", ignore=shutil.ignore_patterns("*-record", "*.csv", "[ab]_prob*")
    )
    tiny[100:130, 700:730] = True
    save(folder / "truth/tiny_segmentation.png", tiny)
    save(predicted / "tiny_segmentation.png", np.roll(tiny, 9))
    (folder / "classes.csv").write_text(f"image\tclass\na\tnevus\nb\t{MARKUP}\n{NAME}\t{MARKUP}\n")
    options = "--classes", folder / "classes.csv", "--photos", folder / "photos", "--baseline", folder / "truth"
    done = call("score", predicted, folder / "truth", *options, "--report", folder / "s.html")
    assert done.status == 0, done.err
    return folder


def shown(page, key="score"):
    values = page.eval_on_selector_all("#gallery figure:visible", f"cards => cards.map(card => card.dataset.{key})")
    return list(map(float, values)) if key == "score" else values


def test_the_scores_page_says_what_it_shows(pages, visit):
    page = visit(pages / "s.html")
    text = page.text_content("main")
    assert page.title() == "Segmentation scores" and MARKUP in text and f"p1/{NAME}" in text
    assert page.locator(".facts dd").all_inner_texts() == ["predicted", "truth", "truth"]
    assert all(words in text for words in ("Hausdorff", "ΔE is", "mark pixels", "worse on 5"))
    assert all(words in text for words in ("AUC is the", "p is the chance", "higher is better", "A grey picture"))
    assert "on 5 of 5" in page.inner_text("#scores"), "the count beside HD95"
    assert "IoU" not in text and "skin tone" not in text
    assert "2 of 5 photos" in page.inner_text("#roc")
    assert page.locator(".partial").all_inner_texts() == ["This table covers 4 of the 5 photos."]


def test_sorting_choosing_and_searching(pages, visit):
    page = visit(pages / "s.html")
    assert len(shown(page)) == 5 and shown(page) == sorted(shown(page))
    for query in ("Lésion", "LÉSION.JPG ", "p1\\lésion", f"{ACCENTED}_segmentation.png"):
        page.fill("#search", query)
        assert shown(page, "name") == [f"p1/{ACCENTED}_segmentation.png"], query
    page.fill("#search", "")
    page.select_option("#group", value=MARKUP)
    assert len(shown(page)) == 2
    page.select_option("#group", "unknown")
    page.select_option("#order", "falling")
    chosen = shown(page)
    assert len(chosen) == 2 and chosen[0] > chosen[1]

    visit(pages / "out/report.html").go_back()
    expect(page.locator("#shown")).to_have_text("2 of 5 shown")
    assert (page.input_value("#group"), page.input_value("#order"), shown(page)) == ("unknown", "falling", chosen)


def test_a_small_lesion_is_shown_close_up_and_enlarges(pages, visit):
    page = visit(pages / "s.html")
    page.click("[data-name^=tiny] button")
    near, whole = page.locator("#viewer .frame").all()
    assert near.bounding_box()["width"] > 500 and whole.is_visible() and "tiny" in page.inner_text("#viewer")
    page.keyboard.press("Escape")
    assert not near.is_visible()


def test_a_close_up_holds_the_whole_lesion():
    for top, left in ((0, 0), (570, 770), (300, 10)):
        ((x, y, width, height),) = close_up([Region(np.ones((30, 30), np.uint8), top, left, (600, 800))])
        assert 0 <= x <= left <= x + width - 30 <= 770 and 0 <= y <= top <= y + height - 30 <= 570
        assert width < 100 and width / height == pytest.approx(4 / 3, 0.01)


def seen(locator):
    return np.asarray(Image.open(io.BytesIO(locator.screenshot())).convert("RGB"), float)


@pytest.mark.parametrize("report", ["s.html", "out/report.html"])
def test_the_keyboard_shows_where_it_is_and_steps_through_the_photos(pages, visit, report):
    page = visit(pages / report)
    page.focus("#search")
    before = seen(page.locator("#photos"))
    page.keyboard.press("Tab")
    x, y = (round(page.locator("#gallery").bounding_box()[k] - page.locator("#photos").bounding_box()[k]) for k in "xy")
    assert (abs(seen(page.locator("#photos")) - before)[y - 6 :, x:].max(2) > 80).sum() > 1000
    names = shown(page, "name")
    for key, at in (("Enter", 0), ("ArrowRight", 1), ("ArrowLeft", 0), ("ArrowLeft", -1), ("x", -1)):
        page.keyboard.press(key)
        assert page.text_content("#viewer b") == names[at]
    page.keyboard.press("o")
    expect(page.locator("#viewer path").first).to_be_hidden()
    page.keyboard.press("Escape")
    expect(page.locator("#gallery button").last).to_be_focused()


def test_a_double_click_opens_the_photo_that_was_clicked(pages, visit):
    page = visit(pages / "s.html")
    page.locator("#gallery button").first.dblclick(position={"x": 3, "y": 3})
    assert page.is_visible("#viewer") and page.text_content("#viewer b") == shown(page, "name")[0]
    page.dblclick("#next")
    assert page.inner_text("#place") == "3 of 5"


def test_classes_and_named_photos_lead_to_the_gallery(pages, visit):
    page = visit(pages / "s.html")
    assert page.locator("#scores a[href]").count() == 3, "the classes, but not the row of all photos"
    page.get_by_role("link", name="nevus").click()
    assert len(shown(page)) == 1
    expect(page.locator("#gallery")).to_be_in_viewport()
    page.get_by_role("link", name="tiny").click()
    assert "tiny" in page.inner_text("#viewer b") and "the photo was not found" in page.inner_text("#viewer")
    visit(pages / "out/report.html").locator(".tiles a").first.click()
    assert page.input_value("#group") == page.inner_text(".tiles a >> nth=0")


@pytest.mark.parametrize("width", [900, 1024])
def test_no_column_is_cut_off_on_a_small_screen(pages, visit, width):
    page = visit(pages / "s.html")
    page.set_viewport_size({"width": width, "height": 700})
    assert page.eval_on_selector_all(".panel", "all => all.every(one => one.scrollWidth <= one.clientWidth)")


@pytest.mark.parametrize("name", ["MELANOMA IN SITU, " * 4, "W" * 60, "squamous cell carcinoma of the head and neck"])
def test_long_class_names_fit_the_roc_figure(monkeypatch, name):
    monkeypatch.setattr(figures, "as_files", lambda axes, _: axes)
    axes = figures.roc_figure({f"{name} {number}": Roc(np.arange(2), np.arange(2)) for number in range(8)})
    axes.figure.draw_without_rendering()
    (legend,) = axes.figure.legends
    box, texts = legend.get_window_extent(), [text.get_text() for text in legend.texts]
    assert box.x0 >= 0 and box.x1 <= axes.figure.bbox.x1 and 0 <= box.y0 < box.y1 < axes.get_tightbbox().y0
    assert axes.bbox.height > 2 * axes.figure.dpi and len(set(texts)) == 8


def test_the_enlarged_picture_is_sharp_and_its_outline_lies_on_the_lesion(visit, tmp_path):
    """An upright photo with a small lesion, since the code works on turned photos and on close-ups."""
    mask = np.zeros((2400, 1800), bool)
    mask[300:600, 1200:1400] = True
    save(tmp_path / "d/images/a.jpg", np.where(mask, 0, 250).astype(np.uint8)[..., None].repeat(3, 2))
    save(tmp_path / "d/masks/a.png", mask)
    assert call("score", tmp_path / "d/masks", tmp_path / "d", "--report", tmp_path / "s.html").status == 0
    page = visit(tmp_path / "s.html")
    page.click("#gallery button")
    for at, pixels in enumerate((500, 700)):  # The close-up has all the pixels that the photo has.
        expect(page.locator("#viewer img").nth(at)).to_have_js_property("naturalHeight", pixels)
    tinted = seen(page.locator("#viewer .pictures"))
    page.uncheck("#outlines")
    plain = seen(page.locator("#viewer .pictures"))
    assert jaccard(abs(tinted - plain).max(2) > 20, plain.max(2) < 100) > 0.96


def test_a_damaged_or_stretched_photo_is_named_and_stops_no_score(visit, tmp_path):
    for seed, name in enumerate("abcd"):
        save_pair(tmp_path / f"photos/{name}.jpg", tmp_path / f"truth/{name}.png", seed)
    (tmp_path / "photos/a.jpg").write_bytes(b"damaged")
    save(tmp_path / "photos/b.jpg", draw(1, (64, 64))[0])
    save(tmp_path / "photos/c.jpg", draw(2, (96, 128))[0])
    done = call("score", *[tmp_path / "truth"] * 2, "--photos", tmp_path / "photos", "-o", tmp_path / "out")
    assert done.status == 0 and "cannot be read: a." in done.err and "another shape than its mask: b." in done.err
    assert [bool(row["contrast"]) for row in rows(tmp_path / "out/scores.csv")] == [False, False, True, True]
    page = visit(tmp_path / "out/report.html")
    assert page.locator("#gallery img").count() == 2 and page.inner_text("#gallery").count("Grey, because") == 2


def test_a_mask_of_noise_keeps_the_page_small():
    noise = np.random.default_rng(0).random((900, 1200)) > 0.5
    assert 0 < len(thumbnail(None, [Layer(Region.of(noise), "red")]).traces[0].path) < 15_000


def test_on_a4_nothing_is_cut_off_and_the_key_keeps_its_colours(pages, visit):
    page = visit(pages / "s.html")
    page.emulate_media(media="print", color_scheme="dark")
    page.set_viewport_size({"width": A4_WIDTH, "height": 1000})
    edges = page.eval_on_selector_all("main td, main img", "all => all.map(one => one.getBoundingClientRect().right)")
    assert max(edges) <= A4_WIDTH
    expect(page.locator(".key i").first).to_have_css("print-color-adjust", "exact")
    expect(page.locator("body")).to_have_css("color", "rgb(26, 31, 39)")
    expect(page.locator("#gallery figure").first).to_have_css("break-inside", "avoid")


@pytest.mark.parametrize("deficiency", ["protanopia", "deuteranopia"])
def test_colour_blind_readers_can_tell_found_from_missed(visit, tmp_path, deficiency):
    predicted, truth = (np.repeat([row], 9, 0).repeat(9, 1) > 0 for row in ([1, 0, 1], [1, 1, 0]))
    save(tmp_path / "tints.png", comparison(np.full((9, 27, 3), (130, 85, 60), np.uint8), predicted, truth))
    page = visit(tmp_path / "tints.png")
    page.context.new_cdp_session(page).send("Emulation.setEmulatedVisionDeficiency", {"type": deficiency})
    page.locator("img").screenshot(path=tmp_path / "seen.png")
    found, missed, extra = np.asarray(Image.open(tmp_path / "seen.png").convert("RGB"), float)[4, 4::9]
    assert min(np.linalg.norm(a - b) for a, b in ((found, missed), (missed, extra), (found, extra))) > 70


@given(arrays(bool, (2, 7, 9)))
def test_each_pixel_gets_its_own_colour_and_skin_none(masks):
    predicted, truth = masks
    picture = comparison(np.zeros((7, 9, 3), np.uint8), predicted, truth)
    assert not picture[~predicted & ~truth].any()
    for where, colour in ((predicted & truth, FOUND), (truth & ~predicted, MISSED), (predicted & ~truth, EXTRA)):
        assert all(np.allclose(pixel, colour) or np.allclose(pixel / TINT, colour, atol=2) for pixel in picture[where])


def test_an_older_figure_does_not_stay(pages, tmp_path):
    figures = shutil.copytree(pages / "s_figures", tmp_path / "s_figures")
    shutil.copy(pages / "s.html", tmp_path)
    assert {path.name for path in figures.glob("*.pdf")} == {"roc.pdf", "jaccard.pdf"}
    assert call("score", pages / "truth", pages / "truth", "--report", tmp_path / "s.html").status == 0
    assert {path.name for path in figures.glob("[!.]*.*")} == {"jaccard.svg", "jaccard.pdf"}


def test_a_report_never_replaces_a_users_file(pages, tmp_path):
    (mine := tmp_path / "notes.html").write_text("mine")
    done = call("score", pages / "truth", pages / "truth", "--report", mine)
    assert done.status == 2 and mine.read_text() == "mine" and list(tmp_path.iterdir()) == [mine]


def test_a_photo_that_has_no_mask_yet_is_shown_as_such(tmp_path):
    assert b"no mask yet" in predictions_report(tmp_path, [{"image": "a.jpg", "status": "", "lesion": 1}], {})


def test_a_partial_roc_curve_is_not_called_all_photos(pages, tmp_path):
    assert call("score", pages / "predicted", pages / "truth", "-o", tmp_path).status == 0
    assert list(json.loads((tmp_path / "summary.json").read_bytes())["auc"]) == ["2 of 5 photos"]


def test_the_predictions_page_follows_the_whole_table(pages, visit, tmp_path):
    out = tmp_path / "out"
    assert call("predict", pages / "photos", "-o", out, "--report").status == 0
    save(tmp_path / "more/noise.png", np.random.default_rng(0).integers(256, size=(48, 64, 3), dtype=np.uint8))
    save(tmp_path / "more/large.png", draw(1, (300, 400))[0])
    (tmp_path / "more/broken.jpg").write_bytes(b"no photo")
    assert call("predict", tmp_path / "more", "-o", out).status == 1
    page, table = visit(out / "report.html"), rows(out / "lesions.csv")
    assert sorted(shown(page, "name")) == sorted(row["image"] for row in table) and len(table) == 7
    by_confidence = sorted(table, key=lambda row: float(row["confidence"] or -1))
    assert shown(page, "name") == [row["image"] for row in by_confidence]
    assert all(row["reason"] in page.text_content("#gallery") for row in table)
    assert table[0]["model"] in page.inner_text(".facts") and page.locator("#gallery img").count() >= 6
    colours = page.eval_on_selector_all(".tiles .badge", "all => all.map(one => getComputedStyle(one).color)")
    assert len(set(colours)) == 3, "ok, doubtful and error each have their own look"


def test_only_the_worst_pictures_and_those_that_the_page_names_are_kept():
    card, scores = Scorecard(), np.random.default_rng(0).permutation(6000) / 6000
    for score in scores:
        card.add(
            DatasetRow("a", None, None), Assessment({"jaccard": score}, baseline={"jaccard": 0}, picture=Thumbnail([]))
        )
    assert sorted(row["jaccard"] for row, _ in card.pictured()) == [*sorted(scores)[:MOST_CARDS], *sorted(scores)[-5:]]
