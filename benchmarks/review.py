"""Times the review page in Chromium on a folder of 10,000 12-megapixel photos, and watches the server's memory.

    python benchmarks/review.py [FOLDER_OF_CAMERA_PHOTOS] [--photos 1000] [--readers masks|folders]
    python benchmarks/review.py --wide

Without a folder it draws the photos. It needs Linux, and chromium on PATH. With --readers it settles three readers'
differences. They are given as folders of masks, or as the output folders of blind readings; for those, which are slow
to make, the photos are 600 x 450. With --wide it goes through the 300 lesions of one drawn 24-megapixel photo.
"""

import argparse
import os
import re
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from playwright.sync_api import BrowserContext, sync_playwright

from dermseg import Study, segment
from dermseg.datasets.practice_set import draw
from dermseg.imaging.arrays import Size
from dermseg.predictions.job import Job
from dermseg.study.facts import Method

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/review"))
from review_driver import Server, Tab, launch

CAMERA, SMALL, WIDE = (3000, 4000), (450, 600), (4000, 6000)
IN_FOLDER = 10_000
TIMED, EARLY = 20, 50  # photos
GLANCE = 0.5  # seconds that a quick reviewer looks before each click or key

# From the input's own time stamp to the frame after the one that paints its result.
STOPWATCH = """{
  let start = 0;
  for (const type of ["pointerup", "keydown"]) addEventListener(type, (event) => (start = event.timeStamp), true);
  window.arm = () => {
    window.lap = new Promise((resolve) => {
      const observer = new MutationObserver((changes) => {
        // An idle page sets the attribute too, as when the queue changes.
        if (!changes.some(({ oldValue, target }) => oldValue === "true" && target.ariaBusy === "false")) return;
        observer.disconnect();
        requestAnimationFrame(() => requestAnimationFrame(() => resolve(performance.now() - start)));
      });
      observer.observe(document, { subtree: true, attributeFilter: ["aria-busy"], attributeOldValue: true });
    });
  };
  arm();
}"""


def write_photos(folder: Path, source: Path | None, shape: Size) -> Path:
    """A few photos, each linked under many names."""
    if source:
        originals = [np.asarray(Image.open(path).convert("RGB")) for path in sorted(source.glob("*.jpg"))[::4]]
    else:
        originals = [draw(seed)[0] for seed in range(6)]
    # Grain, since a smooth picture decodes faster than a camera's.
    grain = np.random.default_rng(0).integers(0, 8, (*shape, 1), np.uint8).repeat(3, 2)
    for number, pixels in enumerate(originals):
        Image.fromarray(cv2.add(cv2.resize(pixels, shape[::-1]), grain)).save(folder / f"{number}.jpg", quality=92)
    (folder / "photos").mkdir()
    for number in range(IN_FOLDER):
        os.link(folder / f"{number % len(originals)}.jpg", folder / "photos" / f"photo_{number:05}.jpg")
    return folder / "photos"


def write_readers(photos: Path, kind: str) -> list[Path]:
    """Three readers, whose masks are the model's, each moved a little further."""
    folders, names = [photos.with_name(name) for name in "ABC"], sorted(os.listdir(photos))
    masks = [segment(path).mask for path in sorted(photos.parent.glob("*.jpg"), key=lambda path: int(path.stem))]
    if kind == "folders":  # One reader, copied: reading the folders costs the same.
        with Job([photos], folders[0], Method(), blind=True, reviewing=True) as job:
            for number, case in enumerate(job.cases):
                job.study.correct(case, masks[number % len(masks)], reviewer="reader")
        Study(folders[0]).close()
        return [folders[0], *(shutil.copytree(folders[0], other, copy_function=os.link) for other in folders[1:])]
    for reader, folder in enumerate(folders):
        folder.mkdir()
        for number, name in enumerate(names):
            path, first = (folder / Path(one).with_suffix(".png") for one in (name, names[number % len(masks)]))
            if path == first:
                Image.fromarray(np.roll(masks[number], 60 * reader, 1) * np.uint8(255)).save(path)
            else:
                os.link(first, path)
    return folders


def memory(server: Server, field: str) -> float:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) / 1024


def work(tab: Tab, shape: Size, number: int, glance: float, clicks: bool) -> dict[str, float]:
    """Goes through one photo, and gives the milliseconds of each step."""
    page, laps = tab.page, {}
    angle = 2.4 * number
    point = shape[1] * (0.5 + 0.175 * np.cos(angle)), shape[0] * (0.5 + 0.2 * np.sin(angle))
    place = tab.place(point, shape)
    steps = {"click": lambda: page.mouse.click(*place)} if clicks else {}
    steps["save" if clicks else "accept"] = lambda: page.keyboard.press("Enter")
    for name, step in steps.items():
        page.evaluate("arm()")
        time.sleep(glance)
        tab.look()
        step()
        laps[name] = page.evaluate("lap")
    assert page.locator("#said").inner_text().startswith("Saved"), page.locator("#alerts").inner_text()
    return laps


def measure(context: BrowserContext, photos: Path, shape: Size, count: int, options: list[str]) -> None:
    context.add_init_script(STOPWATCH)
    start = time.time()
    with Server(photos, photos.with_name("out"), *options) as server:
        tab = Tab(context, server.link)
        shown = tab.page.evaluate("lap.then((elapsed) => performance.timeOrigin + elapsed)") / 1000
        print(f"From the command to the first photo, of {IN_FOLDER:,}: {shown - start:.2f} s")
        laps = [work(tab, shape, number, GLANCE, clicks=number % 3 > 0) for number in range(TIMED * 3 // 2)]
        titles = {"click": "From a click to the outline", "accept": "Accept, to the next photo"}
        for name, title in (titles | {"save": "Save a correction, to the next photo"}).items():
            times = [lap[name] for lap in laps if name in lap]
            print(f"{title}: median {statistics.median(times):.0f} ms, slowest of {len(times)} {max(times):.0f} ms")
        samples = []
        for number in range(len(laps), count):
            work(tab, shape, number, 0, clicks=number % 5 == 0)
            samples.append(memory(server, "VmRSS"))
            if number + 1 in (EARLY, count):
                # It rises and falls with the photos being decoded.
                print(
                    f"Server memory after {number + 1:,} photos: {statistics.median(samples[-20:]):.0f} MB", flush=True
                )
        print(f"Server memory at its peak: {memory(server, 'VmHWM'):.0f} MB")


def write_map(folder: Path) -> None:
    """A photo and a mask with a grid of moles."""
    generator = np.random.default_rng(0)
    photo = cv2.add(np.full((*WIDE, 3), (205, 160, 135), np.uint8), generator.integers(0, 8, (*WIDE, 3), np.uint8))
    mask = np.zeros(WIDE, np.uint8)
    centres = [(150 + 300 * column, 130 + 265 * row) for row in range(15) for column in range(20)]
    for centre in centres:
        radius = int(generator.integers(12, 40))
        cv2.circle(photo, centre, radius, (95, 60, 45), cv2.FILLED)
        cv2.circle(mask, centre, radius, 255, cv2.FILLED)
    for name, pixels in (("photos/back.jpg", photo), ("masks/back.png", mask)):
        (folder / name).parent.mkdir()
        Image.fromarray(pixels).save(folder / name)


def measure_map(context: BrowserContext, folder: Path) -> None:
    write_map(folder)
    context.add_init_script(STOPWATCH)
    with Server(folder / "photos", folder / "out", "--from", folder / "masks") as server:
        tab = Tab(context, server.link)
        page = tab.page
        stage = page.locator("#stage").bounding_box()
        beside_the_middle = stage["x"] + stage["width"] / 2 + 90, stage["y"] + stage["height"] / 2
        steps = {
            "Border click": lambda: page.mouse.click(*beside_the_middle),
            "Tighter": lambda: page.keyboard.press(","),
            "Remove a lesion": lambda: page.keyboard.press("Delete"),
            "Save": lambda: page.keyboard.press("s"),
        }
        laps: dict[str, list[float]] = {name: [] for name in steps}
        for _ in range(TIMED // 2):
            tab.press("j")
            for name, step in steps.items():
                page.evaluate("arm()")
                time.sleep(GLANCE)
                step()
                laps[name].append(page.evaluate("lap"))
        for name, times in laps.items():
            print(f"{name}: median {statistics.median(times):.0f} ms, slowest of {len(times)} {max(times):.0f} ms")
        print(f"Server memory at its peak: {memory(server, 'VmHWM'):.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", type=Path, nargs="?", help="JPEG photos, which are scaled to 4000 x 3000")
    parser.add_argument("--photos", type=int, default=100, help="how many to go through (default: 100)")
    parser.add_argument("--readers", choices=("masks", "folders"), help="settle three readers' differences")
    parser.add_argument("--wide", action="store_true", help="edit one photo with 300 lesions")
    call = parser.parse_args()
    shape = SMALL if call.readers == "folders" else CAMERA
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        context = launch(playwright).new_context(viewport={"width": 1600, "height": 900})
        if call.wide:
            measure_map(context, Path(folder))
            return
        photos = write_photos(Path(folder), call.source, shape)
        options = [f"--from={reader}" for reader in write_readers(photos, call.readers)] if call.readers else []
        measure(context, photos, shape, call.photos, options)


if __name__ == "__main__":
    main()
