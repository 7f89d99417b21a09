"""Recomputes the batch-norm statistics before each validation."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import torch
from ignite import distributed
from ignite.engine import Engine, Events
from torch.nn.modules.batchnorm import _BatchNorm

from .data import Item
from .training_step import FastInferer


@dataclass
class RecomputeBatchNorm:
    """A validation handler that computes the statistics anew, from `batches` training batches and the present weights.

    With small batches and large steps, the running averages lag behind the weights.
    """

    network: torch.nn.Module
    loader: Iterable[Item]
    batches: int = 50

    def attach(self, validator: Engine) -> None:
        validator.add_event_handler(Events.STARTED, self)

    @torch.no_grad()
    def __call__(self) -> None:
        # torch's own `update_bn` reads each layer's counter at each batch, and so waits for a GPU thousands of times.
        momenta = {layer: layer.momentum for layer in self.network.modules() if isinstance(layer, _BatchNorm)}
        was_training = self.network.training
        self.network.train()
        for count, batch in enumerate(islice(self.loader, self.batches), 1):
            for layer in momenta:
                layer.momentum = 1 / count  # This gives the plain mean of the batches so far.
            FastInferer()(batch["image"], self.network)
        for layer, momentum in momenta.items():
            layer.momentum = momentum
        self.network.train(was_training)
        for name, buffer in self.network.named_buffers():
            if name.endswith(("running_mean", "running_var")):  # Every process must score the model that is saved.
                buffer.copy_(torch.as_tensor(distributed.all_reduce(buffer)) / distributed.get_world_size())
