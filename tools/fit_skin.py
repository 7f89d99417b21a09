"""Prints the weights of inference/skin.py: python tools/fit_skin.py DERMOSCOPY_PHOTOS OTHER_PICTURES

Neither folder needs masks. The cut lets 99.7% of the dermoscopy photos pass.
"""

import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import cv2
import numpy as np

from dermseg import Segmenter
from dermseg.datasets.practice import draw
from dermseg.formats.photos import read_photo
from dermseg.imaging.arrays import Pixels
from dermseg.inference.confidence import calibrate, thumbnail
from dermseg.inference.skin import signs

SIZE = (192, 256)
FLAGGED = 0.3  # per cent
segmenter, random = Segmenter(), np.random.default_rng(0)


def read(folder: str) -> list[Pixels]:
    return [read_photo(path, SIZE).pixels for path in sorted(Path(folder).iterdir())]


def still_skin(photos: list[Pixels]) -> Iterator[Pixels]:
    """Photos on a slide, cut out round, tanned, and under hair."""
    distance, along = np.hypot(*(np.indices(SIZE) - np.reshape(SIZE, (2, 1, 1)) / 2)), np.linspace(0, 1, 30)[:, None]
    for photo in photos[::10]:
        margin = int(random.integers(10, 50))
        yield cv2.copyMakeBorder(photo, *[margin] * 4, cv2.BORDER_CONSTANT, value=(255, 255, 255))
        yield np.where(distance[..., None] < random.uniform(92, 135), photo, np.uint8(random.choice([0, 255])))
        yield (photo * np.exp(-random.uniform(0.3, 1.2) * np.array([0.55, 0.775, 1]))).astype(np.uint8)
        hairy = photo.copy()
        for start, bend, end in random.uniform(-0.2, 1.2, (random.integers(5, 40), 3, 2)) * SIZE[::-1]:
            hair = (1 - along) ** 2 * start + 2 * along * (1 - along) * bend + along**2 * end
            cv2.polylines(hairy, [hair.astype(np.int32)], False, (50, 40, 35), 1, cv2.LINE_AA)
        yield hairy


def with_crops(pictures: list[Pixels]) -> Iterator[Pixels]:
    for picture in pictures:
        yield picture
        for height, width in (random.uniform(0.4, 0.9, (3, 1)) * SIZE).astype(int):
            top, left = random.integers(SIZE[0] - height), random.integers(SIZE[1] - width)
            yield picture[top : top + height, left : left + width]


def signs_of(pictures: Iterable[Pixels]) -> np.ndarray:
    lesions = segmenter.map(read_photo(picture, SIZE).pixels for picture in pictures)
    return np.array([signs(thumbnail(one.photo.pixels), one.mask) for one in lesions if 0 < one.mask.mean() < 0.9])


photos = read(sys.argv[1])
plain = signs_of(photos)
skin = np.vstack([plain, signs_of(chain(still_skin(photos), (draw(seed, SIZE)[0] for seed in range(40))))])
others = signs_of(with_crops(read(sys.argv[2])))
is_skin = np.repeat([1.0, 0.0], [len(skin), len(others)])
weights = np.array(calibrate(np.vstack([skin, others]), is_skin, [0.0] * skin.shape[1]))
weights[0] -= np.percentile(plain @ weights, FLAGGED)
print(f"WEIGHTS = {tuple(weights.round(3).tolist())}")
print(f"{np.mean(others @ weights > 0):.1%} of the {len(others)} other pictures with an outline pass")
