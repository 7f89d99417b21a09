"""Draws made-up backs at several visits, for trying `--wide` and `track`. They say nothing about accuracy.

Places on a back are (across, down) from its middle, in units of the photo's height at the usual distance.
"""

import math
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..imaging.arrays import Mask, Pixels, Size
from ..storage.csv_files import table_bytes
from .practice_set import start_practice_folder

VISITS = 3  # of each back
GROWTH = 1.6  # of the diameter of the one mole that grows before a visit
FRECKLES = 120
# The right half of the body's edge, from the neck to the hip: the half width at each height.
HEIGHTS = (-0.6, -0.44, -0.40, -0.35, -0.30, -0.22, -0.05, 0.2, 0.35, 0.6)
HALF_WIDTHS = (0.07, 0.075, 0.13, 0.26, 0.32, 0.335, 0.29, 0.245, 0.26, 0.30)
PIGMENT = np.array([0.72, 1.05, 1.23], np.float32)  # how much of the red, green and blue a mole takes away


class Mole(NamedTuple):
    number: int  # the same at every visit
    x: float
    y: float
    diameter: float  # in pixels, of a disc with its area
    change: str  # since the visit before: "", "new" or "larger"


class Back(NamedTuple):
    photo: Pixels
    mask: Mask
    moles: list[Mole]


@dataclass(frozen=True)
class Pose:
    """How a back lies in one photo: shifted, turned, zoomed, and a little bent."""

    middle: complex  # in pixels
    size: complex  # pixels for one unit, turned
    bends: tuple[complex, complex]
    phase: float

    @classmethod
    def random(cls, random: np.random.Generator, shape: Size) -> "Pose":
        height = min(shape[0], shape[1] * 4 / 3)
        middle = complex(shape[1], shape[0]) / 2 + height * complex(*random.uniform(-0.02, 0.02, 2))
        size = height * random.uniform(0.9, 1.08) * np.exp(1j * random.uniform(-0.09, 0.09))
        first, second = (complex(*random.normal(0, 0.007, 2)) for _ in range(2))
        return cls(middle, complex(size), (first, second), random.uniform(0, 7))

    def on_back(self, pixels: NDArray[Any]) -> NDArray[Any]:
        """From pixels to places on the back, both as complex numbers."""
        flat = (pixels - self.middle) / self.size
        bend = self.bends[0] * np.sin(6 * flat.real + self.phase) + self.bends[1] * np.sin(5 * flat.imag + self.phase)
        return np.asarray(flat + bend)

    def in_photo(self, places: NDArray[Any]) -> NDArray[Any]:
        pixels = places * self.size + self.middle
        for _ in range(5):
            pixels = pixels + (places - self.on_back(pixels)) * self.size
        return np.asarray(pixels)


def half_width(down: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(sum(np.interp(down + step, HEIGHTS, HALF_WIDTHS) for step in (-0.02, -0.01, 0, 0.01, 0.02)) / 5)


def scattered(random: np.random.Generator, count: int, gap: float) -> NDArray[Any]:
    """Places on the back, at least `gap` apart."""
    places = np.zeros(0, complex)
    while len(places) < count:
        down = random.uniform(-0.33, 0.42)
        place = complex(random.uniform(-0.85, 0.85) * float(half_width(np.array(down))), down)
        if not len(places) or np.abs(places - place).min() > gap:
            places = np.append(places, place)
    return places


def bare_back(person: int, random: np.random.Generator, pose: Pose, shape: Size) -> tuple[NDArray[Any], NDArray[Any]]:
    """The logarithms of the skin's colours in this visit's light, and the share of each pixel that is body."""
    own = np.random.default_rng([person, 1])
    # The pose and the light are smooth, so they are worked out on a coarse grid.
    rows, columns = np.mgrid[:256, :192] + 0.5
    places = pose.on_back(columns * shape[1] / 192 - 0.5 + 1j * (rows * shape[0] / 256 - 0.5))
    across, down = places.real, places.imag
    side = (across / half_width(down)).clip(-1, 1)
    spine = np.exp(-((across / 0.025) ** 2))
    shoulder_blades = np.exp(-(((np.abs(across) - 0.13) / 0.07) ** 2) - ((down + 0.17) / 0.1) ** 2)
    lamp = random.uniform(-0.3, 0.3) * across + random.uniform(-0.2, 0.05) * down + random.uniform(-0.1, 0.03)
    light = lamp - 0.3 * side**4 - 0.06 * spine + 0.05 * shoulder_blades
    coarse = np.dstack([across, down, light, half_width(down) - np.abs(across)]).astype(np.float32)
    across, down, light, inside = cv2.split(cv2.resize(coarse, shape[::-1]))

    grain = sum(cv2.resize(own.normal(0, 0.006, (cells, cells)), (600, 600)) for cells in (25, 120, 400))
    texture = cv2.remap(np.array(grain, np.float32), 500 * across + 300, 500 * down + 300, cv2.INTER_LINEAR)
    tone = own.uniform(0, 1)
    colour = np.log([228 - 50 * tone, 182 - 58 * tone, 160 - 62 * tone]) + random.normal(0, 0.02, 3)
    logs = np.float32(colour) + (light + texture)[..., None] * np.array([0.9, 1, 1.05], np.float32)
    return logs, (inside * abs(pose.size) / 2 + 0.5).clip(0, 1)


def paint_spot(
    logs: NDArray[Any], pose: Pose, place: complex, radius: float, depth: float, seed: list[int]
) -> tuple[tuple[slice, slice], Mask]:
    """Darkens the skin in place. Returns the window that it touched, and the spot's mask in that window."""
    own = np.random.default_rng(seed)
    centre, reach = complex(pose.in_photo(np.array(place))), math.ceil(2 * radius * abs(pose.size)) + 2
    top, left = max(0, round(centre.imag) - reach), max(0, round(centre.real) - reach)
    window = slice(top, top + 2 * reach), slice(left, left + 2 * reach)
    rows, columns = np.indices(logs[window].shape[:2])
    offsets = (pose.on_back(np.asarray(columns + left + 1j * (rows + top))) - place) / radius
    wobble = sum(own.uniform(0.05, 0.3) / k * np.cos(k * np.angle(offsets) + own.uniform(0, 7)) for k in range(2, 6))
    inward = 1 + wobble - np.abs(offsets)
    logs[window] -= (depth / (1 + np.exp(-10 * (inward - 0.1))))[..., None] * PIGMENT
    return window, inward > 0


def draw_back(person: int, visit: int, shape: Size = (1200, 900), moles: int = 30) -> Back:
    """One person's back at one visit, counted from 0. Before each later visit one mole grows, and one is new."""
    own, random = np.random.default_rng([person, 0]), np.random.default_rng([person, 2, visit])
    pose = Pose.random(random, shape)
    logs, body = bare_back(person, random, pose, shape)
    for index, place in enumerate(scattered(own, FRECKLES, 0)):
        paint_spot(logs, pose, place, own.uniform(0.001, 0.002), own.uniform(0.03, 0.07), [person, 3, index])

    gap = min(0.045, 0.42 / math.sqrt(moles + VISITS))
    mask, truth = np.zeros(shape, bool), []
    for index, place in enumerate(scattered(own, moles + visit, gap)):
        traits = np.random.default_rng([person, 4, index])
        radius = min(gap / 4, 0.0035 * 2.3 ** traits.uniform(0, 1))
        if index < min(visit, moles):
            radius *= GROWTH
        window, inside = paint_spot(logs, pose, place, radius, traits.uniform(0.35, 0.9), [person, 5, index])
        mask[window] |= inside
        is_new, has_grown = visit > 0 and index == moles + visit - 1, index == visit - 1
        centre, diameter = complex(pose.in_photo(np.array(place))), 2 * math.sqrt(inside.sum() / math.pi)
        change = "new" if is_new else "larger" if has_grown else ""
        truth.append(Mole(index + 1, round(centre.real, 1), round(centre.imag, 1), round(diameter, 1), change))

    backdrop = np.array([70, 105, 140], np.float32) * np.float32(random.uniform(0.8, 1.2))
    photo = backdrop + body[..., None] * (np.exp(logs) - backdrop)
    photo = cv2.GaussianBlur(photo, (0, 0), random.uniform(0.5, 0.9))
    photo += 1.2 * random.standard_normal((*shape, 1), np.float32)
    return Back(photo.clip(0, 255).astype(np.uint8), mask, truth)


def write_practice_backs(folder: Path, count: int = 2 * VISITS) -> None:
    """`count` photos with their masks, a table of the visits, and a table of the true moles."""
    start_practice_folder(folder, ["images", "masks"])
    visits, moles = [], []
    for number in range(count):
        person, visit = divmod(number, VISITS)
        view, back = f"back_{person + 1}", draw_back(person, visit)
        name = f"{view}_visit_{visit + 1}"
        Image.fromarray(back.photo).save(folder / "images" / f"{name}.jpg", quality=92)
        Image.fromarray(back.mask * np.uint8(255)).save(folder / "masks" / f"{name}_segmentation.png")
        day = date(2021, 3, 1) + timedelta(9 * person + 365 * visit)
        visits.append({"image": f"{name}.jpg", "view_id": view, "date": day})
        for mole in back.moles:
            moles.append({"image": f"{name}.jpg", "mole": mole.number, **mole._asdict()})
    (folder / "visits.csv").write_bytes(table_bytes(["image", "view_id", "date"], visits))
    (folder / "moles.csv").write_bytes(table_bytes(["image", "mole", "x", "y", "diameter", "change"], moles))
