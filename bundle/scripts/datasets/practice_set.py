"""Draws a practice set: made-up lesions on made-up skin, for trying the commands. It says nothing about accuracy."""

from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..errors import UsageError
from ..imaging.arrays import Mask, Pixels, Size
from ..storage.csv_files import table_bytes

NOTICE = (
    "A practice set drawn by dermseg. These are not photos of skin, and scores on them say nothing about accuracy.\n"
)
PRACTICE_PREFIX = "practice_"  # of each photo's name
VISITS = 4  # of each lesion
GROWTH = (1.17, 1, 1.09, 1, 0.9, 1)  # of each lesion's diameter, from one visit to the next
READERS = {"A": -0.05, "B": 0, "C": 0.05}  # how loosely each draws, as a share of the lesion's radius


def mottle(random: np.random.Generator, shape: Size, cells: int) -> NDArray[Any]:
    return np.asarray(cv2.resize(random.normal(size=(cells, cells)), shape[::-1], interpolation=cv2.INTER_CUBIC))


def draw(seed: int, shape: Size = (450, 600), size: float = 1) -> tuple[Pixels, Mask]:
    """A photo and its mask. `size` multiplies the lesion's diameter."""
    random = np.random.default_rng(seed)
    y, x = (np.indices(shape) - (random.uniform(0.38, 0.62, 2) * shape)[:, None, None]) / min(shape)
    angle = np.arctan2(y, x)
    wobble = sum(random.uniform(0.1, 0.3) / k * np.cos(k * angle + random.uniform(0, 7)) for k in range(2, 8))
    depth = size * random.uniform(0.15, 0.3) * (1 + wobble) - np.hypot(x, y)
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


def draw_ruler(photo: Pixels, spacing: float, tilt: float) -> None:
    """A paper ruler along the photo's lower edge, with `spacing` pixels a millimetre, turned by `tilt` radians."""
    axes = spacing * np.array([[np.cos(tilt), np.sin(tilt)], [-np.sin(tilt), np.cos(tilt)]])
    origin = np.array([0.5, 0.85]) * photo.shape[1::-1]

    def paint(left: float, right: float, length: float, colour: tuple[int, int, int]) -> None:
        corners = np.array([[left, 0], [right, 0], [right, length], [left, length]]) @ axes + origin
        cv2.fillConvexPoly(photo, np.rint(corners * 16).astype(np.int32), colour, cv2.LINE_AA, 4)

    paint(-16, 16, 8, (238, 236, 230))
    for mm in range(-15, 16):
        paint(mm - 0.08, mm + 0.08, 1.5 + (mm % 5 == 0) + (mm % 10 == 0), (35, 35, 40))


def draw_visit(lesion: int, visit: int, shape: Size = (450, 600)) -> tuple[Pixels, Mask, float]:
    """A photo with a millimetre ruler, its mask, and its millimetres a pixel. Each visit has its own zoom and turn."""
    random, side = np.random.default_rng([lesion, visit]), 2 * min(shape)
    skin, whole = draw(lesion, (side, side), 0.3 * GROWTH[lesion % len(GROWTH)] ** (visit % VISITS))
    zoom, centre = random.uniform(0.93, 1.12), np.argwhere(whole).mean(0)[::-1]
    matrix = cv2.getRotationMatrix2D(centre, random.uniform(-40, 40), zoom)
    matrix[:, 2] += random.uniform((0.45, 0.38), (0.55, 0.44)) * shape[::-1] - centre
    photo = np.asarray(cv2.warpAffine(skin, matrix, shape[::-1], borderMode=cv2.BORDER_REFLECT), np.uint8)
    spacing = zoom * min(shape) / 28
    draw_ruler(photo, spacing, random.uniform(-0.08, 0.08))
    return photo, cv2.warpAffine(whole * np.uint8(255), matrix, shape[::-1]) > 127, 1 / spacing


def readers_masks(number: int, mask: Mask) -> Iterator[Mask]:
    """Made-up readers' masks of one photo. Now and then one takes only the lesion's middle, or sees no lesion."""
    inside = mask.view(np.uint8)
    depth = cv2.distanceTransform(inside, cv2.DIST_L2, 5) - cv2.distanceTransform(1 - inside, cv2.DIST_L2, 5)
    for at, (reader, looseness) in enumerate(READERS.items()):
        wobble = 0.06 * mottle(np.random.default_rng([number, at]), (len(mask), len(mask.T)), 9)
        slip = 2 if (reader, number) == ("B", 11) else 0.45 if reader == "A" and number % 17 == 5 else 0
        yield depth / depth.max() + looseness + wobble > slip


def start_practice_folder(folder: Path, subfolders: list[str]) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise UsageError(f"{folder} is not empty; choose a new folder")
    for name in subfolders:
        (folder / name).mkdir(parents=True)
    (folder / "README.txt").write_text(NOTICE, encoding="utf-8")


def write_practice_set(
    folder: Path, count: int = 60, shape: Size = (450, 600), visits: bool = False, readers: bool = False
) -> None:
    """With `visits`, each lesion has several photos with a ruler. With `readers`, each photo has several masks."""
    places = [f"masks/{reader}" for reader in READERS] if readers else ["masks"]
    start_practice_folder(folder, ["images", *places])
    rows = []
    for number in range(count):
        name, (lesion, visit) = f"{PRACTICE_PREFIX}{number:03}", divmod(number, VISITS)
        photo, mask = draw_visit(lesion, visit, shape)[:2] if visits else draw(number, shape)
        day = date(2021, 3, 1) + timedelta(9 * lesion + 190 * visit)
        rows.append({"image": f"{name}.jpg", "lesion_id": f"mole_{lesion + 1}", "date": day})
        Image.fromarray(photo).save(folder / "images" / f"{name}.jpg", quality=92)
        for place, own in zip(places, readers_masks(number, mask) if readers else [mask], strict=True):
            Image.fromarray(own * np.uint8(255)).save(folder / place / f"{name}_segmentation.png")
    if visits:
        (folder / "visits.csv").write_bytes(table_bytes(["image", "lesion_id", "date"], rows))
