"""Spoils a tenth of ISIC-2017's validation masks, and counts those that `review --from` puts in its first fifth.

    python benchmarks/spoilt_masks.py DATA [--draws 10]

DATA holds isic2017/ (see bundle/docs/contributing.md).
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from dermseg.datasets.find_dataset import find_pairs
from dermseg.imaging.arrays import Mask

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/review"))
from review_driver import Server, wait_for

KINDS = ("shifted", "flipped", "swapped", "half missing")


def spoilt(mask: Mask, kind: str, other: Mask, random: np.random.Generator) -> Mask:
    axis = int(random.integers(2))
    if kind == "shifted":  # By a quarter to a half of the lesion's diameter.
        distance, angle = random.uniform(0.5, 1) * np.sqrt(mask.sum() / np.pi), random.uniform(0, 2 * np.pi)
        move = np.array([[1, 0, distance * np.cos(angle)], [0, 1, distance * np.sin(angle)]])
        return cv2.warpAffine(mask.view(np.uint8), move, mask.shape[::-1], flags=cv2.INTER_NEAREST) > 0
    if kind == "flipped":
        return np.flip(mask, axis)
    if kind == "swapped":
        return cv2.resize(other.view(np.uint8), mask.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0
    return np.asarray(mask & (np.indices(mask.shape)[axis] < np.median(np.nonzero(mask)[axis])))


def queue_of(folder: Path) -> list[str]:
    with Server(folder / "photos", folder / "checked", "--from", folder / "masks") as server:
        wait_for(lambda: all(entry["status"] != "waiting" for entry in server.entries().values()), pause=1)
        entries = server.entries()
    return sorted(entries, key=lambda name: (entries[name]["status"] != "review", entries[name]["score"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--draws", type=int, default=10, help="how often to choose the masks anew (default: 10)")
    call = parser.parse_args()
    pairs = [pair for pair in find_pairs(call.data / "isic2017")[0] if pair.split == "validation"]
    masks, found = [pair.read_mask() for pair in pairs], defaultdict(list)
    for seed in range(call.draws):
        random = np.random.default_rng(100 + seed)
        chosen = random.permutation(len(pairs))
        kinds = {at: KINDS[(count + seed) % len(KINDS)] for count, at in enumerate(chosen[: len(pairs) // 10])}
        with tempfile.TemporaryDirectory() as name:
            for part in ("photos", "masks"):
                Path(name, part).mkdir()
            for at, (pair, mask) in enumerate(zip(pairs, masks, strict=True)):
                mask = spoilt(mask, kinds[at], masks[at - 1], random) if at in kinds else mask
                Image.fromarray(mask).save(Path(name, "masks", f"{pair.image.stem}.png"))
                Path(name, "photos", pair.image.name).write_bytes(pair.image.read_bytes())
            first = queue_of(Path(name))[: len(pairs) // 5]
        for at, kind in kinds.items():
            for key in (kind, "all"):
                found[key].append(pairs[at].image.name in first)
    for kind in (*KINDS, "all"):
        print(f"{kind}: {sum(found[kind])} of {len(found[kind])} ({np.mean(found[kind]):.0%})")


if __name__ == "__main__":
    main()
