"""One browser for each test file, and a folder under review for each test."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright
from review_driver import CHROMIUM, launch
from review_helpers import Review


@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="module")
def browser(playwright):
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH")
    return launch(playwright)


@pytest.fixture
def review(browser, tmp_path):
    with browser.new_context(viewport={"width": 1024, "height": 700}, has_touch=True) as context, ExitStack() as stack:
        requests = []
        context.on("request", lambda request: requests.append(request.url))
        yield Review(tmp_path, context, stack)
        assert all(url.startswith(("http://127.0.0.1:", "data:")) for url in requests)
