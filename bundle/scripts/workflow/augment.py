"""Augmentation of whole batches on the training device, so that it starves neither a GPU nor a light network.

Each step maps float (N, 3, H, W) photos and (N, 1, H, W) masks, both from 0 to 1, to a new pair. Random numbers come
from torch's CPU generator, which the run seeds.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

Batch = tuple[Tensor, Tensor]


def uniform(low: float, high: float, *shape: int) -> Tensor:
    return low + (high - low) * torch.rand(shape)


def chosen(photos: Tensor, prob: float) -> list[int]:
    return torch.nonzero(torch.rand(len(photos)) < prob).flatten().tolist()


def frame(photos: Tensor) -> Tensor:
    """The (H, W, 2) x and y of each pixel, from -1 to 1."""
    identity = torch.eye(2, 3, device=photos.device)[None]
    return F.affine_grid(identity, [1, 1, *photos.shape[2:]], align_corners=False)[0]


def sample(pictures: Tensor, grid: Tensor) -> Tensor:
    return F.grid_sample(pictures, grid, padding_mode="reflection", align_corners=False)


@dataclass
class RandomView:
    """Rotation, shift, zoom, a changed aspect ratio and both flips, in one resampling.

    With probability `close_up` the view closes in on the lesion, as clinics that frame it tightly do.
    """

    degrees: float
    shift: float
    zoom: tuple[float, float]
    aspect: float = 1.0
    close_up: float = 0.0

    def __call__(self, photos: Tensor, masks: Tensor) -> Batch:
        count, _, height, width = photos.shape
        angle = uniform(-self.degrees, self.degrees, count).deg2rad()
        zoom = uniform(math.log(self.zoom[0]), math.log(self.zoom[1]), count).exp()
        centre = uniform(-2 * self.shift, 2 * self.shift, count, 2)
        pixels = frame(photos)

        area = masks.mean((1, 2, 3)).cpu()
        close = (torch.rand(count) < self.close_up) & (area > 0)
        closer = (uniform(0.25, 1.1, count) / area.clamp_min(1e-6)).sqrt().clamp(1, 2.5)
        lesion_centre = (masks.flatten(1) @ pixels.flatten(0, 1)).cpu() / (area * height * width + 1e-6)[:, None]
        zoom = torch.where(close, closer, zoom)
        centre = torch.where(close[:, None], lesion_centre + centre / (2 * closer[:, None]), centre)

        stretch = self.aspect ** (uniform(-0.5, 0.5, count, 1) * torch.tensor([1.0, -1.0]))
        flips = torch.randint(2, (count, 2)) * 2 - 1
        # The grid's two axes have different pixel counts; without this ratio a rotation would shear.
        ratio = height / width
        rotation = torch.stack([angle.cos(), -angle.sin() * ratio, angle.sin() / ratio, angle.cos()], 1).view(-1, 2, 2)
        linear = rotation * (flips * stretch / zoom[:, None])[:, None]
        grid = pixels.flatten(0, 1) @ linear.mT.to(photos.device) + centre[:, None].to(photos.device)
        moved = sample(torch.cat([photos, masks], 1), grid.view(count, height, width, 2))
        return moved[:, :3], moved[:, 3:]


@dataclass
class RandomBareSkin:
    """Now and then replaces a photo by a part of it that holds no lesion."""

    prob: float

    def __call__(self, photos: Tensor, masks: Tensor) -> Batch:
        height, width = photos.shape[2:]
        for index in chosen(photos, self.prob):
            for side, x, y in torch.rand(8, 3).tolist():
                side = 0.25 + 0.3 * side
                rows, columns = int(side * height), int(side * width)
                top, left = int(y * (height - rows)), int(x * (width - columns))
                window = (slice(index, index + 1), slice(None), slice(top, top + rows), slice(left, left + columns))
                if masks[window].max() < 0.2:
                    # Mirrored tiles keep some of these sharp, or blur alone would come to mean "no lesion".
                    tiles = side ** -float(torch.rand(()))
                    photos[index] = sample(photos[window], frame(photos)[None] * tiles)[0]
                    masks[index] = 0
                    break
        return photos, masks


@dataclass
class RandomClutter:
    """Now and then replaces a photo by a heap of shapes, so that the network learns that not every picture is skin."""

    prob: float

    def __call__(self, photos: Tensor, masks: Tensor) -> Batch:
        for index in chosen(photos, self.prob):
            picture, pixels, device = photos[index], frame(photos), photos.device
            base, variety = torch.rand(3, 1, 1), float(uniform(0.2, 1.0))
            picture[:] = base.to(device)
            for radius in (uniform(0.15, 1.1, int(torch.randint(8, 40, ()))) ** 2).sort(descending=True).values:
                offset = ((pixels - uniform(-1, 1, 2).to(device)) @ (torch.randn(2, 2) / radius).to(device)).abs()
                x, y = offset.unbind(-1)
                inside = (torch.maximum(x, y) if torch.rand(()) < 0.5 else torch.hypot(x, y)) < 1
                colour = base.lerp(0.6 * torch.rand(1) + 0.4 * torch.rand(3, 1, 1), variety).to(device)
                picture[:] = torch.where(inside, colour + x * float(uniform(-0.2, 0.2)), picture)
            picture += (torch.randn(picture.shape[1:]) * uniform(0, 0.06)).to(device)
            picture.clamp_(0, 1)
            masks[index] = 0
        return photos, masks


@dataclass
class RandomColour:
    """Brightness, contrast, saturation, a colour cast and an occasional grey photo, as one colour matrix a photo."""

    brightness: float
    contrast: float
    saturation: float
    cast: float
    grey: float

    def __call__(self, photos: Tensor, masks: Tensor) -> Batch:
        count = len(photos)

        def factor(spread: float, *shape: int) -> Tensor:
            return uniform(-spread, spread, count, *shape).exp()

        coloured = torch.rand(count, 1, 1) >= self.grey
        to_grey = torch.tensor([0.299, 0.587, 0.114]).expand(count, 3, 3)
        matrix = to_grey.lerp(torch.eye(3), factor(self.saturation, 1, 1) * coloured)
        matrix = (matrix * factor(self.cast, 3, 1) ** coloured * factor(self.brightness, 1, 1)).to(photos.device)
        contrast = factor(self.contrast, 1, 1).to(photos.device)
        pixels = photos.flatten(2)
        offset = (1 - contrast) * (matrix @ pixels.mean(2, keepdim=True))
        return torch.baddbmm(offset, matrix * contrast, pixels).clamp_(0, 1).view(photos.shape), masks


@dataclass
class RandomDarkCorners:
    """The rim of a dermatoscope's lens."""

    prob: float

    def __call__(self, photos: Tensor, masks: Tensor) -> Batch:
        for index in chosen(photos, self.prob):
            x, y = (frame(photos) - uniform(-0.06, 0.06, 2).to(photos.device)).unbind(-1)
            distance = torch.hypot(x, y * float(uniform(0.7, 0.9)))
            light = torch.sigmoid((float(uniform(0.9, 1.2)) - distance) / float(uniform(0.01, 0.08)))
            photos[index] *= 0.04 + 0.96 * light
            masks[index] *= light > 0.3
        return photos, masks
