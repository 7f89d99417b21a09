import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a report, and fails the test if the page makes a request or logs anything."""
    page, visited, requests, faults = browser.new_page(), set(), set(), []
    page.on("request", lambda request: request.url.startswith("data:") or requests.add(request.url))
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)

    def go(path):
        visited.add(path.as_uri())
        page.goto(path.as_uri())
        return page

    yield go
    page.close()
    assert requests == visited and not faults
