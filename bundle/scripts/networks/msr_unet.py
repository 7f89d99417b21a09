"""The multi-scale residual U-Net (Venkatesh et al.). The paper gives no widths; these meet its 16M parameters."""

import math
from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional as F

from .base import Network, convolution, projection

WIDTHS = (48, 96, 176, 352, 704)
RGBH = 4


def with_hue(photos: torch.Tensor) -> torch.Tensor:
    """Adds the HSI model's hue, from 0 to 1, to RGB from 0 to 1. Grey has hue 0."""
    red, green, blue = photos[:, :1], photos[:, 1:2], photos[:, 2:]
    chroma = ((red - green) ** 2 + (red - blue) * (green - blue)).clamp_min(0).sqrt()
    turn = ((red - (green + blue) / 2 + 1e-8) / (chroma + 1e-8)).clamp(-1, 1).acos() / (2 * math.pi)
    return torch.cat([photos, torch.where(blue > green, 1 - turn, turn)], 1)


class ResidualPair(nn.Module):
    """Two convolutions and a shortcut, before the ReLU that follows their sum."""

    def __init__(self, channels_in: int, width: int) -> None:
        super().__init__()
        self.pair = nn.Sequential(convolution(channels_in, width), convolution(width, width)[:2])
        self.shortcut = projection(channels_in, width)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        summed: torch.Tensor = self.pair(features) + self.shortcut(features)
        return summed


class MultiScaleResidualUNet(Network):
    def __init__(self) -> None:
        super().__init__(stride=16)
        self.down = nn.ModuleList(ResidualPair(a + RGBH, b) for a, b in zip((0, *WIDTHS), WIDTHS, strict=False))
        rising = WIDTHS[::-1]
        self.up = nn.ModuleList(ResidualPair(a + b, b) for a, b in pairwise(rising))
        self.from_pyramid = nn.ModuleList(nn.Conv2d(RGBH, width, 3, padding=1) for width in rising[1:])
        self.head = nn.Conv2d(WIDTHS[0], 1, 1)

    def forward(self, photos: torch.Tensor) -> torch.Tensor:
        self.check_size(photos.shape[2], photos.shape[3])
        # Joining tensors of two layouts or precisions would copy the large one twice.
        features = with_hue(photos).contiguous(memory_format=torch.channels_last)
        pyramid, skips = [features], []
        for depth, block in enumerate(self.down):
            if depth > 0:
                pyramid.append(F.avg_pool2d(pyramid[-1], 2))
                features = torch.cat([F.max_pool2d(features, 2), pyramid[-1].to(features.dtype)], 1)
            features = F.relu(block(features))
            skips.append(features)
        for step, (block, from_level) in enumerate(zip(self.up, self.from_pyramid)):  # noqa: B905 (TorchScript)
            enlarged = F.interpolate(features, scale_factor=2.0).to(features.dtype)
            joined = torch.cat([enlarged, skips[3 - step]], 1)
            features = F.relu(block(joined) + from_level(pyramid[3 - step]))
        logits: torch.Tensor = self.head(features)
        return logits
