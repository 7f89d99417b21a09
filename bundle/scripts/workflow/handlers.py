"""Training handlers that MONAI lacks, or whose stock versions would wait for the GPU or lose state on a resume."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from typing import Any

import torch
from ignite import distributed
from ignite.engine import Engine, Events
from monai.handlers import MLFlowHandler
from monai.transforms import Compose
from torch.utils.tensorboard import SummaryWriter

from ..errors import DermsegError
from ..networks.lite import Lite
from ..networks.pruning import wide_layers


@dataclass
class SeedEachEpoch:
    """An epoch's random numbers depend on its number alone, so a resumed run equals one that never stopped."""

    seed: int
    transforms: Compose

    def attach(self, trainer: Engine) -> None:
        trainer.add_event_handler(Events.EPOCH_STARTED, self)

    def __call__(self, trainer: Engine) -> None:
        seed = self.seed * 100_000_007 + trainer.state.epoch * distributed.get_world_size() + distributed.get_rank()
        torch.manual_seed(seed)
        self.transforms.set_random_state(seed)


@dataclass
class KeepPruned:
    """Keeps a pruned `lite` as fast as it was. The weights that read a pruned channel are zero, and get no gradient."""

    network: torch.nn.Module

    def attach(self, trainer: Engine) -> None:
        trainer.add_event_handler(Events.STARTED, self)

    def __call__(self) -> None:
        for layer in wide_layers(self.network) if isinstance(self.network, Lite) else []:
            is_read = torch.cat([reader.weight.flatten(1) for reader in layer.readers]).any(0).view(1, -1, 1, 1)
            for reader in layer.readers:
                if reader.weight.requires_grad:
                    reader.weight.register_hook(is_read.mul)


@dataclass
class WatchLoss:
    """Sums the loss on the device, and reads it every `interval` steps. Leaves the epoch's mean as `train_loss`."""

    interval: int
    total: Any = 0.0

    def attach(self, trainer: Engine) -> None:
        trainer.add_event_handler(Events.ITERATION_COMPLETED, self.add)
        trainer.add_event_handler(Events.ITERATION_COMPLETED(every=self.interval), self.read)
        trainer.add_event_handler(Events.EPOCH_COMPLETED, self.close_epoch)

    def add(self, trainer: Any) -> None:
        self.total = self.total + trainer.state.output["loss"].detach()

    def read(self, trainer: Engine) -> float:
        if not self.total.isfinite():
            raise DermsegError(
                f"the loss stopped being a number in epoch {trainer.state.epoch}; the last good checkpoint is kept. "
                "Try a lower learning_rate"
            )
        return float(self.total)

    def close_epoch(self, trainer: Any) -> None:
        trainer.state.metrics["train_loss"] = self.read(trainer) / trainer.state.epoch_length
        self.total = 0.0


@dataclass
class ShowLearningRate:
    """Writes to TensorBoard the rate with which each epoch begins. An encoder's rate is a fixed share of it."""

    optimizer: torch.optim.Optimizer
    writer: Any

    def attach(self, trainer: Engine) -> None:
        trainer.add_event_handler(Events.EPOCH_STARTED, self)

    def __call__(self, trainer: Engine) -> None:
        self.writer.add_scalar("learning_rate", self.optimizer.param_groups[0]["lr"], trainer.state.epoch)


def adjust_mlflow(handlers: Sequence[Any]) -> None:
    """The handler that `--tracking mlflow` adds expects each batch split into photos, which would slow the steps."""
    for handler in handlers:
        if isinstance(handler, MLFlowHandler) and handler.tag_name == "train_loss":
            handler.output_transform, handler.tag_name = itemgetter("loss"), "step_loss"


@dataclass
class LateWriter:
    """A SummaryWriter that makes its file on first use, so that a run that is refused has written nothing."""

    log_dir: Path

    @cached_property
    def writer(self) -> SummaryWriter:
        return SummaryWriter(self.log_dir)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.writer, name)
