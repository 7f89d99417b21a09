"""The light network: a MobileNetV3 encoder under a separable feature pyramid."""

import torch
from torch import nn
from torch.nn import functional as F

from .base import Network, projection, smooth_up, timm_model

ENCODER = "mobilenetv3_large_100.ra_in1k"
WIDTH = 64


def separable() -> nn.Sequential:
    depthwise = nn.Conv2d(WIDTH, WIDTH, 3, padding=1, groups=WIDTH, bias=False)
    return nn.Sequential(depthwise, *projection(WIDTH, WIDTH), nn.ReLU(inplace=True))


class Lite(Network):
    def __init__(self) -> None:
        super().__init__(stride=32)
        self.encoder = timm_model(ENCODER, features_only=True, out_indices=(1, 2, 3, 4))
        *finer, deepest = self.encoder.feature_info.channels()
        self.bridge = projection(deepest, WIDTH)
        # Where a lesion ends depends on the whole photo: on the skin's colour and on what else is in the frame.
        self.context = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(deepest, WIDTH, 1))
        self.mix = nn.Sequential(separable(), separable())
        self.laterals = nn.ModuleList(projection(channels, WIDTH) for channels in reversed(finer))
        self.decoder = nn.ModuleList([nn.Sequential(separable(), separable()), separable(), separable()])
        self.head = nn.Conv2d(WIDTH, 1, 1)

    def load_pretrained(self) -> None:
        source = timm_model(ENCODER, pretrained=True).state_dict()
        self.encoder.load_state_dict({key: source[key] for key in self.encoder.state_dict()})

    def forward(self, photos: torch.Tensor) -> torch.Tensor:
        self.check_size(photos.shape[2], photos.shape[3])
        levels = self.encoder(photos)
        features = self.mix(self.bridge(levels[3]) + self.context(levels[3]))
        for depth, (lateral, step) in enumerate(zip(self.laterals, self.decoder)):  # noqa: B905 (TorchScript)
            features = step(F.interpolate(features, scale_factor=2.0) + lateral(levels[2 - depth]))
        # The slice changes no value. Without it ONNX Runtime pads this one channel to 16 and enlarges them all.
        return smooth_up(self.head(features)[:, :1].float(), 4.0)
