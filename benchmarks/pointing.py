"""How well `segment(photo, at=...)` outlines small lesions in a large photo, and how often it finds one on bare skin.

python benchmarks/pointing.py DATA [--split test] [--every N] [--only WORDS]

DATA is laid out as bundle/docs/contributing.md says

Each lesion is shrunk, and set into 2000 x 1500 pixels of a real back. The simulated point is a random pixel
in the inner half of the true mask.
"""

import argparse
import csv
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

import dermseg
from dermseg.datasets.find_dataset import Pair, find_dataset
from dermseg.datasets.rows import majority
from dermseg.formats.photos import read_photo
from dermseg.imaging.arrays import Mask, Pixels

SIZES = (8, 24)  # the longer side of the lesion's box, in pixels


def skin_of_a_back(data: Path) -> Pixels:
    return read_photo(data / "wide/images/back_1.jpg").pixels[3300:4800, 1200:3200].copy()


def smooth_places(skin: Pixels) -> Iterator[tuple[int, int]]:
    """Places without a spot: nothing within 40 pixels is much darker than the skin around it."""
    grey = cv2.GaussianBlur(cv2.cvtColor(skin, cv2.COLOR_RGB2GRAY), (0, 0), 2)
    darkness = cv2.dilate(cv2.subtract(cv2.medianBlur(grey, 61), grey), np.ones((81, 81), np.uint8))
    is_clear_of_clothes = cv2.erode(grey, np.ones((201, 201), np.uint8)) > 110
    rows, columns = np.nonzero(((darkness < 12) & is_clear_of_clothes)[200:-200, 200:-200])
    for index in np.random.default_rng(0).permutation(len(rows)):
        yield 200 + int(columns[index]), 200 + int(rows[index])


def scene(photo: Pixels, truth: Mask, size: int, skin: Pixels, place: tuple[int, int]) -> tuple[Pixels, Mask]:
    """The skin with the shrunk lesion at this place, and its mask. The skin takes the colour of the lesion's photo."""
    factor = size / max(cv2.boundingRect(truth.view(np.uint8))[2:])
    small = cv2.resize(photo, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    mask = cv2.resize(truth * np.uint8(255), small.shape[1::-1], interpolation=cv2.INTER_AREA) > 127
    left, top = place[0] - mask.shape[1] // 2, place[1] - mask.shape[0] // 2
    window = slice(top, top + mask.shape[0]), slice(left, left + mask.shape[1])
    outside = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5)
    ring = (outside > 0) & (outside < size / 2)
    picture = cv2.transform(skin, np.diag(np.median(small[ring], 0) / np.median(skin[window][ring], 0)))
    to_edge = cv2.distanceTransform(np.pad(np.ones_like(mask), 1).view(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
    weight = np.where(mask, 1, (1 - 2 * outside / size).clip(0, 1) * (to_edge / (to_edge + outside)))[..., None]
    picture[window] = (weight * small + (1 - weight) * picture[window]).round()
    whole = np.zeros(skin.shape[:2], bool)
    whole[window] = mask
    return picture, whole


def inner_point(mask: Mask, seed: int) -> tuple[int, int]:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    depth = cv2.distanceTransform(np.pad(mask[y : y + height, x : x + width], 1).view(np.uint8), cv2.DIST_L2, 5)
    row, column = np.random.default_rng(seed).choice(np.argwhere(depth >= depth.max() / 2))
    return x + int(column) - 1, y + int(row) - 1


def points_beside(truth: Mask) -> list[tuple[int, int]]:
    """Up to five random points, each at least 150 pixels from the lesion. Some lie on hairs, ink or freckles."""
    points = np.random.default_rng(int(truth.sum())).integers(truth.shape[::-1], size=(100, 2)).tolist()
    return [(x, y) for x, y in points if not truth[max(0, y - 150) : y + 150, max(0, x - 150) : x + 150].any()][:5]


def photo_and_truth(pair: Pair) -> tuple[Pixels, Mask]:
    photo = read_photo(pair.image)
    return photo.pixels, majority(pair.read_masks(photo.shape))


def fits_a_scene(truth: Mask) -> bool:
    """The lesion must be whole, and large enough for its mask to be exact."""
    x, y, width, height = cv2.boundingRect(truth.view(np.uint8))
    return max(width, height) >= 64 and min(x, y, truth.shape[1] - x - width, truth.shape[0] - y - height) > 2


def report(title: str, cases: Iterator[tuple[Pixels, Mask]], only: str) -> None:
    if not title.startswith(only):
        return
    jaccards, missed, seconds = [], 0, []
    for seed, (photo, truth) in enumerate(cases):
        start = time.thread_time()
        mask = dermseg.segment(photo, at=inner_point(truth, seed)).mask
        seconds.append(time.thread_time() - start)
        jaccards.append(np.count_nonzero(mask & truth) / np.count_nonzero(mask | truth))
        missed += not mask.any()
    figures = f"Jaccard {np.mean(jaccards):.3f}, {missed} not found, {1000 * np.median(seconds):.0f} ms of CPU"
    print(f"{title} ({len(jaccards)} lesions): {figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="validation", choices=("validation", "test"))
    parser.add_argument("--every", type=int, default=1, help="take only every Nth photo, except of the moles")
    parser.add_argument("--only", default="", help="the rows whose title starts with this")
    call = parser.parse_args()
    table = call.data / "pad-ufes/list.csv"
    with table.open(encoding="utf-8") as file:
        naevi = {Path(row["image"]).name for row in csv.DictReader(file) if row["diagnosis"] == "NEV"}
    smartphone, dermoscopy = (
        [pair for pair in find_dataset(data).pairs if pair.split == call.split]
        for data in (table, call.data / "isic2017")
    )
    groups = {
        "smartphone moles": [pair for pair in smartphone if pair.image.name in naevi],
        "other smartphone lesions": [pair for pair in smartphone if pair.image.name not in naevi][:: call.every],
        "ISIC-2017": dermoscopy[:: call.every],
    }
    skin = skin_of_a_back(call.data)
    for name, pairs in groups.items():
        if not name.startswith(call.only.partition(",")[0]):
            continue
        photos = [(photo, truth) for photo, truth in map(photo_and_truth, pairs) if truth.any()]
        for size in SIZES:
            places = smooth_places(skin)
            scenes = (scene(photo, truth, size, skin, next(places)) for photo, truth in photos if fits_a_scene(truth))
            report(f"{name}, {size} pixels", scenes, call.only)
        report(f"{name}, in their own photos", iter(photos), call.only)
    if "bare skin".startswith(call.only):
        places = smooth_places(skin)
        found = [dermseg.segment(skin, at=next(places)).mask.any() for _ in range(100)]
        print(f"bare skin ({len(found)} points): a lesion was found at {sum(found)}")
    if "skin in dermoscopy photos".startswith(call.only):
        pairs = find_dataset(call.data / "fullsize").pairs
        found = [
            dermseg.segment(photo, at=point).mask.any()
            for photo, truth in map(photo_and_truth, pairs)
            for point in points_beside(truth)
        ]
        print(f"skin in dermoscopy photos ({len(found)} points): a lesion was found at {sum(found)}")


if __name__ == "__main__":
    main()
