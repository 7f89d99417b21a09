"""DSNet's U-Net baseline. The paper gives only its size, 38M parameters; these widths meet it."""

import torch
from monai.networks.nets import BasicUNet

from .base import Network


class UNet(Network):
    def __init__(self) -> None:
        super().__init__(stride=16)
        self.layers = BasicUNet(2, 3, 1, features=(72, 144, 288, 576, 1104, 72), act="relu", norm="batch")

    def forward(self, photos: torch.Tensor) -> torch.Tensor:
        self.check_size(photos.shape[2], photos.shape[3])
        logits: torch.Tensor = self.layers(photos)
        return logits
