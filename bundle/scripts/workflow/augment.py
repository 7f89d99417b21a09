"""Augmentation of whole batches on the training device, so that the network never waits for it.

Each is a MONAI dictionary transform on a photo and its mask, both from 0 to 1: one (C, H, W) pair, or a batch of them.
Every random number is drawn by torch on the batch's device, and no step reads a value back or loops over photos.
"""

import math
from dataclasses import dataclass, field
from typing import Any, ClassVar

import torch
from monai.transforms import MapTransform, RandomizableTrait
from monai.utils import convert_to_tensor
from torch import Tensor
from torch.nn import functional as F

Batch = tuple[Tensor, Tensor]


def uniform(like: Tensor, low: float, high: float, *shape: int) -> Tensor:
    return low + (high - low) * torch.rand(shape, device=like.device)


def frame(photos: Tensor) -> tuple[Tensor, Tensor]:
    """The x (1, W) and y (H, 1) of the pixels, from -1 to 1."""
    y, x = ((torch.arange(side, device=photos.device) + 0.5) * 2 / side - 1 for side in photos.shape[2:])
    return x[None], y[:, None]


def sample(pictures: Tensor, x: Tensor, y: Tensor) -> Tensor:
    grid = torch.stack(torch.broadcast_tensors(x, y), -1)
    return F.grid_sample(pictures, grid, padding_mode="reflection", align_corners=False)


@dataclass
class BatchTransform(MapTransform, RandomizableTrait):
    keys: tuple[str, str] = field(default=("image", "label"), kw_only=True)  # of the photo and of its mask

    def __post_init__(self) -> None:
        super().__init__(self.keys)

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        photos, masks = (convert_to_tensor(data[key], track_meta=False) for key in self.keys)
        if photos.ndim == 4:
            changed = self.change(photos, masks)
        else:
            photos, masks = self.change(photos[None], masks[None])
            changed = photos[0], masks[0]
        return {**data, **dict(zip(self.keys, changed, strict=True))}

    def change(self, photos: Tensor, masks: Tensor) -> Batch:
        raise NotImplementedError


@dataclass
class Replacement(BatchTransform):
    """Replaces each photo with probability `prob`. To save time, it makes candidates for only that share of a batch."""

    prob: float

    def change(self, photos: Tensor, masks: Tensor) -> Batch:
        if not self.prob:
            return photos, masks
        count = math.ceil(self.prob * len(photos))
        at = uniform(photos, 0, 1, len(photos)).argsort()[:count]
        taken = uniform(photos, 0, 1, count, 1, 1, 1) < self.prob * len(photos) / count
        if photos.is_cpu and not taken.any():  # On a GPU, this check would wait for the device.
            return photos, masks
        made = zip((photos, masks), self.make(photos[at], masks[at]), strict=True)
        photos, masks = (whole.index_copy(0, at, torch.where(taken, new, whole[at])) for whole, new in made)
        return photos, masks

    def make(self, photos: Tensor, masks: Tensor) -> Batch:
        raise NotImplementedError


@dataclass
class RandomView(BatchTransform):
    """Rotation, shift, zoom, a changed aspect ratio and both flips, in one resampling.

    With probability `close_up` the view closes in on the lesion, as clinics that frame it tightly do.
    """

    degrees: float
    shift: float
    zoom: tuple[float, float]
    aspect: float = 1.0
    close_up: float = 0.0

    def change(self, photos: Tensor, masks: Tensor) -> Batch:
        count, _, height, width = photos.shape

        def draw(low: float, high: float) -> Tensor:
            return uniform(photos, low, high, count, 1, 1)

        def mean(values: Tensor) -> Tensor:
            return values.mean((1, 2), keepdim=True)

        x, y = frame(photos)
        area = mean(masks[:, 0])
        close = (draw(0, 1) < self.close_up) & (area > 0)
        closer = (draw(0.25, 1.1) / area.clamp_min(1e-6)).sqrt().clamp(1, 2.5)
        zoom = torch.where(close, closer, draw(math.log(self.zoom[0]), math.log(self.zoom[1])).exp())
        centres = []
        for axis in (x, y):
            shift = draw(-2 * self.shift, 2 * self.shift)
            centres.append(torch.where(close, mean(masks[:, 0] * axis) / (area + 1e-9) + shift / (2 * closer), shift))
        stretch = (draw(-0.5, 0.5) * math.log(self.aspect)).exp()
        x, y = x * draw(-1, 1).sign() * stretch / zoom, y * draw(-1, 1).sign() / stretch / zoom
        # The grid's two axes have different pixel counts; without the ratio a rotation would shear.
        angle, ratio = draw(-self.degrees, self.degrees).deg2rad(), height / width
        across = (angle.cos() * x + centres[0]) - angle.sin() * ratio * y
        down = (angle.sin() / ratio * x + centres[1]) + angle.cos() * y
        moved = sample(torch.cat([photos, masks], 1), across, down)
        return moved[:, :3], moved[:, 3:]


class RandomBareSkin(Replacement):
    """A part of the photo that is all skin. A photo with no such part stays as it is."""

    lesion: ClassVar[bool] = False

    def make(self, photos: Tensor, masks: Tensor) -> Batch:
        count = len(photos)
        x, y = frame(photos)
        side = uniform(photos, 0.25, 0.55, count, 8, 1, 1)
        middle_x, middle_y = (uniform(photos, -1, 1, count, 8, 1, 1) * (1 - side) for _ in range(2))
        inside = ((x - middle_x).abs() <= side) & ((y - middle_y).abs() <= side)
        unwanted = 1 - masks if self.lesion else masks
        most, best = (unwanted * inside).amax((2, 3), keepdim=True).min(1, keepdim=True)
        side, middle_x, middle_y = (value.gather(1, best)[:, 0] for value in (side, middle_x, middle_y))
        # Mirrored tiles keep some patches sharp. Otherwise the network would learn to know them by their blur.
        tiles = side ** -uniform(photos, 0, 1, count, 1, 1)

        def mirrored(axis: Tensor) -> Tensor:
            return 1 - ((axis * tiles + 1) % 4 - 2).abs()

        patch = sample(photos, middle_x + side * mirrored(x), middle_y + side * mirrored(y))
        return torch.where(most < 0.2, patch, photos), torch.where(most < 0.2, float(self.lesion), masks)


class RandomInsideLesion(RandomBareSkin):
    """A part of the photo that is all lesion, as in a close-up that the lesion fills."""

    lesion = True


class RandomClutter(Replacement):
    """A heap of shapes, so that the network learns that not every picture is skin."""

    def make(self, photos: Tensor, masks: Tensor) -> Batch:
        shapes = 40

        def draw(low: float, high: float, *shape: int) -> Tensor:
            return uniform(photos, low, high, len(photos), *shape, 1, 1)

        radius = (draw(0.15, 1.1, shapes) ** 2).sort(1, descending=True).values
        x, y = (axis - draw(-1, 1, shapes) for axis in frame(photos))
        u, v = (((torch.randn_like(radius) * x + torch.randn_like(radius) * y) / radius).abs() for _ in range(2))
        inside = torch.where(draw(0, 1, shapes) < 0.5, torch.maximum(u, v), torch.hypot(u, v)) < 1
        inside &= draw(0, 1, shapes) < draw(0.2, 1, 1)
        order, top = (inside * torch.arange(1, shapes + 1, device=photos.device).view(-1, 1, 1)).max(1, keepdim=True)
        base = draw(0, 1, 1, 3)
        colours = base.lerp(0.6 * draw(0, 1, shapes, 1) + 0.4 * draw(0, 1, shapes, 3), draw(0.2, 1, 1, 1))
        painted = colours.expand(-1, -1, -1, *photos.shape[2:]).gather(1, top[:, :, None].expand(-1, -1, 3, -1, -1))
        picture = torch.where(order > 0, painted[:, 0] + (u * draw(-0.2, 0.2, shapes)).gather(1, top), base[:, 0])
        return (picture + torch.randn_like(picture[:, :1]) * draw(0, 0.06, 1)).clamp(0, 1), 0 * masks


class RandomMargin(Replacement):
    """The photo, square-cut or round, on a plain page: a slide, a figure, or the black of a narrow lens."""

    def make(self, photos: Tensor, masks: Tensor) -> Batch:
        def draw(low: float, high: float, channels: int = 1) -> Tensor:
            return uniform(photos, low, high, len(photos), channels, 1, 1)

        size = draw(0.5, 1.05)
        sides = size * draw(0.75, 1.15), size * draw(0.85, 1.25)
        x, y = ((axis - draw(-0.7, 0.7) * (1 - side)) / side for axis, side in zip(frame(photos), sides, strict=True))
        inside = torch.where(draw(0, 1) < 0.65, torch.maximum(x.abs(), y.abs()), torch.hypot(x, y)) < 1
        kind = draw(0, 1)
        other = draw(0, 1).lerp(draw(0, 1, 3), draw(0, 1) ** 2)
        page = torch.where(kind < 0.45, draw(0.92, 1.08).clamp_max(1), torch.where(kind < 0.75, draw(0, 0.06), other))
        moved = sample(torch.cat([photos, masks], 1), x[:, 0], y[:, 0])
        return torch.where(inside, moved[:, :3], page), moved[:, 3:] * inside


class RandomCoarse(Replacement):
    """The photo as a small crop of a distant one looks once it is enlarged: few pixels, and noisy ones."""

    factors = (3.4, 4.5, 6, 7.8)  # A factor sets a shape, so each is tried, and a photo then takes one result.

    def make(self, photos: Tensor, masks: Tensor) -> Batch:
        count, _, *size = photos.shape
        choice = torch.randint(len(self.factors), (count, 1, 1, 1), device=photos.device)
        coarse = photos
        for number, factor in enumerate(self.factors):
            small_size = [max(1, round(side / factor)) for side in size]
            small = F.interpolate(photos, small_size, mode="bilinear", antialias=True)
            noise = torch.randn_like(small[:, :1]) * uniform(photos, 0, 0.02, count, 1, 1, 1)
            coarse = torch.where(choice == number, F.interpolate(small + noise, size, mode="bicubic"), coarse)
        return coarse.clamp(0, 1), masks


@dataclass
class RandomColour(BatchTransform):
    """Brightness, contrast, saturation, a colour cast, and now and then a grey photo."""

    brightness: float
    contrast: float
    saturation: float
    cast: float
    grey: float

    def change(self, photos: Tensor, masks: Tensor) -> Batch:
        count = len(photos)

        def factor(spread: float, channels: int = 1) -> Tensor:
            return uniform(photos, -spread, spread, count, channels, 1, 1).exp()

        coloured = uniform(photos, 0, 1, count, 1, 1, 1) >= self.grey
        grey = 0.299 * photos[:, :1] + 0.587 * photos[:, 1:2] + 0.114 * photos[:, 2:]
        photos = grey.lerp(photos, factor(self.saturation) * coloured)
        photos = photos * (factor(self.cast, 3) ** coloured * factor(self.brightness))
        return photos.mean((2, 3), keepdim=True).lerp(photos, factor(self.contrast)).clamp_(0, 1), masks


@dataclass
class RandomDarkCorners(BatchTransform):
    """The rim of a dermatoscope's lens."""

    prob: float

    def change(self, photos: Tensor, masks: Tensor) -> Batch:
        def draw(low: float, high: float) -> Tensor:
            return uniform(photos, low, high, len(photos), 1, 1, 1)

        x, y = (axis - draw(-0.06, 0.06) for axis in frame(photos))
        light = torch.sigmoid((draw(0.9, 1.2) - torch.hypot(x, y * draw(0.7, 0.9))) / draw(0.01, 0.08))
        light = torch.where(draw(0, 1) < self.prob, light, 1.0)
        return photos * (0.04 + 0.96 * light), masks * (light > 0.3)


@dataclass
class RandomTan(BatchTransform):
    """More melanin over the whole photo: a filter that takes blue most and red least."""

    prob: float

    def change(self, photos: Tensor, masks: Tensor) -> Batch:
        count = len(photos)
        depth = uniform(photos, 0, 1.3, count, 1, 1, 1) * (uniform(photos, 0, 1, count, 1, 1, 1) < self.prob)
        absorbed = torch.linspace(0.55, 1.0, 3, device=photos.device).view(3, 1, 1)
        return photos * (-depth * absorbed).exp(), masks
