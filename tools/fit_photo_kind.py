"""Fits and writes inference/photo_kind.json: python tools/fit_photo_kind.py DERMOSCOPY SMARTPHONE OTHER_PICTURES

The first two are datasets, of which it reads the training split. The last is a folder of pictures that show no lesion.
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
from dermseg.datasets.find_dataset import find_dataset
from dermseg.datasets.practice_set import draw
from dermseg.formats.photos import read_photo
from dermseg.imaging.arrays import Mask, Pixels
from dermseg.imaging.outline import clean
from dermseg.inference.confidence import thumbnail
from dermseg.inference.lesion import outline_of
from dermseg.inference.photo_kind import WEIGHTS, features

SIZE = (192, 256)
# Added to each kind's logit, so that a doubtful photo counts as dermoscopy, which needs the higher confidence.
LEANING = (0.7, 0.0, 0.0)
HIDDEN, DECAY = 24, 1e-3
segmenter, random = Segmenter(), np.random.default_rng(0)


def training_photos(data: str) -> list[Pixels]:
    return [read_photo(pair.image, SIZE).pixels for pair in find_dataset(Path(data)).pairs if pair.split == "train"]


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


def with_rulers(photos: list[Pixels]) -> Iterator[Pixels]:
    """With a paper ruler along one side, and an ink ring in every other photo."""
    for number, photo in enumerate(photos[::2]):
        marked, edge, step = photo.copy(), random.integers(15, 45), random.integers(5, 16)
        if number % 2:
            cv2.circle(marked, (128, 96), int(random.integers(55, 95)), (50, 30, 60), int(random.integers(2, 9)))
        marked[:edge] = random.integers(200, 256) - random.integers(0, 25, 3)
        for offset in range(max(1, step // 5)):
            marked[edge // 3 : edge, offset::step] = 40
        yield cv2.GaussianBlur(marked, (0, 0), 0.5)[:: random.choice([1, -1])]


def bodies(photos: list[Pixels]) -> Iterator[tuple[Pixels, Mask]]:
    """Drawn limbs and torsos in these photos' skin colours, each with a wrong outline: of a shadow, or of all of it."""

    def waves(cells: int, depth: float) -> np.ndarray:
        field = cv2.resize(random.normal(0, depth, (cells, cells + 1)), SIZE[::-1], interpolation=cv2.INTER_CUBIC)
        return np.exp(field)[..., None]

    for photo in photos:
        body, centre = np.zeros(SIZE, np.uint8), np.array([128, 96]) + random.normal(0, 20, 2)
        for width in (random.integers(35, 230), *random.integers(20, 55, random.integers(3))):
            angle, start = random.uniform(0, 2 * np.pi), centre + random.normal(0, 25, 2)
            end = start + 300 * np.array([np.cos(angle), np.sin(angle)])
            start = start if random.random() < 0.6 else 2 * start - end
            cv2.line(body, start.astype(int), end.astype(int), 255, int(width))
        depth = cv2.distanceTransform(body, cv2.DIST_L2, 3)[..., None]
        rounded = 1 - random.uniform(0, 0.7) * np.exp(-depth / random.uniform(4, 30))
        patches = waves(random.integers(3, 9), random.uniform(0.03, 0.2))
        shading = rounded * patches * waves(24, 0.015)
        skin = np.median(photo[::8, ::8], (0, 1)) * random.uniform(0.8, 1.3) * shading ** np.array([0.8, 1.05, 1.15])
        for spot in random.integers(0, SIZE[::-1], (random.integers(30), 2)):
            cv2.circle(skin, spot, int(random.integers(3)), (skin[*spot[::-1]] * random.uniform(0.4, 0.9)).tolist(), -1)
        backdrop = random.uniform(0, 240) * np.exp(random.normal(0, 0.2, 3)) * waves(4, 0.1)
        picture = cv2.GaussianBlur(np.where(body[..., None], skin, backdrop), (0, 0), random.uniform(0.5, 1))
        picture += random.normal(0, random.uniform(0.3, 4), (*SIZE, 1))
        inner = depth > random.uniform(0, 8)
        shadow = inner & (patches < np.quantile(patches[inner], random.choice([0.1, 0.2, 0.4, 0.6, 1])))
        yield picture.clip(0, 255).astype(np.uint8), clean(shadow[..., 0].astype(np.uint8), "solid") > 0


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


def outlined(pictures: Iterable[Pixels]) -> Iterator[tuple[Pixels, Mask]]:
    lesions = segmenter.map(read_photo(picture, SIZE).pixels for picture in pictures)
    return ((outline_of(lesion).photo.pixels, lesion.mask) for lesion in lesions)


def with_dark_part(pictures: Iterable[Pixels]) -> Iterator[tuple[Pixels, Mask]]:
    """Outlines that another model might draw. `lite` finds nothing in most of these pictures."""
    for picture in pictures:
        pixels = read_photo(picture, SIZE).pixels
        grey = cv2.blur(pixels[..., 1], (25, 25))
        yield pixels, clean((grey < np.quantile(grey, random.uniform(0.2, 0.9))).astype(np.uint8), "solid") > 0


def features_of(cases: Iterable[tuple[Pixels, Mask]]) -> np.ndarray:
    return np.array([features(pixels, thumbnail(pixels), mask) for pixels, mask in cases if 0 < mask.mean() < 0.9])


def coarse(photos: list[Pixels]) -> Iterator[Pixels]:
    for photo in photos[::5]:
        share = random.uniform(0.25, 0.6)
        yield cv2.resize(photo, None, fx=share, fy=share, interpolation=cv2.INTER_AREA)


def varied(photos: list[Pixels]) -> Iterator[Pixels]:
    return chain(photos, still_skin(photos), other_cameras(photos), coarse(photos))


def fitted(by_kind: list[np.ndarray]) -> dict[str, list[float]]:
    rows = torch.tensor(np.vstack(by_kind))
    kinds = torch.arange(len(by_kind)).repeat_interleave(torch.tensor([len(some) for some in by_kind]))
    mean, spread = rows.mean(0), rows.std(0)
    torch.manual_seed(0)
    first, last = torch.nn.Linear(len(mean), HIDDEN).double(), torch.nn.Linear(HIDDEN, len(by_kind)).double()
    parameters = [*first.parameters(), *last.parameters()]
    optimizer = torch.optim.LBFGS(parameters, max_iter=400, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        value = torch.nn.functional.cross_entropy(last(first((rows - mean) / spread).relu()), kinds)
        value = value + DECAY * (first.weight.square().sum() + last.weight.square().sum())
        value.backward()
        return value

    optimizer.step(loss)
    hidden = first.weight / spread
    layers = {"hidden": hidden, "hidden_bias": first.bias - hidden @ mean}
    layers |= {"output": last.weight, "output_bias": last.bias + torch.tensor(LEANING)}
    return {name: values.round(decimals=4).tolist() for name, values in layers.items()}


def features_by_kind(dermoscopy_data: str, smartphone_data: str, folder: str) -> list[np.ndarray]:
    dermoscopy, smartphone = training_photos(dermoscopy_data), training_photos(smartphone_data)
    pictures = [read_photo(path, SIZE).pixels for path in sorted(Path(folder).iterdir())]
    drawn = [draw(seed, SIZE)[0] for seed in range(200)]
    others = outlined(chain(with_crops(pictures), tinted(with_crops(2 * pictures))))
    return [
        features_of(outlined(chain(varied(dermoscopy), drawn, coarse(3 * drawn)))),
        features_of(outlined(chain(varied(smartphone), with_rulers(smartphone)))),
        features_of(chain(others, bodies(smartphone), with_dark_part(tinted(with_crops(pictures))))),
    ]


if __name__ == "__main__":
    WEIGHTS.write_text(json.dumps(fitted(features_by_kind(*sys.argv[1:]))) + "\n")
