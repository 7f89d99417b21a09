"""DSNet (Hasan et al.): a DenseNet121 encoder and a decoder of depthwise separable convolutions."""

from typing import Any

import torch
from monai.networks.nets import DenseNet121
from torch import nn
from torch.nn import functional as F

from .base import Network, timm_model


def separable(channels_in: int, channels_out: int, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(channels_in, channels_in, kernel, padding=kernel // 2, groups=channels_in, bias=False),
        nn.Conv2d(channels_in, channels_out, 1),
        nn.ReLU(),
        nn.BatchNorm2d(channels_out),
    )


def truncated_he_normal(module: nn.Module) -> None:
    if isinstance(module, nn.Conv2d):
        # Cutting a normal at two deviations narrows it to 0.8796 of its width.
        deviation = (2 / module.weight[0].numel()) ** 0.5 / 0.8796
        nn.init.trunc_normal_(module.weight, std=deviation, a=-2 * deviation, b=2 * deviation)
        if module.bias is not None:
            nn.init.zeros_(module.bias)


class DSNet(Network):
    def __init__(self) -> None:
        super().__init__(stride=32)
        self.encoder: Any = DenseNet121(spatial_dims=2, in_channels=3, out_channels=1).features
        self.bridge = separable(1024, 1024)
        self.decoder = nn.ModuleList(
            [
                separable(1024 + 256, 1024),
                separable(1024 + 128, 512),
                separable(512 + 64, 256),
                separable(256 + 64, 128),
            ]
        )
        self.head = nn.Sequential(separable(128, 64), separable(64, 2, kernel=1), nn.Conv2d(2, 1, 1))
        for part in (self.bridge, self.decoder, self.head):
            part.apply(truncated_he_normal)

    def load_pretrained(self) -> None:
        source = timm_model("densenet121.tv_in1k", pretrained=True).features.state_dict()
        self.encoder.load_state_dict({key: source[key.replace(".layers.", ".")] for key in self.encoder.state_dict()})

    def forward(self, photos: torch.Tensor) -> torch.Tensor:
        self.check_size(photos.shape[2], photos.shape[3])
        encoder = self.encoder
        half = encoder.norm0(encoder.conv0(photos))
        quarter = encoder.pool0(F.relu(half))
        eighth = encoder.transition1(encoder.denseblock1(quarter))
        sixteenth = encoder.transition2(encoder.denseblock2(eighth))
        deepest = encoder.denseblock4(encoder.transition3(encoder.denseblock3(sixteenth)))
        features = self.bridge(F.relu(encoder.norm5(deepest)))
        skips = [sixteenth, eighth, quarter, half]
        for level, step in enumerate(self.decoder):
            features = step(torch.cat([F.interpolate(features, scale_factor=2.0), skips[level]], dim=1))
        logits: torch.Tensor = self.head(F.interpolate(features, scale_factor=2.0))
        return logits
