"""The networks. Each maps scaled (N, 3, H, W) photos to (N, 1, H, W) logits, and builds without a download."""

from collections.abc import Callable

from ..errors import UsageError
from ..storage.spec import ModelSpec
from .base import Network
from .dsnet import DSNet
from .fcn8s import FCN8s
from .lite import Lite
from .msr_unet import MultiScaleResidualUNet
from .teacher import Teacher
from .unet import UNet

NETWORKS: dict[str, Callable[[], Network]] = {
    "dsnet": DSNet,
    "lite": Lite,
    "teacher": Teacher,
    "msr-unet": MultiScaleResidualUNet,
    "unet": UNet,
    "fcn8s": FCN8s,
}


def build_network(spec: ModelSpec) -> Network:
    if spec.network not in NETWORKS:
        raise UsageError(f"there is no network {spec.network}; choose from {', '.join(NETWORKS)}")
    network = NETWORKS[spec.network]()
    try:
        network.check_size(*spec.size)
    except ValueError as error:
        raise UsageError(f"{spec.network}: {error}") from None
    return network
