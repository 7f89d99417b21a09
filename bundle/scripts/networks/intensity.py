"""The MONAI intensity transforms that a model file can carry, each with a twin for whole (N, C, H, W) batches.

MONAI's own take one picture and branch on its values. The twins do neither, so they can be exported, and they keep a
training step from waiting for the device.
"""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from monai import transforms
from monai.networks.layers import gaussian_1d
from monai.utils import ensure_tuple_rep
from torch import Tensor, nn
from torch.nn import functional as F

from ..errors import DermsegError
from ..storage.model_spec import Step


def axes(channel_wise: bool) -> tuple[int, ...]:
    return (2, 3) if channel_wise else (1, 2, 3)


def stretched(values: Tensor, low: float | None, high: float | None) -> Tensor:
    """From the range 0 to 1 to the range `low` to `high`."""
    return values if low is None or high is None or (low, high) == (0, 1) else values * (high - low) + low


class FixedRange(nn.Module):
    def __init__(self, a_min: float, a_max: float, b_min: float | None, b_max: float | None, clip: bool) -> None:
        super().__init__()
        self.start, self.span, self.bounds, self.clip = a_min, a_max - a_min, (b_min, b_max), clip

    def forward(self, pictures: Tensor) -> Tensor:
        pictures = stretched((pictures - self.start if self.start else pictures) / self.span, *self.bounds)
        return pictures.clamp(*self.bounds) if self.clip else pictures


class OwnRange(nn.Module):
    def __init__(self, minv: float | None, maxv: float | None, factor: float | None, channel_wise: bool) -> None:
        super().__init__()
        self.bounds, self.factor, self.axes = (minv, maxv), factor, axes(channel_wise)

    def forward(self, pictures: Tensor) -> Tensor:
        if self.bounds == (None, None):
            return pictures * (1 + (self.factor or 0))
        low, high = pictures.amin(self.axes, keepdim=True), pictures.amax(self.axes, keepdim=True)
        flat = pictures if self.bounds[0] is None else pictures * self.bounds[0]
        return torch.where(high > low, stretched((pictures - low) / (high - low), *self.bounds), flat)


class Normalised(nn.Module):
    subtrahend: Tensor | None
    divisor: Tensor | None

    def __init__(self, subtrahend: Any, divisor: Any, nonzero: bool, channel_wise: bool) -> None:
        super().__init__()
        self.nonzero, self.axes = nonzero, axes(channel_wise)
        for name, given in (("subtrahend", subtrahend), ("divisor", divisor)):
            values = None if given is None else torch.tensor(given, dtype=torch.float32).view(-1, 1, 1)
            self.register_buffer(name, values, persistent=False)

    def mean(self, values: Tensor, pictures: Tensor) -> Tensor:
        if not self.nonzero:
            return values.mean(self.axes, keepdim=True)
        counted = (pictures != 0).float()
        return (values * counted).sum(self.axes, keepdim=True) / counted.sum(self.axes, keepdim=True).clamp_min(1)

    def forward(self, pictures: Tensor) -> Tensor:
        centred = pictures - (self.mean(pictures, pictures) if self.subtrahend is None else self.subtrahend)
        divisor = self.divisor
        if divisor is None:
            deviation = self.mean((pictures - self.mean(pictures, pictures)) ** 2, pictures).sqrt()
            divisor = torch.where(deviation > 1e-6, deviation, 1.0)
        return torch.where(pictures != 0, centred / divisor, pictures) if self.nonzero else centred / divisor


class Smoothed(nn.Module):
    down: Tensor
    across: Tensor

    def __init__(self, sigma: float | Sequence[float], approx: str) -> None:
        super().__init__()
        down, across = (gaussian_1d(side, truncated=4.0, approx=approx) for side in ensure_tuple_rep(sigma, 2))
        self.reach = len(down) // 2, len(across) // 2
        self.register_buffer("down", down.view(1, 1, -1, 1), persistent=False)
        self.register_buffer("across", across.view(1, 1, 1, -1), persistent=False)

    def forward(self, pictures: Tensor) -> Tensor:
        planes = F.conv2d(pictures.flatten(0, 1)[:, None], self.down, padding=(self.reach[0], 0))
        return F.conv2d(planes, self.across, padding=(0, self.reach[1])).reshape(pictures.shape)


TWINS: dict[str, type[nn.Module]] = {
    "ScaleIntensityRanged": FixedRange,
    "ScaleIntensityd": OwnRange,
    "NormalizeIntensityd": Normalised,
    "GaussianSmoothd": Smoothed,
}
UNIT = {"transform": "ScaleIntensityRanged", "a_min": 0, "a_max": 255, "b_min": 0, "b_max": 1, "clip": False}
IMAGENET = {"subtrahend": [0.485, 0.456, 0.406], "divisor": [0.229, 0.224, 0.225]}
SCALINGS: dict[Any, list[Step]] = {
    "imagenet": [UNIT, {"transform": "NormalizeIntensityd", **IMAGENET, "nonzero": False, "channel_wise": True}],
    "per-photo": [UNIT, {"transform": "ScaleIntensityd", "minv": 0, "maxv": 1, "factor": None, "channel_wise": False}],
    "unit": [UNIT],
}


def scaling_steps(scaling: str | list[Step]) -> list[Step]:
    """What is done to pixels from 0 to 255."""
    return SCALINGS[scaling] if isinstance(scaling, str) else scaling


def as_step(transform: Any) -> Step | None:
    """A MONAI transform's description, if a model file can carry it."""
    name = type(transform).__name__
    if name not in TWINS or type(transform) is not getattr(transforms, name):
        return None
    # A dictionary transform keeps its arguments in the array transform that it wraps.
    (inner,) = (part for part in vars(transform).values() if isinstance(part, transforms.Transform))
    return {"transform": name, **{key: np.asarray(getattr(inner, key)).tolist() for key in arguments_of(name)}}


def arguments_of(name: str) -> list[str]:
    return list(inspect.signature(TWINS[name]).parameters)


def read_step(step: Step) -> tuple[str, dict[str, Any]]:
    name = step.get("transform")
    if name not in TWINS or step.keys() != {"transform", *arguments_of(name)}:
        raise DermsegError(f"the model's description holds a step that this release does not know: {step}")
    return name, {key: step[key] for key in arguments_of(name)}


def in_torch(steps: Sequence[Step]) -> nn.Sequential:
    return nn.Sequential(*(TWINS[name](**arguments) for name, arguments in map(read_step, steps)))


def in_monai(steps: Sequence[Step], keys: str) -> transforms.Compose:
    return transforms.Compose([getattr(transforms, name)(keys, **given) for name, given in map(read_step, steps)])


def after_unit(scaling: str | list[Step]) -> transforms.Compose:
    """The transforms that take a photo from 0 to 1 to what the network learnt on."""
    steps = scaling_steps(scaling)
    back = {**UNIT, "a_max": 1, "b_max": 255}
    return in_monai(steps[1:] if steps[:1] == [UNIT] else [back, *steps], "image")
