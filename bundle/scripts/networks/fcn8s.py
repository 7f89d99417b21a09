"""DSNet's FCN8s baseline: VGG16 with its dense layers as convolutions, scored at three depths."""

import torch
from torch import nn

from .base import Network, smooth_up, timm_model

ENCODER = "vgg16.tv_in1k"


class FCN8s(Network):
    def __init__(self) -> None:
        super().__init__(stride=32)
        vgg = timm_model(ENCODER, num_classes=0)
        dense = vgg.pre_logits
        dense.fc1.padding = (3, 3)
        top = nn.Sequential(*vgg.features[24:], dense.fc1, nn.ReLU(), nn.Dropout(), dense.fc2, nn.ReLU(), nn.Dropout())
        self.encoder = nn.ModuleList([nn.Sequential(*vgg.features[:17]), nn.Sequential(*vgg.features[17:24]), top])
        self.scores = nn.ModuleList(nn.Conv2d(channels, 1, 1) for channels in (256, 512, 4096))
        for parameter in self.scores.parameters():
            nn.init.zeros_(parameter)

    def load_pretrained(self) -> None:
        source = timm_model(ENCODER, num_classes=0, pretrained=True).state_dict()
        self.encoder.load_state_dict(dict(zip(self.encoder.state_dict(), source.values(), strict=True)))

    def forward(self, photos: torch.Tensor) -> torch.Tensor:
        self.check_size(photos.shape[2], photos.shape[3])
        features, logits = photos, []
        for stage, score in zip(self.encoder, self.scores):  # noqa: B905 (TorchScript)
            features = stage(features)
            logits.append(score(features).float())
        return smooth_up(logits[0] + smooth_up(logits[1] + smooth_up(logits[2], 2.0), 2.0), 8.0)
