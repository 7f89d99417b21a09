"""Makes `lite` faster in torch. ONNX Runtime does the same to the exported model by itself."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from .lite import Lite
from .pruning import without_unread_channels


def streamlined(network: nn.Module) -> nn.Module:
    """`lite` without its pruned channels, and with its batch norms folded into the convolutions before them."""
    if not isinstance(network, Lite):
        return network
    network = without_unread_channels(network).eval()
    for parent in list(network.modules()):
        for (first, conv), (second, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, first, fuse_conv_bn_eval(conv, norm).to(memory_format=torch.channels_last))
                setattr(parent, second, getattr(norm, "act", nn.Identity()))  # timm's norms hold their activation.
    return network
