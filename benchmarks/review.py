"""Times the review page in Chromium on a folder of 10,000 12-megapixel photos, and watches the server's memory.

    python benchmarks/review.py [FOLDER_OF_CAMERA_PHOTOS] [--photos 1000]

Without a folder it draws the photos. It needs Linux, and chromium on PATH.
"""

import argparse
import os
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from playwright.sync_api import BrowserContext, sync_playwright

from dermseg.datasets.practice import draw

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
sys.path.insert(0, str(Path(__file__).parents[1] / "tests/review"))
from review_driver import Server, Tab, launch

SHAPE = (3000, 4000)
IN_FOLDER = 10_000
TIMED, EARLY = 20, 50  # photos
GLANCE = 0.5  # seconds that a quick reviewer looks before each click or key

# From the input's own time stamp to the frame after the one that paints its result.
STOPWATCH = """{
  let start = 0;
  for (const type of ["pointerup", "keydown"]) addEventListener(type, (event) => (start = event.timeStamp), true);
  window.arm = () => {
    window.lap = new Promise((resolve) => {
      const observer = new MutationObserver(([{ target }]) => {
        if (target.ariaBusy === "true") return;
        observer.disconnect();
        requestAnimationFrame(() => requestAnimationFrame(() => resolve(performance.now() - start)));
      });
      observer.observe(document, { subtree: true, attributeFilter: ["aria-busy"] });
    });
  };
  arm();
}"""


def write_photos(folder: Path, source: Path | None) -> Path:
    """A few photos, each linked under many names."""
    if source:
        originals = [np.asarray(Image.open(path).convert("RGB")) for path in sorted(source.glob("*.jpg"))[::4]]
    else:
        originals = [draw(seed)[0] for seed in range(6)]
    # Grain, since a smooth picture decodes faster than a camera's.
    grain = np.random.default_rng(0).integers(0, 8, (*SHAPE, 1), np.uint8).repeat(3, 2)
    for number, pixels in enumerate(originals):
        Image.fromarray(cv2.add(cv2.resize(pixels, SHAPE[::-1]), grain)).save(folder / f"{number}.jpg", quality=92)
    (folder / "photos").mkdir()
    for number in range(IN_FOLDER):
        os.link(folder / f"{number % len(originals)}.jpg", folder / "photos" / f"photo_{number:05}.jpg")
    return folder / "photos"


def memory(server: Server, field: str) -> float:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) / 1024


def work(tab: Tab, number: int, glance: float, clicks: bool) -> dict[str, float]:
    """Goes through one photo, and gives the milliseconds of each step."""
    page, laps = tab.page, {}
    angle = 2.4 * number
    point = 2000 + 700 * np.cos(angle), 1500 + 600 * np.sin(angle)
    place = tab.place(point, SHAPE)
    steps = {"click": lambda: page.mouse.click(*place)} if clicks else {}
    steps["save" if clicks else "accept"] = lambda: page.keyboard.press("Enter")
    for name, step in steps.items():
        page.evaluate("arm()")
        time.sleep(glance)
        step()
        laps[name] = page.evaluate("lap")
    assert page.locator("#said").inner_text().startswith("Saved"), page.locator("#alerts").inner_text()
    return laps


def measure(context: BrowserContext, photos: Path, output: Path, count: int) -> None:
    context.add_init_script(STOPWATCH)
    start = time.time()
    with Server(photos, output) as server:
        tab = Tab(context, server.link)
        shown = tab.page.evaluate("lap.then((elapsed) => performance.timeOrigin + elapsed)") / 1000
        print(f"From the command to the first photo, of {IN_FOLDER:,}: {shown - start:.2f} s")
        laps = [work(tab, number, GLANCE, clicks=number % 3 > 0) for number in range(TIMED * 3 // 2)]
        titles = {"click": "From a click to the outline", "accept": "Accept, to the next photo"}
        for name, title in (titles | {"save": "Save a correction, to the next photo"}).items():
            times = [lap[name] for lap in laps if name in lap]
            print(f"{title}: median {statistics.median(times):.0f} ms, slowest of {len(times)} {max(times):.0f} ms")
        samples = []
        for number in range(len(laps), count):
            work(tab, number, 0, clicks=number % 5 == 0)
            samples.append(memory(server, "VmRSS"))
            if number + 1 in (EARLY, count):
                # It rises and falls with the photos being decoded.
                print(
                    f"Server memory after {number + 1:,} photos: {statistics.median(samples[-20:]):.0f} MB", flush=True
                )
        print(f"Server memory at its peak: {memory(server, 'VmHWM'):.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", type=Path, nargs="?", help="JPEG photos, which are scaled to 4000 x 3000")
    parser.add_argument("--photos", type=int, default=100, help="how many to go through (default: 100)")
    call = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        photos = write_photos(Path(folder), call.source)
        context = launch(playwright).new_context(viewport={"width": 1600, "height": 900})
        measure(context, photos, Path(folder, "masks"), call.photos)


if __name__ == "__main__":
    main()
