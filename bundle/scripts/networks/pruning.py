"""Takes channels out of `Lite`'s wide layers, where most of its time goes."""

import copy
from typing import Any, NamedTuple

import torch
from torch import nn

from .lite import Lite


class WideLayer(NamedTuple):
    makers: list[Any]  # the modules that have an output for each channel
    reader: Any  # the convolution that takes the channels in,
    norm: Any  # and the batch norm after it
    mean_reader: Any  # the convolution that takes their means over the photo, if there is one

    @property
    def readers(self) -> list[Any]:
        return [self.reader, *filter(None, [self.mean_reader])]

    def read_channels(self) -> torch.Tensor:
        """The numbers of the channels that were not pruned: some reader has a weight other than zero for them."""
        return torch.cat([reader.weight.flatten(1) for reader in self.readers]).any(0).nonzero()[:, 0]

    def keep(self, channels: torch.Tensor) -> None:
        for maker in self.makers:
            for tensor in (*maker.parameters(), *maker.buffers()):
                if tensor.ndim:
                    tensor.data = tensor.data[channels]
            if getattr(maker, "groups", 1) > 1:
                maker.groups = len(channels)
        for reader in self.readers:
            reader.weight.data = reader.weight.data[:, channels]


def wide_layers(network: Lite) -> list[WideLayer]:
    _, *blocks, last = (block for stage in network.encoder.blocks for block in stage)
    layers = []
    for block in blocks:
        gate = [getattr(block.se, name, None) for name in ("conv_reduce", "conv_expand")]
        makers = [block.conv_pw, block.bn1, block.conv_dw, block.bn2, *filter(None, gate[1:])]
        layers.append(WideLayer(makers, block.conv_pwl, block.bn3, gate[0]))
    return [*layers, WideLayer([last.conv, last.bn1], network.bridge[0], network.bridge[1], network.context[1])]


def without_unread_channels(network: nn.Module) -> nn.Module:
    """A faster network with the same output, without the channels whose weights tools/prune.py set to zero."""
    if not isinstance(network, Lite):
        return network
    narrow = copy.deepcopy(network)
    for layer in wide_layers(narrow):
        channels = layer.read_channels()
        if len(channels):
            layer.keep(channels)
    return narrow
