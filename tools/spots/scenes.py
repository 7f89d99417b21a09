"""Made-up wide views: real lesions, shrunk and laid on real skin, with hair, ink and shadows.

A scene is painted in the logarithms of its colours. There, adding a lesion darkens any skin by the same factor.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from dermseg.imaging.arrays import Mask, Pixels

from .scene_parts import BARE_SKIN, CUTOUT_SIDE, LOG_OFFSET, NOT_SKIN, UNKNOWN, SceneParts, square

HEIGHT, WIDTH = 192, 256
# A spot's strength is its depth in logarithms times its diameter in pixels. Over CLEAR it is a lesion, and under FAINT
# it is skin. Between the two, the network may say either.
CLEAR, FAINT = 1.4, 0.6
PLAIN_SHARE, NOT_SKIN_SHARE = 0.22, 0.12  # of the backgrounds; the rest are photos of skin
ARROW = np.array([(0, 0), (3, 2), (3, 0.7), (9, 0.7), (9, -0.7), (3, -0.7), (3, -2)])


class Scene(NamedTuple):
    photo: Pixels
    mask: Pixels  # 1 on the lesions
    weight: np.ndarray  # of each pixel in the loss; 0 where the truth is unknown


class Place(NamedTuple):
    x: int
    y: int
    diameter: float


class Spot(NamedTuple):
    """A cutout at its place in the scene."""

    window: tuple[slice, slice]
    colours: np.ndarray
    mask: Mask


def log_uniform(random: Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def waves(random: Generator, cells: int) -> np.ndarray:
    """Smooth noise, with about `cells` hills and valleys from top to bottom."""
    noise = random.standard_normal((cells, cells + 1), np.float32)
    return cv2.resize(noise, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)


def any_turn(random: Generator) -> np.ndarray:
    return cv2.getRotationMatrix2D((0, 0), random.uniform(0, 360), 1)[:, :2]


def view_of(random: Generator, backgrounds: list[Pixels]) -> tuple[np.ndarray, Pixels]:
    """The colours and the kind of ground, in a turned and zoomed part of one background."""
    background = backgrounds[random.integers(len(backgrounds))]
    x = random.uniform(0.15, 0.85) * background.shape[1]
    y = random.uniform(0.15, 0.85) * background.shape[0]
    move = cv2.getRotationMatrix2D((x, y), random.uniform(0, 360), log_uniform(random, 0.7, 3.5))
    move[:, 2] += (WIDTH / 2 - x, HEIGHT / 2 - y)
    smooth = cv2.warpAffine(background, move, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)
    exact = cv2.warpAffine(background, move, (WIDTH, HEIGHT), flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)
    return smooth[..., :3], exact[..., 3]


def plain_skin(random: Generator) -> tuple[np.ndarray, Pixels]:
    red = random.uniform(90, 245)
    green = red * random.uniform(0.62, 0.9)
    blue = green * random.uniform(0.72, 0.98)
    layers = (3, 0.08), (12, 0.02), (40, 0.02), (100, 0.035)
    grain = sum(waves(random, cells) * random.uniform(0, deepest) for cells, deepest in layers)
    colours = np.float32([red, green, blue]) * np.exp(grain[..., None] * np.float32([0.8, 1.1, 1.1]))
    return colours, np.full((HEIGHT, WIDTH), BARE_SKIN, np.uint8)


def spot_at(random: Generator, cutout: np.ndarray, place: Place) -> Spot:
    """The cutout, turned. Some are also seen at a slant, have a soft edge, or are pink."""
    x, y, diameter = place
    reach = math.ceil(0.75 * diameter) + 2
    left, right = max(x - reach, 0), min(x + reach, WIDTH)
    top, bottom = max(y - reach, 0), min(y + reach, HEIGHT)

    scale = 1.36 * diameter / CUTOUT_SIDE
    first_turn, second_turn = any_turn(random), any_turn(random)
    slant = 1 if random.random() < 0.7 else random.uniform(0.5, 1)
    linear = scale * first_turn @ np.diag([1, slant]) @ second_turn
    shift = (x - left, y - top) - linear @ (CUTOUT_SIDE / 2, CUTOUT_SIDE / 2)

    softness = random.uniform(2, 6) if random.random() < 0.4 else 0.3
    smooth = cv2.GaussianBlur(cutout.astype(np.float32), (0, 0), max(0.45 / scale, softness))
    if random.random() < 0.25:
        pink = np.float32([random.uniform(0.1, 0.7), 1.5, random.uniform(0.8, 1.3)])
        smooth[..., :3] = smooth[..., :3].mean(2, keepdims=True) * pink
    placed = cv2.warpAffine(smooth, np.column_stack([linear, shift]), (right - left, bottom - top))
    return Spot(np.s_[top:bottom, left:right], placed[..., :3], placed[..., 3] > 0.5)


def hair_cover(random: Generator) -> np.ndarray:
    """The share of each pixel that hairs cover. From far away they are thin and many, and gather in tufts."""
    enlargement = int(random.choice([2, 3]))
    canvas = np.zeros((enlargement * HEIGHT, enlargement * WIDTH), np.uint8)
    heading, spread, step = random.uniform(0, 6.3), random.uniform(0.2, 2), log_uniform(random, 3, 25)
    count = int(log_uniform(random, 15, 700))
    first_angles = random.normal(heading, spread, (count, 1))
    curls = random.normal(0, random.uniform(0.05, 0.4), (count, 1))
    angles = first_angles + curls * np.arange(10)
    steps = step * np.stack([np.cos(angles), np.sin(angles)], -1)

    roots = random.uniform(0, canvas.shape[::-1], (count, 1, 2))
    if random.random() < 0.4:
        tufts = roots[random.integers(1 + count // 6, size=count)]
        roots = tufts + random.normal(0, 2 * step, (count, 1, 2))
    hairs = (roots + steps.cumsum(1)).astype(np.int32)
    pen = int(random.integers(1, 4))
    cv2.polylines(canvas, hairs, False, 255, pen)
    if random.random() < 0.4:  # dark follicles
        for root in hairs[:150, 0]:
            cv2.circle(canvas, root.tolist(), pen + int(random.integers(1, 4)), 200, cv2.FILLED)

    cover = cv2.resize(canvas, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA) / np.float32(255)
    blurred = cv2.GaussianBlur(cover, (0, 0), log_uniform(random, 0.4, 2.2))
    return blurred * (1 + 0.4 * waves(random, 14)).clip(0)


def ink_cover(random: Generator, lesions: list[Place]) -> np.ndarray:
    """The share of each pixel under a pen's ring, a number or an arrow."""
    canvas = np.zeros((HEIGHT, WIDTH), np.uint8)
    ringed = lesions[: random.integers(1, 3)] or [Place(WIDTH // 2, HEIGHT // 2, 12)]
    for x, y, diameter in ringed:
        radius = int(diameter * random.uniform(0.9, 2.2) + 6)
        pen = int(random.integers(2, 7))
        axes = radius, int(radius * random.uniform(0.8, 1.2))
        cv2.ellipse(canvas, (x, y), axes, 0, 0, 360, 255, pen, cv2.LINE_AA)
        number = str(random.integers(200))
        font = int(random.choice([cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_SCRIPT_SIMPLEX]))
        beside = x + radius + 4, y + int(random.integers(-20, 40))
        cv2.putText(canvas, number, beside, font, random.uniform(0.5, 1.8), 255, pen)
    if random.random() < 0.4:
        arrow = ARROW * random.uniform(4, 20) @ any_turn(random) + random.uniform(0, (WIDTH, HEIGHT))
        cv2.fillPoly(canvas, [arrow.astype(np.int32)], 255, cv2.LINE_AA)
    return canvas / np.float32(255)


class Painter:
    """Paints one scene, layer by layer."""

    def __init__(self, random: Generator, parts: SceneParts) -> None:
        self.random, self.cutouts = random, parts.cutouts
        choice = random.random()
        self.shows_skin = not PLAIN_SHARE <= choice < PLAIN_SHARE + NOT_SKIN_SHARE
        if choice < PLAIN_SHARE:
            colours, self.ground = plain_skin(random)
        else:
            colours, self.ground = view_of(random, parts.skins if self.shows_skin else parts.other_pictures)
        self.logs = np.log(colours + LOG_OFFSET)
        self.mask = np.zeros((HEIGHT, WIDTH), np.uint8)
        self.weight = (self.ground != UNKNOWN).astype(np.float32)
        self.is_free = np.ones((HEIGHT, WIDTH), bool)
        self.lesions: list[Place] = []

    def add_spots(self) -> None:
        random = self.random
        freckles = int(log_uniform(random, 3, 40)) if random.random() < 0.25 else 0
        lesions = random.integers(0, 14)
        for number in range(lesions + freckles):
            is_freckle = number >= lesions
            x, y = int(random.integers(WIDTH)), int(random.integers(HEIGHT))
            if is_freckle:
                diameter, depth = log_uniform(random, 2, 8), random.uniform(0.02, 0.1)
            else:
                sizes = (6, 30) if random.random() < 0.7 else (20, 90)
                diameter, depth = log_uniform(random, *sizes), log_uniform(random, 0.08, 1.1)
            place = Place(x, y, diameter)
            spot = spot_at(random, self.cutouts[random.integers(len(self.cutouts))], place)
            if self.ground[y, x] == BARE_SKIN:
                self.lay_on_skin(spot, place, depth, is_freckle)
            elif not self.shows_skin and (number - lesions) % 3 == 0:  # A spot on a floor or a cloth is no lesion.
                self.logs[spot.window] += depth * spot.colours

    def lay_on_skin(self, spot: Spot, place: Place, depth: float, is_freckle: bool) -> None:
        """Does nothing if the spot would touch another, or reach off the skin."""
        window, inside = spot.window, spot.mask
        near = cv2.dilate(inside.astype(np.uint8), square(5)) > 0
        if not inside.any() or not self.is_free[window][near].all():
            return
        if (self.ground[window][inside] == NOT_SKIN).mean() > 0.1:
            return
        self.logs[window] += depth * spot.colours
        self.is_free[window][near] = False
        strength = depth * place.diameter
        if strength >= CLEAR and not is_freckle:
            self.mask[window][inside] = 1
            # A small lesion counts nearly as much as a large one.
            self.weight[window][near] = np.clip(300 / inside.sum(), 0.7, 5)
            self.lesions.append(place)
        elif strength > FAINT:
            self.weight[window][near] = 0

    def add_hair(self) -> None:
        darkness = hair_cover(self.random) * self.random.uniform(0.2, 1.4)
        brownness = self.random.uniform(0.95, 1.35)
        self.logs -= darkness[..., None] * np.float32([1, brownness, brownness**1.1])

    def add_ink(self) -> None:
        cover = ink_cover(self.random, self.lesions)
        darkness = cover * self.random.uniform(0.5, 2.5) * (1 + 0.2 * waves(self.random, 40))
        self.logs -= darkness[..., None] * self.random.uniform(0.6, 1.1, 3).astype(np.float32)
        inked = cover > 0.3
        self.weight[inked] = np.where(self.mask[inked], 0, 2)

    def add_shadow(self) -> None:
        """A soft shadow, or a sharp one, as at the edge of the body."""
        field = waves(self.random, int(self.random.integers(2, 5)))
        shadow = np.clip(field * log_uniform(self.random, 2, 60), 0, 1)
        self.logs -= (shadow * self.random.uniform(0.1, 0.7))[..., None] * np.float32([0.85, 1, 1.1])

    def photographed(self) -> Pixels:
        """With a camera's exposure, colour cast, blur, noise and compression."""
        random = self.random
        light = random.normal(-0.08, 0.2) + random.normal(0, 0.04, 3)
        colours = np.exp(self.logs + light.astype(np.float32)) - LOG_OFFSET
        if random.random() < 0.5:
            colours = cv2.GaussianBlur(colours, (0, 0), log_uniform(random, 0.5, 2))
        noise = waves(random, int(random.choice([64, 96, 192]))) * random.uniform(0, 4)
        photo = (colours + noise[..., None]).clip(0, 255).astype(np.uint8)
        if random.random() < 0.5:
            _, jpeg = cv2.imencode(".jpg", photo, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(40, 95))])
            photo = cv2.imdecode(jpeg, cv2.IMREAD_COLOR)
        return photo


def draw_scene(seed: int, parts: SceneParts) -> Scene:
    random = np.random.default_rng(seed)
    painter = Painter(random, parts)
    painter.add_spots()
    if random.random() < 0.45:
        painter.add_hair()
    if random.random() < 0.15:
        painter.add_ink()
    if random.random() < 0.25:
        painter.add_shadow()
    return Scene(painter.photographed(), painter.mask, painter.weight)
