"""The networks. Each maps scaled (N, 3, H, W) photos to (N, 1, H, W) logits, and builds without a download."""

from collections.abc import Mapping
from typing import Any

import torch
from monai.networks import nets
from torch import nn

from ..errors import UsageError
from ..storage.model_spec import ModelSpec
from .click_network import ClickLite
from .dsnet import DSNet
from .fcn8s import FCN8s
from .lite import Lite
from .msr_unet import MultiScaleResidualUNet
from .teacher import BaseTeacher, Teacher
from .unet import UNet

# A .pt file can build only these by itself. None of MONAI's here reads a file or downloads, whatever its arguments.
STOCK = ("AttentionUnet", "BasicUNet", "DynUNet", "SegResNet", "SegResNetDS", "UNet")
NETWORKS: dict[str, type[nn.Module]] = {
    "dsnet": DSNet,
    "lite": Lite,
    "teacher": Teacher,
    "teacher-base": BaseTeacher,
    "msr-unet": MultiScaleResidualUNet,
    "unet": UNet,
    "fcn8s": FCN8s,
    "clicks": ClickLite,
    **{f"monai.{name}": getattr(nets, name) for name in STOCK},
}


def named_network(name: str, arguments: Mapping[str, Any]) -> nn.Module:
    if name not in NETWORKS:
        raise UsageError(f"there is no network {name}; choose from {', '.join(NETWORKS)}")
    try:
        return NETWORKS[name](**arguments)
    except (TypeError, ValueError) as error:
        raise UsageError(f"{name} cannot be built with {arguments}: {error}") from None


def build_network(spec: ModelSpec) -> nn.Module:
    if "network_def" in spec.overlay:
        raise spec.overlay_needed("network_def")
    return named_network(spec.network, spec.arguments)


def memory_format_for(network: nn.Module) -> torch.memory_format:
    """Channels last is faster, but breaks a network that calls `view` on its features. Those listed here do not."""
    return torch.channels_last if type(network) in NETWORKS.values() else torch.contiguous_format
