"""Mean Jaccard after simulated clicks, through the public API. The last four rows score test splits.

python benchmarks/clicks.py DATA [--model RUN] [--only WORD]      DATA is laid out as bundle/docs/contributing.md says
"""

import argparse
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import dermseg
from dermseg.datasets.find_dataset import Pair, find_dataset
from dermseg.imaging.arrays import Mask
from dermseg.imaging.outline import Region
from dermseg.parallel import in_order

SHOWN = (0, 1, 2, 3, 5)


def deepest(error: Mask) -> tuple[float, int, int]:
    """The depth, x and y of the point farthest from the error's rim."""
    box = Region.of(error)
    depths = cv2.distanceTransform(np.pad(box.patch, 1), cv2.DIST_L2, cv2.DIST_MASK_5)
    _, depth, _, (x, y) = cv2.minMaxLoc(depths)
    return depth, box.left + x - 1, box.top + y - 1


def simulated_click(mask: Mask, truth: Mask, border: np.ndarray | None) -> dict[str, list[tuple[int, int]]]:
    """Deepest inside the largest error; or the pixel of the true `border` that is nearest to there."""
    (depth, x, y), kind = max((deepest(truth > mask), "inside"), (deepest(mask > truth), "outside"))
    if depth == 0:
        return {}
    if border is None:
        return {kind: [(x, y)]}
    return {"border": [border[np.hypot(*(border - (x, y)).T).argmin()]]}


def border_of(truth: Mask) -> np.ndarray:
    """The frame's own edge is no border."""
    inner = cv2.erode(truth.view(np.uint8), np.ones((3, 3), np.uint8))
    return cv2.findNonZero(truth.view(np.uint8) - inner).reshape(-1, 2)


def correct(pair: Pair, on_border: bool, from_nothing: bool, model: str | None) -> tuple[list[float], list[float]]:
    """The Jaccard before and after each click, and each click's CPU seconds."""
    lesion = dermseg.segment(pair.image)
    truth = pair.read_mask(lesion.mask.shape)
    border = border_of(truth) if on_border else None
    if from_nothing:
        lesion = dermseg.Lesion.from_mask(pair.image, np.zeros_like(truth))
    masks, seconds = [lesion.mask], []
    for _ in range(max(SHOWN)):
        click = simulated_click(lesion.mask, truth, border)
        start = time.thread_time()
        lesion = dermseg.refine(lesion, **click, model=model)
        seconds.append(time.thread_time() - start)
        masks.append(lesion.mask)
    return [np.count_nonzero(mask & truth) / np.count_nonzero(mask | truth) for mask in masks], seconds


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", help="a run of the recipe clicks")
    parser.add_argument("--only", default="", help="the rows whose title starts with this")
    call = parser.parse_args()
    isic, camera = (find_dataset(call.data / name).pairs for name in ("isic2017", "fullsize"))
    validation, test = ([pair for pair in isic if pair.split == split] for split in ("validation", "test"))
    # Each smartphone photo's last mask stands for one person's wish; a majority's outline is nobody's.
    smartphone = [pair.by(-1) for pair in find_dataset(call.data / "pad-ufes/list.csv").pairs if pair.split == "test"]
    rows = [
        ("validation, border", validation, True, False),
        ("camera size, border", camera, True, False),
        ("test, border", test, True, False),
        ("test, inside and outside", test, False, False),
        ("every sixth test photo, inside and outside, from no mask", test[::6], False, True),
        ("smartphone test, border", smartphone, True, False),
    ]
    print("clicks:", *(f"{count:>5}" for count in SHOWN), " ms of CPU a click, after the first: median, 95th centile")
    for title, pairs, on_border, from_nothing in rows:
        if title.startswith(call.only):
            job = partial(correct, on_border=on_border, from_nothing=from_nothing, model=call.model)
            jaccards, seconds = map(np.array, zip(*in_order(job, pairs, None), strict=True))
            median, high = 1000 * np.percentile(seconds[:, 1:], [50, 95])
            means = " ".join(f"{mean:.3f}" for mean in jaccards.mean(0)[list(SHOWN)])
            print(f"        {means}  {median:3.0f} {high:3.0f}  {title} ({len(pairs)} photos)", flush=True)


if __name__ == "__main__":
    main()
