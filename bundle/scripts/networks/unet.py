"""DSNet's U-Net baseline. The paper gives only its size, 38M parameters; these widths meet it."""

import torch
from monai.networks.nets import BasicUNet

from .base import Network


class UNet(Network):
    def __init__(self) -> None:
        super().__init__(stride=16)
        self.layers = BasicUNet(2, 3, 1, features=(72, 144, 288, 576, 1104, 72), act="relu", norm="batch")
        for level in (self.layers.upcat_1, self.layers.upcat_2, self.layers.upcat_3, self.layers.upcat_4):
            level.is_pad = False  # The sizes are even, and padding by nothing still takes a tenth of a step.

    def forward(self, photos: torch.Tensor) -> torch.Tensor:
        self.check_size(photos.shape[2], photos.shape[3])
        logits: torch.Tensor = self.layers(photos)
        return logits
