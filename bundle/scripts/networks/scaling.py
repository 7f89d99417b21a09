"""Intensity scaling: the same module in training, in the bundle, and inside an exported ONNX graph."""

import torch
from torch import nn

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


def scale(photos: torch.Tensor, scaling: str) -> torch.Tensor:
    """Takes (..., 3, H, W) photos from 0 to 1."""
    if scaling == "imagenet":
        mean, deviation = (
            torch.tensor(values, device=photos.device).view(3, 1, 1) for values in (IMAGENET_MEAN, IMAGENET_DEVIATION)
        )
        return (photos - mean) / deviation
    if scaling == "per-photo":
        # Standardising first, as DSNet's authors do, cancels out in this rescaling.
        low, high = photos.amin((-3, -2, -1), keepdim=True), photos.amax((-3, -2, -1), keepdim=True)
        return (photos - low) / (high - low).clamp_min(1e-3)
    return photos


class Predictor(nn.Module):
    """Maps uint8 (N, H, W, 3) pixels to (N, H, W) probabilities."""

    def __init__(self, network: nn.Module, scaling: str) -> None:
        super().__init__()
        self.network = network
        self.scaling = scaling

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        photos = scale(pixels.permute(0, 3, 1, 2).float() / 255, self.scaling)
        return torch.sigmoid(self.network(photos)).squeeze(1)
