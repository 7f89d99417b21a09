"""The network that corrects a mask from clicks: `Lite`, with the mask so far and the clicks as four more channels."""

import io
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import nn

from ..imaging.arrays import Size
from ..storage.files import write_bytes
from .export import store_as_half
from .lite import Lite
from .scaling import scale

HINTS = 4  # the mask so far; then the clicks inside the lesion, outside it, and on its border


class ClickLite(Lite):
    def __init__(self) -> None:
        super().__init__()
        stem = self.encoder.conv_stem
        self.encoder.conv_stem = nn.Conv2d(3 + HINTS, stem.out_channels, 3, stride=2, padding=1, bias=False)
        # Faint at first, so that a network that starts from `lite` begins with its masks.
        self.encoder.conv_stem.weight.data[:, 3:] *= 0.3
        self.encoder.conv_stem.register_load_state_dict_pre_hook(widen_photo_stem)


def widen_photo_stem(stem: nn.Conv2d, weights: dict[str, torch.Tensor], prefix: str, *_: Any) -> None:
    """Lets weights that know only photos load: those of `lite`, or the encoder's public ones."""
    given = weights.get(f"{prefix}weight")
    if given is not None and given.shape[1] == 3:
        weights[f"{prefix}weight"] = torch.cat([given.to(stem.weight), stem.weight.data[:, 3:]], 1)


class ClickPredictor(nn.Module):
    """Maps uint8 (N, H, W, 3) pixels and (N, 4, H, W) hints to (N, H, W) probabilities."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: torch.Tensor, hints: torch.Tensor) -> torch.Tensor:
        photos = scale(pixels.permute(0, 3, 1, 2).float() / 255, "imagenet")
        return torch.sigmoid(self.network(torch.cat([photos, hints], 1))).squeeze(1)


def export_clicks(network: nn.Module, size: Size, path: Path) -> None:
    stream = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            ClickPredictor(network).eval(),
            (torch.zeros(1, *size, 3, dtype=torch.uint8), torch.zeros(1, HINTS, *size)),
            stream,  # type: ignore[arg-type]
            input_names=["pixels", "hints"],
            output_names=["probabilities"],
            opset_version=17,
            do_constant_folding=False,
            dynamo=False,
        )
    model = onnx.load_from_string(stream.getvalue())
    store_as_half(model.graph)
    write_bytes(path, model.SerializeToString())
