"""The ruler finder on real photos and on changed copies of them, and its CPU time over `predict` alone.

python benchmarks/rulers.py DATA accuracy|false|time
"""

import csv
import os
import sys
import tempfile
import time
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

import cv2
import numpy as np
from PIL import Image

import dermseg
from dermseg.cli import main
from dermseg.formats.photos import read_photo

# The finder was not tuned on these lesions, nor on every third camera photo.
HELD_OUT = ("DN3", "DN9", "DN13", "M7", "M11")


def resized(photo, factor):
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    return cv2.resize(photo, None, fx=factor, fy=factor, interpolation=method), factor


# Each takes a photo and its tick spacing, and gives a copy and the factor by which it is larger.
COPIES = {
    "turned by 33 degrees": lambda photo, _: (np.array(Image.fromarray(photo).rotate(33, Image.BICUBIC, True)), 1),
    "JPEG quality 25": lambda photo, _: (cv2.imdecode(cv2.imencode(".jpg", photo, [1, 25])[1], 0), 1),
    "half size": lambda photo, _: resized(photo, 0.5),
    "enlarged": lambda photo, _: resized(photo, 4 if len(photo) < 900 else 1.4),
    "blurred by 0.2 ticks": lambda photo, tick: (cv2.GaussianBlur(photo, (0, 0), 0.2 * tick), 1),
    "blurred by 0.7 ticks": lambda photo, tick: (cv2.GaussianBlur(photo, (0, 0), 0.7 * tick), 1),
    "3 pixels a tick": lambda photo, tick: resized(photo, 3 / tick),
    "1.6 pixels a tick": lambda photo, tick: resized(photo, 1.6 / tick),
}


def labelled():
    """Each photo, its tick spacing in pixels (None without a ruler) and in millimetres, and whether it is held out."""
    for table, folder in (("visits/rulers.csv", "visits"), ("fullsize-rulers.csv", "fullsize")):
        for at, row in enumerate(csv.DictReader((data / table).read_text().splitlines())):
            is_held = row["image"][:-5] in HELD_OUT if folder == "visits" else at % 3 == 0
            tick_px, tick_mm = (float(row[name]) if row[name] else None for name in ("tick_px", "tick_mm"))
            yield data / folder / "images" / row["image"], tick_px, tick_mm, is_held


def verdict(ruler, tick_px, tick_mm):
    scale = ruler.mm_per_pixel(tick_mm) if ruler else None
    if scale is None:
        return "none"
    error = abs(tick_mm / scale / tick_px - 1)
    if error <= 0.02:
        return "within 2%"
    return "within 6%" if error <= 0.06 else "WRONG"


def accuracy():
    counts = {}
    for path, tick, tick_mm, is_held in (entry for entry in labelled() if entry[1]):
        lesion, grey = dermseg.segment(path), cv2.imread(str(path), 0)
        centre = [lesion.measures(quick=True).get(name) for name in ("centre_x", "centre_y")]
        small_copy = read_photo(path, (192, 256))
        found = {
            "as it is": verdict(dermseg.find_ruler(path), tick, tick_mm),
            "as predict reads it": verdict(
                dermseg.find_ruler(small_copy, centre if centre[0] else None), tick, tick_mm
            ),
        }
        for name, change in COPIES.items():
            copy, factor = change(grey, tick)
            found[name] = verdict(dermseg.find_ruler(copy), tick * factor, tick_mm)
        for name, result in found.items():
            counts.setdefault(("held out" if is_held else "tuned on", name), Counter())[result] += 1
    for (part, name), count in sorted(counts.items()):
        print(f"{part}, {name}: {dict(count)}")


def false():
    photos = [path for path, tick, *_ in labelled() if not tick]
    photos += [*(data / "pad-ufes/images").iterdir(), *(data / "ph2").rglob("IMD???.jpg")]
    found = [path.name for path in photos if dermseg.find_ruler(path)]
    print(f"{len(found)} rulers in {len(photos)} photos that have none", *found)


def cpu_time(*options):
    with tempfile.TemporaryDirectory() as output, redirect_stdout(None):
        start = time.process_time()
        assert main(["predict", str(data / "fullsize/images"), "-o", output, "--threads", "1", *options]) == 0
        return time.process_time() - start


def timing():
    alone, with_ruler = np.min([(cpu_time(), cpu_time("--ruler", "0.1")) for _ in range(3)], 0)
    print(f"predict {alone:.2f} s, with --ruler {with_ruler:.2f} s: {with_ruler / alone:.2f} times (target: 4 or less)")


data = Path(sys.argv[1])
{"accuracy": accuracy, "false": false, "time": timing}[sys.argv[2]]()
