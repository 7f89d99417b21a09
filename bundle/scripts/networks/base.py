"""What all the networks share."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from ..errors import DermsegError


class Network(nn.Module):
    def __init__(self, stride: int) -> None:
        super().__init__()
        self.stride = stride

    def check_size(self, height: int, width: int) -> None:
        """Says what is wrong with a size here, before it fails deep inside a concatenation."""
        if not torch.jit.is_tracing() and (height % self.stride != 0 or width % self.stride != 0):
            raise ValueError(f"height and width must be multiples of {self.stride}, not {height} x {width}")

    def load_pretrained(self) -> None:
        """Fetches the public weights of the encoder, for the networks that have some."""


def timm_model(name: str, **options: Any) -> Any:
    import timm  # It takes seconds to import, and DSNet needs it only to start training.

    try:
        return timm.create_model(name, **options)
    except OSError as error:
        raise DermsegError(
            f"could not fetch timm/{name} from huggingface.co ({error}). "
            "Offline, start from a shipped model with start_from, or from nothing with pretrained=false"
        ) from None


def convolution(channels_in: int, channels_out: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(channels_in, channels_out, 3, stride, 1, bias=False), nn.BatchNorm2d(channels_out), nn.ReLU()
    )


def projection(channels_in: int, channels_out: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(channels_in, channels_out, 1, bias=False), nn.BatchNorm2d(channels_out))


def smooth_up(features: torch.Tensor, factor: float) -> torch.Tensor:
    return F.interpolate(features, scale_factor=factor, mode="bilinear")
