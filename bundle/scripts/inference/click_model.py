"""What the click network sees: a window around the lesion, with the mask so far and the clicks drawn beside it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from ..errors import DermsegError, UsageError
from ..imaging.arrays import Pixels, Size, from_landscape, is_portrait, to_landscape
from ..imaging.mask_windows import Window, overlap, widened
from ..imaging.outline import Region, cut_region, to_levels
from ..imaging.outline_bending import Click
from ..storage.model_files import bundle_root
from .backends import onnx_session

ClickModel: TypeAlias = str | os.PathLike[str] | None
KINDS = ("inside", "outside", "border")  # in the order of the network's channels
REACH = 8  # the radius of a click's cone, in the network's pixels
PEAK = 2  # and its height
CONTEXT = 2.5  # the window is this many times the lesion's box
CLOSEST = 6.0  # and no less than this part of the photo,
MOST_CONTEXT = 8  # unless that is over this many times the box
FEWEST_PIXELS = 48  # along a window


class ClickNetwork:
    """Takes uint8 `pixels` (1, H, W, 3) and `hints` (1, 4, H, W), and gives probabilities.

    The first hint is the mask so far. The others have a cone at each click of their kind.
    """

    def __init__(self, path: Path) -> None:
        self._session = onnx_session(path)
        shapes = {port.name: port.shape for port in self._session.get_inputs()}
        if "hints" not in shapes:
            raise DermsegError(f"{path}: not the model.onnx of a run of the recipe clicks")
        self.size: Size = shapes["hints"][2], shapes["hints"][3]

    def __call__(self, pixels: Pixels, hints: NDArray[np.float32]) -> Pixels:
        return to_levels(self._session.run(None, {"pixels": pixels[None], "hints": hints[None]})[0][0])


def click_network(model: ClickModel = None) -> ClickNetwork:
    path = bundle_root() / "models" / "clicks.onnx" if model is None else Path(model)
    path = path / "model.onnx" if path.is_dir() else path
    if not path.is_file():
        raise UsageError(f"{model}: not a click network. Give a finished run of the recipe clicks, or its model.onnx")
    return loaded(path.resolve(), path.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def loaded(path: Path, modified: int) -> ClickNetwork:
    return ClickNetwork(path)


def warm_up(model: ClickModel = None) -> None:
    """Loads the network and runs it once, so that the first click is as quick as the rest."""
    network = click_network(model)
    network(np.zeros((*network.size, 3), np.uint8), np.zeros((4, *network.size), np.float32))


@dataclass(frozen=True)
class Closeup:
    """A window of the photo with the photo's proportions, and the upright grid on which the network sees it."""

    photo: Pixels
    window: Window
    network: ClickNetwork

    @classmethod
    def around(cls, photo: Pixels, box: Window, network: ClickNetwork) -> "Closeup":
        """A small lesion gets more of the network's pixels. Only for a tiny one is the photo enlarged."""
        shape = photo.shape[:2]
        wanted = max(CONTEXT * (span.stop - span.start) / side for span, side in zip(box, shape, strict=True))
        closest = max(1 / CLOSEST, max(network.size) / max(shape))
        closest = min(closest, max(wanted * MOST_CONTEXT / CONTEXT, FEWEST_PIXELS / max(shape)))
        share = min(1, max(wanted, closest))

        def centred(span: slice, side: int) -> slice:
            length = max(1, round(share * side))
            start = min(max(0, (span.start + span.stop - length) // 2), side - length)
            return slice(start, start + length)

        return cls(photo, (centred(box[0], shape[0]), centred(box[1], shape[1])), network)

    @property
    def shape(self) -> Size:
        return self.window[0].stop - self.window[0].start, self.window[1].stop - self.window[1].start

    @property
    def grid(self) -> Size:
        return self.network.size[::-1] if is_portrait(self.shape) else self.network.size

    @property
    def scale(self) -> float:
        """Photo pixels to one of the grid's."""
        return max(1, max(self.shape) / max(self.grid))

    def pixels(self) -> Pixels:
        crop, (height, width) = self.photo[self.window], self.grid
        if self.scale > 3:  # Averaging 36 samples for each pixel does as well as averaging them all.
            crop = np.asarray(cv2.resize(crop, (3 * width, 3 * height)), np.uint8)
        method = cv2.INTER_AREA if self.scale > 1 else cv2.INTER_LINEAR
        return np.asarray(cv2.resize(crop, (width, height), interpolation=method), np.uint8)

    def pixels_without(self, others: Region) -> Pixels:
        return painted_over(self.pixels(), self.sample(others))

    def cuts(self, region: Region) -> bool:
        """Whether the region reaches an edge of the window that is not the photo's own."""
        reach = widened(region.window, 1, region.shape)
        return region.patch.size > 0 and overlap(reach, self.window) != reach

    def sample(self, region: Region) -> Pixels:
        """The region on the grid."""
        return region.sampled(self.grid, self.window)

    def place(self, click: Click) -> tuple[float, float]:
        """The click's x and y on the grid."""
        y, x = (
            (at - span.start + 0.5) * cells / length - 0.5
            for at, span, cells, length in zip((click.y, click.x), self.window, self.grid, self.shape, strict=True)
        )
        return x, y

    def predict(self, part: Region, others: Region, clicks: Sequence[Click]) -> Pixels:
        """The network's levels on the grid, for one lesion. It knows of only one, so the others are painted over."""
        hints = np.zeros((1 + len(KINDS), *self.grid), np.float32)
        hints[0] = self.sample(part) > 0
        rows, columns = (np.arange(side, dtype=np.float32) for side in self.grid)
        for click in clicks:
            x, y = self.place(click)
            channel = hints[1 + KINDS.index(click.kind)]
            distance = np.sqrt((rows[:, None] - y) ** 2 + (columns - x) ** 2)
            np.maximum(channel, PEAK * (1 - distance / REACH), out=channel)
        pixels = to_landscape(self.pixels_without(others), self.shape)
        levels = self.network(pixels, np.stack([to_landscape(channel, self.shape) for channel in hints]))
        return from_landscape(levels, self.shape)

    def enlarge(self, levels: Pixels) -> Region:
        found = cut_region(to_landscape(levels, self.shape), 127, self.shape, "none")
        top, left = found.top + self.window[0].start, found.left + self.window[1].start
        return Region(found.patch, top, left, (self.photo.shape[0], self.photo.shape[1]))


def painted_over(pixels: Pixels, mask: Pixels) -> Pixels:
    """With the colour of the skin around the mask in its place."""
    if not mask.any():
        return pixels
    hidden = cv2.dilate(mask, np.ones((5, 5), np.uint8))
    ring = cv2.dilate(hidden, np.ones((7, 7), np.uint8)) > hidden
    if not ring.any():
        return pixels
    weight = cv2.blur(hidden, (5, 5))[..., None] / np.float32(255)
    return np.asarray(pixels + weight * (np.median(pixels[ring], 0) - pixels), np.uint8)
