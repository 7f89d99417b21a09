"""What the tests of the review page share."""

import cv2
import numpy as np
from helpers import load, rows, save
from playwright.sync_api import expect
from review_driver import Server, Tab, wait_for

from dermseg.datasets.practice_set import draw

SHAPE = (300, 400)
CORNERS = [(20, 20), (120, 20), (120, 90), (20, 90)]


class Review:
    """A folder of drawn photos, with the servers and tabs that a test opens on it."""

    def __init__(self, folder, context, stack):
        self.photos, self.output, self.context, self._stack = folder / "photos", folder / "out", context, stack
        self.server = None

    def start(self, count=0, *options):
        for seed in range(count):
            save(self.photos / f"{seed}.png", draw(seed, SHAPE)[0])
        port = self.server.port if self.server else 0
        self.stop()
        self.server = self._stack.enter_context(Server(self.photos, self.output, *options, port=port))
        tab = Tab(self.context, self.server.link)
        expect(tab.page.locator("#counts")).not_to_contain_text("to prepare")
        return tab

    def stop(self):
        if self.server:
            self.server.kill()

    def mask(self, stem="0"):
        return load(self.output / f"{stem}_segmentation.png") > 0

    def rows(self):
        table = self.output / "lesions.csv"
        wait_for(table.exists)  # The page shows the first outlines just before the table is first written.
        return rows(table)

    def row(self, name="0.png"):
        return next(row for row in self.rows() if row["image"] == name)

    def entry(self, name="0.png"):
        return self.server.entries()[name]

    def decisions(self):
        return {row["image"]: row["decision"] for row in self.rows() if row["decision"]}


def rectangle(corners=CORNERS, shape=SHAPE):
    mask = np.zeros(shape, bool)
    mask[corners[0][1] : corners[2][1], corners[0][0] : corners[2][0]] = True
    return mask


def dab(tab, point=(30, 30)):
    tab.press("b")
    tab.click(point, SHAPE)


def open_sheet(tab, count):
    tab.press("g")
    expect(tab.page.locator(".tile svg")).to_have_count(count)


def draw_polygon(tab, corners=CORNERS, shape=SHAPE):
    tab.page.keyboard.press("p")
    for corner in corners:
        tab.page.mouse.click(*tab.place(corner, shape))
    tab.page.keyboard.press("Enter")
    tab.settle()


def redraw(tab, corners=CORNERS, shape=SHAPE):
    """The polygon becomes the whole mask. A larger one comes first, which touches and so replaces every lesion."""
    draw_polygon(tab, [(0, 0), (4 * shape[1] // 5, 0), (4 * shape[1] // 5, shape[0] - 1), (0, shape[0] - 1)], shape)
    draw_polygon(tab, corners, shape)


def distance_to_border(mask, point):
    borders = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    return min(abs(cv2.pointPolygonTest(border, point, True)) for border in borders)


def beyond(mask, pixels):
    """A point to the right of the mask's rightmost pixel."""
    x = int(np.flatnonzero(mask.any(0))[-1])
    return x + pixels, int(mask[:, x].argmax())
