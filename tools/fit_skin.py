"""Fits and writes inference/skin.json: python tools/fit_skin.py DERMOSCOPY_PHOTOS OTHER_PICTURES

Neither folder needs masks.
"""

import json
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
import torch

from dermseg import Segmenter
from dermseg.datasets.practice import draw
from dermseg.formats.photos import read_photo
from dermseg.imaging.arrays import Pixels
from dermseg.inference.confidence import thumbnail
from dermseg.inference.skin import WEIGHTS, signs

SIZE = (192, 256)
CUT = -1.5  # a logit; under 0, since photos from other clinics look less like skin than the fitted ones do
HIDDEN, DECAY = 16, 1e-3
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


def other_cameras(photos: list[Pixels]) -> Iterator[Pixels]:
    """Under another lamp, lens and processing."""
    distance = np.hypot(*np.meshgrid(np.linspace(-1, 1, SIZE[1]), np.linspace(-1, 1, SIZE[0])))[..., None]
    for photo in photos:
        rows, columns = (random.uniform(0, 0.2) * np.array(SIZE)).astype(int)
        picture = cv2.resize(photo[rows : SIZE[0] - rows, columns : SIZE[1] - columns], SIZE[::-1]).astype(np.float32)
        blurred, grey = cv2.GaussianBlur(picture, (0, 0), 1.5), picture.mean(2, keepdims=True)
        picture = blurred + (picture - blurred) * random.uniform(0, 2) + (picture - grey) * random.uniform(-0.6, 0.4)
        mean = picture.mean((0, 1))
        picture = (mean + (picture - mean) * random.uniform(0.7, 1.7)) * np.exp(random.normal(0, 0.12, 3))
        if random.random() < 0.2:
            picture = picture / (1 + np.exp((distance - random.uniform(0.8, 1.2)) / random.uniform(0.015, 0.08)))
        yield picture.clip(0, 255).astype(np.uint8)


def with_crops(pictures: list[Pixels]) -> Iterator[Pixels]:
    for picture in pictures:
        yield picture
        for height, width in (random.uniform(0.4, 0.9, (3, 1)) * SIZE).astype(int):
            top, left = random.integers(SIZE[0] - height), random.integers(SIZE[1] - width)
            yield picture[top : top + height, left : left + width]


def tinted(pictures: Iterable[Pixels]) -> Iterator[Pixels]:
    """In the colours of skin, as fur, wood and food can be."""
    for picture in pictures:
        lab = cv2.cvtColor(picture, cv2.COLOR_RGB2Lab) - np.array([0, 128, 128])
        kept = random.uniform(0.1, 0.6)
        lab = lab * [random.uniform(0.75, 1), kept, kept] + [0, random.uniform(132, 146), random.uniform(132, 153)]
        yield cv2.cvtColor(lab.clip(0, 255).astype(np.uint8), cv2.COLOR_Lab2RGB)


def signs_of(pictures: Iterable[Pixels]) -> np.ndarray:
    lesions = segmenter.map(read_photo(picture, SIZE).pixels for picture in pictures)
    outlined = (lesion for lesion in lesions if 0 < lesion.mask.mean() < 0.9)
    return np.array([signs(one.photo.pixels, thumbnail(one.photo.pixels), one.mask) for one in outlined])


photos, pictures = read(sys.argv[1]), read(sys.argv[2])
skin = signs_of(chain(photos, still_skin(photos), other_cameras(photos), (draw(seed, SIZE)[0] for seed in range(60))))
others = signs_of(chain(with_crops(pictures), tinted(with_crops(2 * pictures))))
both = torch.tensor(np.vstack([skin, others]))
is_skin = (torch.arange(len(both)) < len(skin)).double()

torch.manual_seed(0)
mean, spread = both.mean(0), both.std(0)
first, last = torch.nn.Linear(both.shape[1], HIDDEN).double(), torch.nn.Linear(HIDDEN, 1).double()
optimizer = torch.optim.LBFGS([*first.parameters(), *last.parameters()], max_iter=400, line_search_fn="strong_wolfe")


def loss() -> torch.Tensor:
    optimizer.zero_grad()
    logits = last(first((both - mean) / spread).relu())[:, 0]
    value = torch.nn.functional.binary_cross_entropy_with_logits(logits, is_skin)
    value = value + DECAY * (first.weight.square().sum() + last.weight.square().sum())
    value.backward()
    return value


optimizer.step(loss)
with torch.no_grad():
    hidden = first.weight / spread
    layers = {"hidden": hidden, "hidden_bias": first.bias - hidden @ mean, "output": last.weight[0]}
    scores = (both @ hidden.T + layers["hidden_bias"]).relu() @ layers["output"]
    layers["cut"] = CUT - last.bias[0]
    WEIGHTS.write_text(json.dumps({name: values.round(decimals=4).tolist() for name, values in layers.items()}) + "\n")
passed = (scores > layers["cut"]).double()
for kind, found in (("with skin", passed[: len(skin)]), ("others", passed[len(skin) :])):
    print(f"{found.mean():.1%} of {len(found)} {kind} pass")
