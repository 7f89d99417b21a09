"""The network that corrects a mask from clicks: `Lite`, with the mask so far and the clicks as four more channels."""

from typing import Any

import torch
from torch import nn

from ..errors import UsageError
from ..storage.model_spec import ModelSpec
from .intensity import in_torch, scaling_steps
from .lite import Lite

HINTS = 4  # the mask so far; then the clicks inside the lesion, outside it, and on its border


class ClickLite(Lite):
    def __init__(self) -> None:
        super().__init__()
        stem = self.encoder.conv_stem
        self.encoder.conv_stem = nn.Conv2d(3 + HINTS, stem.out_channels, 3, stride=2, padding=1, bias=False)
        # Faint at first, so that a network that starts from `lite` begins with its masks.
        self.encoder.conv_stem.weight.data[:, 3:] *= 0.3
        self.encoder.conv_stem.register_load_state_dict_pre_hook(widen_photo_stem)

    def forward(self, photos: torch.Tensor) -> torch.Tensor:
        if not torch.jit.is_tracing() and photos.shape[1] == 3:
            raise UsageError("a click network only corrects a mask: use it with `refine`, or with the recipe clicks")
        return super().forward(photos)


def widen_photo_stem(stem: nn.Conv2d, weights: dict[str, torch.Tensor], prefix: str, *_: Any) -> None:
    """Lets weights that know only photos load: those of `lite`, or the encoder's public ones."""
    given = weights.get(f"{prefix}weight")
    if given is not None and given.shape[1] == 3:
        weights[f"{prefix}weight"] = torch.cat([given.to(stem.weight), stem.weight.data[:, 3:]], 1)


class ClickPredictor(nn.Module):
    """Maps uint8 (N, H, W, 3) pixels and (N, 4, H, W) hints to (N, H, W) probabilities."""

    def __init__(self, network: nn.Module, spec: ModelSpec) -> None:
        super().__init__()
        self.scaling = in_torch(scaling_steps(spec.scaling))
        self.network = network

    def forward(self, pixels: torch.Tensor, hints: torch.Tensor) -> torch.Tensor:
        photos = self.scaling(pixels.permute(0, 3, 1, 2).float())
        return torch.sigmoid(self.network(torch.cat([photos, hints], 1))).squeeze(1)
