"""`track` against stated sizes and simulated retakes, and its time over that of `measure --overlay`.

python benchmarks/track.py accuracy DATA
python benchmarks/track.py time [PHOTOS]
"""

import csv
import os
import sys
import tempfile
import time
from collections import Counter
from contextlib import redirect_stdout
from itertools import combinations
from pathlib import Path

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

import cv2
import numpy as np

from dermseg.cli import main
from dermseg.datasets.practice_set import write_practice_set

RETAKES = 3  # of each photo


def dermseg(*words):
    with redirect_stdout(None):
        assert main(list(map(str, words))) == 0


def rows_in(table):
    return list(csv.DictReader(table.read_text("utf-8-sig").splitlines()))


def tracked(photos, table, name):
    dermseg("predict", photos, "-o", scratch / name, "--ruler", 1)
    dermseg("track", scratch / name, "-o", scratch / f"{name}-changes", "--table", table, "--include-predicted")
    return [rows_in(scratch / f"{name}-changes" / file) for file in ("sizes.csv", "changes.csv")]


def retake(photo, random):
    """Another distance, angle, light, focus and noise. The photo's own edges stay in view."""
    height, width = photo.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), random.uniform(-10, 10), random.uniform(0.85, 1.05))
    copy = cv2.warpAffine(photo, matrix, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    copy = (
        cv2.GaussianBlur(copy, (0, 0), random.uniform(0.3, 1))
        * random.uniform(0.85, 1.1)
        * random.uniform(0.95, 1.05, 3)
    )
    return (copy + random.normal(0, 2, copy.shape)).clip(0, 255).astype(np.uint8)


def stated_sizes(visits):
    stated = {row["image"]: row for row in rows_in(visits / "visits.csv") if row["stated_mm"]}
    sizes, changes = tracked(visits / "images", visits / "visits.csv", "visits")
    assert {row["scale_source"] for row in sizes} <= {"ruler", ""}
    print("pairs:", dict(Counter(row["change"] for row in changes)))
    scaled = [row for row in sizes if row["image"] in stated and row["diameter_mm"]]
    for name, rows in (
        ("all with a scale", scaled),
        ("compared", [row for row in scaled if row["compared"] == "True"]),
    ):
        misses = np.array([abs(float(row["diameter_mm"]) - float(stated[row["image"]]["stated_mm"])) for row in rows])
        within = f"{(misses <= 2).sum()} within 2 mm, median {np.median(misses):.2f}, largest {misses.max():.2f}"
        print(f"{name}: {len(rows)} of {len(stated)} photos with a stated size, {within}")
    told = [row for row in changes if row["image_before"] in stated and row["image_after"] in stated]
    growth = [[float(stated[row[f"image_{when}"]]["stated_mm"]) for when in ("before", "after")] for row in told]
    grown = [row["change"] for row, (old, new) in zip(told, growth, strict=True) if new >= 1.5 * old]
    print("stated to have grown by half or more:", dict(Counter(grown)))
    for one, other in combinations([row for row in scaled if row["compared"] == "True"], 2):
        if len({(row["lesion_id"], stated[row["image"]]["stated_mm"]) for row in (one, other)}) == 1:
            ratios = [f"{float(other[name]) / float(one[name]):.2f}" for name in ("diameter_mm", "area_mm2")]
            print("same stated size:", one["image"], other["image"], "diameter and area ratios", *ratios)


def retakes(visits):
    random, lines = np.random.default_rng(0), ["image,lesion_id,visit"]
    (photos := scratch / "photos").mkdir()
    for path in (visits / "images" / row["image"] for row in rows_in(visits / "rulers.csv") if row["tick_px"]):
        for number in range(RETAKES):
            name = f"{path.stem}-{number}"
            (photos / f"{name}-1.jpg").symlink_to(path.absolute())
            cv2.imwrite(str(photos / f"{name}-2.jpg"), retake(cv2.imread(str(path)), random), [1, 85])
            lines += [f"{name}-{visit}.jpg,{name},{visit}" for visit in (1, 2)]
    (scratch / "retakes.csv").write_text("\n".join(lines))
    _, changes = tracked(photos, scratch / "retakes.csv", "retakes")
    print("retakes:", dict(Counter(row["change"] for row in changes)))
    print(*(row["lesion_id"] for row in changes if row["change"] in ("larger", "smaller")), end=" ")
    for name in ("diameter_ratio", "area_ratio"):
        moves = np.expm1(np.abs(np.log([float(row[name]) for row in changes if row[name]])))
        print(f"{name}: median, 95th percentile and largest move", np.percentile(100 * moves, (50, 95, 100)).round(1))


def timing(count):
    write_practice_set(scratch / "drawn", 24, visits=True)
    data, lines = scratch / "data", ["image,lesion_id,visit"]
    for kind, ending in (("images", ".jpg"), ("masks", "_segmentation.png")):
        (data / kind).mkdir(parents=True)
        for number in range(count):
            (data / kind / f"p{number}{ending}").symlink_to(
                scratch / "drawn" / kind / f"practice_{number % 24:03}{ending}"
            )
    (data / "visits.csv").write_text("\n".join(lines + [f"p{at}.jpg,m{at // 4},{at % 4}" for at in range(count)]))
    seconds = []
    for command in (["measure", "--overlay"], ["track"]):
        start = time.perf_counter(), time.process_time()
        dermseg(*command, data, "-o", scratch / command[0], "--mm-per-pixel", 0.06)
        seconds.append(np.subtract((time.perf_counter(), time.process_time()), start))
    for name, measure, track in zip(("clock", "CPU"), *seconds, strict=True):
        print(f"{count} photos, {name}: measure {measure:.1f} s, track {track:.1f} s: {track / measure:.2f} times")


with tempfile.TemporaryDirectory() as folder:
    scratch = Path(folder)
    if sys.argv[1] == "time":
        timing(int(sys.argv[2]) if sys.argv[2:] else 10_000)
    else:
        stated_sizes(Path(sys.argv[2], "visits"))
        retakes(Path(sys.argv[2], "visits"))
