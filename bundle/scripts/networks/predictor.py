"""All that a model file says happens between the pixels and the probabilities, as one module."""

from typing import Any

import torch
from monai.inferers import Inferer, SimpleInferer, SlidingWindowInferer
from monai.utils import fall_back_tuple
from torch import nn
from torch.nn import functional as F

from ..storage.model_spec import ModelSpec
from . import memory_format_for
from .intensity import in_torch, scaling_steps

WINDOW_ARGUMENTS = ("roi_size", "overlap", "mode", "sigma_scale", "padding_mode", "cval")


def build_inferer(spec: ModelSpec) -> Inferer:
    if "inferer" in spec.overlay:
        raise spec.overlay_needed("inferer")
    if not spec.window:
        return SimpleInferer()
    # An exported graph repeats the network for each batch of windows.
    return SlidingWindowInferer(**{name: spec.window[name] for name in WINDOW_ARGUMENTS}, sw_batch_size=32)


class Predictor(nn.Module):
    """Maps uint8 (N, H, W, 3) pixels to (N, H, W) probabilities.

    `inferer` is needed only if the model's description cannot build it.
    """

    def __init__(self, network: nn.Module, spec: ModelSpec, inferer: Any = None) -> None:
        super().__init__()
        for key in ("preprocessing", "postprocessing"):
            if key in spec.overlay:
                raise spec.overlay_needed(key)
        self.size, self.window = spec.size, spec.window
        self.scaling = in_torch(scaling_steps(spec.scaling))
        self.network = network
        self.inferer = inferer if inferer and "inferer" in spec.overlay else build_inferer(spec)
        self.memory_format = memory_format_for(network)
        self.smoothing = in_torch(spec.smoothing)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        photos = self.scaling(pixels.permute(0, 3, 1, 2).float())
        logits = self.logits(photos.contiguous(memory_format=self.memory_format))
        probabilities: torch.Tensor = self.smoothing(torch.sigmoid(logits.float()))
        return probabilities.squeeze(1)

    def logits(self, photos: torch.Tensor) -> Any:
        if not self.window:
            return self.inferer(photos, self.network)
        # MONAI pads a photo that is smaller than the window in this same way, but its own cropping cannot be traced.
        (height, width), (rows, columns) = self.size, fall_back_tuple(self.window["roi_size"], self.size)
        down, across = max(rows - height, 0), max(columns - width, 0)
        top, left = down // 2, across // 2
        if down or across:
            mode = self.window["padding_mode"]
            photos = F.pad(photos, [left, across - left, top, down - top], mode, self.window["cval"])
        return self.inferer(photos, self.network)[..., top : top + height, left : left + width]
