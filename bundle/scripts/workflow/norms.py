"""Recomputes the batch-norm statistics before each validation."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import torch
from ignite import distributed
from ignite.engine import Engine, Events
from torch.optim.swa_utils import update_bn

from .data import Item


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

    def __call__(self) -> None:
        update_bn((batch["image"] for batch in islice(self.loader, self.batches)), self.network)
        for name, buffer in self.network.named_buffers():
            if name.endswith(("running_mean", "running_var")):  # Every process must score the model that is saved.
                buffer.copy_(torch.as_tensor(distributed.all_reduce(buffer)) / distributed.get_world_size())
