"""Draws a practice set: made-up lesions on made-up skin, for trying the commands. It says nothing about accuracy."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..errors import UsageError
from ..imaging.arrays import Mask, Pixels, Size

NOTICE = (
    "A practice set drawn by dermseg. These are not photos of skin, and scores on them say nothing about accuracy.\n"
)


def mottle(random: np.random.Generator, shape: Size, cells: int) -> NDArray[Any]:
    return np.asarray(cv2.resize(random.normal(size=(cells, cells)), shape[::-1], interpolation=cv2.INTER_CUBIC))


def draw(seed: int, shape: Size = (450, 600)) -> tuple[Pixels, Mask]:
    random = np.random.default_rng(seed)
    y, x = (np.indices(shape) - (random.uniform(0.38, 0.62, 2) * shape)[:, None, None]) / min(shape)
    angle = np.arctan2(y, x)
    wobble = sum(random.uniform(0.1, 0.3) / k * np.cos(k * angle + random.uniform(0, 7)) for k in range(2, 8))
    depth = random.uniform(0.15, 0.3) * (1 + wobble) - np.hypot(x, y)
    pigment = (0.8 + 0.1 * mottle(random, shape, 10) + 0.06 * mottle(random, shape, 70)) / (
        1 + np.exp(-90 * depth.clip(-1, 1))
    )

    skin = np.array([222, 174, 156]) * random.uniform(0.8, 1.08) + random.normal(0, 5, 3)
    brown = np.array([105, 58, 38]) * random.uniform(0.6, 1.25)
    shade = 1 - 0.12 * (x**2 + y**2).clip(0, 2) + 0.012 * mottle(random, shape, 12) + 0.012 * mottle(random, shape, 150)
    photo = ((skin + pigment[..., None] * (brown - skin)) * shade[..., None]).clip(0, 255).astype(np.uint8)
    along = np.linspace(0, 1, 40)[:, None]
    for start, bend, end in random.uniform(0, 1, (random.integers(5), 3, 2)) * shape[::-1]:
        hair = (1 - along) ** 2 * start + 2 * along * (1 - along) * bend + along**2 * end
        cv2.polylines(photo, [hair.astype(np.int32)], False, (85, 62, 52), 1, cv2.LINE_AA)
    return photo, depth > 0


def write_practice_set(folder: Path, count: int = 60, shape: Size = (450, 600)) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise UsageError(f"{folder} is not empty; choose a new folder")
    for kind in ("images", "masks"):
        (folder / kind).mkdir(parents=True)
    (folder / "README.txt").write_text(NOTICE, encoding="utf-8")
    for number in range(count):
        photo, mask = draw(number, shape)
        Image.fromarray(photo).save(folder / "images" / f"practice_{number:03}.jpg", quality=92)
        Image.fromarray(mask * np.uint8(255)).save(folder / "masks" / f"practice_{number:03}_segmentation.png")
