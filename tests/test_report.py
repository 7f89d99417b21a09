import shutil

import numpy as np
import pytest
from helpers import call, rows, save_pair
from playwright.sync_api import sync_playwright

from dermseg.scoring.gallery import MOST_CARDS
from dermseg.scoring.scorecard import Assessment, Scorecard

MARKUP = "<img src=x onerror=\"document.title='run'\"> $\\frac$ &amp;"
NAME = "<b onclick='x'>\"bold"


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    data, out = folder / "data", folder / "out"
    for seed, name in enumerate(["a", "b", "c", NAME]):
        save_pair(data / f"images/{name}.png", data / f"masks/{name}.png", seed)
    (folder / "classes.csv").write_text(f"image\tclass\na\tnevus\nb\t{MARKUP}\nc\t{MARKUP}\n")
    assert call("predict", data, "-o", out, "--probabilities", "--report").status == 0
    assert call("score", out, data, "--classes", folder / "classes.csv", "--report", folder / "s.html").status == 0
    return folder


@pytest.fixture
def visit():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests, faults = [], []
        page.on("request", lambda request: request.url.startswith("data:") or requests.append(request.url))
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)

        def go(path):
            page.goto(path.as_uri())
            return page

        yield go
        assert len(requests) == 1 and not faults


def shown(page):
    return page.eval_on_selector_all("#gallery figure:visible", "cards => cards.map(card => +card.dataset.score)")


def test_the_scores_page(pages, visit):
    page = visit(pages / "s.html")
    text = page.inner_text("body")
    assert page.title() == "Lesion segmentation scores" and MARKUP in text and NAME in text
    assert all(word in text for word in ("HD95", "ROC", "lesion size", "contrast (estimated)", "skin tone", "Dice 0."))
    assert len(shown(page)) == 4 and shown(page) == sorted(shown(page))
    page.select_option("#order", "falling")
    assert shown(page) == sorted(shown(page), reverse=True)
    page.select_option("#group", label=MARKUP)
    assert len(shown(page)) == 2
    page.fill("#search", "C.PNG")
    assert len(shown(page)) == 1
    assert {path.name for path in (pages / "s_figures").glob("*.pdf")} == {"roc.pdf", "jaccard.pdf"}


def test_the_predictions_page(pages, visit):
    page = visit(pages / "out/report.html")
    assert shown(page) == sorted(float(row["confidence"]) for row in rows(pages / "out/lesions.csv"))
    assert NAME in page.inner_text("#gallery")


def test_only_the_worst_pictures_are_kept():
    card, scores = Scorecard(), np.random.default_rng(0).permutation(6000) / 6000
    for score in scores:
        card.add(Assessment({"image": "a", "class": None, "jaccard": score, "dice": score}, thumbnail=b"jpeg"))
    assert [shown.figures["IoU"] for shown in card.cards()] == sorted(scores)[:MOST_CARDS]
