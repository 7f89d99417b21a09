"""All that a model file says happens between the pixels and the probabilities, as one module."""

import torch
from monai.inferers import Inferer, SimpleInferer, SlidingWindowInferer
from torch import nn

from ..storage.spec import ModelSpec
from .scaling import in_torch, scaling_steps

WINDOW_ARGUMENTS = ("roi_size", "overlap", "mode", "sigma_scale", "padding_mode", "cval")


def build_inferer(spec: ModelSpec) -> Inferer:
    if not spec.window:
        return SimpleInferer()
    # An exported graph repeats the network for each batch of windows.
    return SlidingWindowInferer(**{name: spec.window[name] for name in WINDOW_ARGUMENTS}, sw_batch_size=32)


class Predictor(nn.Module):
    """Maps uint8 (N, H, W, 3) pixels to (N, H, W) probabilities."""

    def __init__(self, network: nn.Module, spec: ModelSpec) -> None:
        super().__init__()
        self.size = spec.size
        self.scaling = in_torch(scaling_steps(spec.scaling))
        self.network = network
        self.inferer = build_inferer(spec)
        self.smoothing = in_torch(spec.smoothing)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        logits = self.inferer(self.scaling(pixels.permute(0, 3, 1, 2).float()), self.network)
        probabilities: torch.Tensor = self.smoothing(torch.sigmoid(logits.float()))
        return probabilities.squeeze(1)
