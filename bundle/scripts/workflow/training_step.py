"""The parts of one training step: the forward pass and the optimiser's parameters."""

import ctypes
import platform
from contextlib import nullcontext
from typing import Any

import torch
from monai.inferers import Inferer
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from ..networks import memory_format_for
from ..networks.depthwise import FastDepthwise


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 on the CPUs that compute in it, where it trains two to three times as fast. The engines handle CUDA."""
    return torch.autocast("cpu", enabled=device.type == "cpu" and torch.cpu._is_avx512_bf16_supported())


class FastInferer(Inferer):
    """SimpleInferer, with the precision, layout and kernels in which the device trains fastest."""

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> Any:
        inner = network.module if isinstance(network, DistributedDataParallel) else network
        inputs = inputs.contiguous(memory_format=memory_format_for(inner))
        with mixed_precision(inputs.device), FastDepthwise() if torch.is_autocast_enabled("cpu") else nullcontext():
            logits = network(inputs)
        # With deep supervision, a network gives a list of logits.
        return logits.float() if torch.is_tensor(logits) else [level.float() for level in logits]


def parameter_groups(network: nn.Module, rate: float, encoder_factor: float) -> list[dict[str, Any]]:
    """The pretrained encoder learns at its own, usually lower, rate."""
    trained = [(name.startswith("encoder."), p) for name, p in network.named_parameters() if p.requires_grad]
    groups = [
        {"params": [p for in_encoder, p in trained if in_encoder == wanted], "lr": rate * factor}
        for wanted, factor in ((False, 1.0), (True, encoder_factor))
    ]
    return [group for group in groups if group["params"]]


def keep_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel, and every training step then pays to map it again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(mmap_max, 0)
