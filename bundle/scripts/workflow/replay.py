"""CUDA graphs. A training step is thousands of small kernels, and launching them one by one leaves the GPU idle."""

import logging
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from monai.engines import IterationEvents
from monai.handlers import ParamSchedulerHandler
from torch import Tensor

from ..networks import NETWORKS
from .data import Item
from .training_step import computes_in_bfloat16

log = logging.getLogger("dermseg")
REHEARSALS = 3  # Libraries choose their kernels and make their buffers in the first calls.
KNOWN_PACKAGES = (__name__.partition(".")[0], "ignite", "monai", "torch")


def is_known(part: Any) -> bool:
    """A recording repeats no Python. So it would freeze a user's part that changes with the epoch, or by chance."""
    package = type(part).__module__.partition(".")[0]
    return package in KNOWN_PACKAGES and not isinstance(part, ParamSchedulerHandler)


class Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: Sequence[Tensor]
    outputs: Any


class Replayed:
    """A function of CUDA tensors, recorded once for each shape of input and then replayed.

    The next call overwrites what a call returned. The function must draw its random numbers on the device. One that
    waits for the device is never recorded.
    """

    def __init__(self, work: Callable[..., Any], name: str) -> None:
        self.work, self.name = work, name
        self.waits = False
        self.rehearsed: Counter[tuple[torch.Size, ...]] = Counter()
        self.recordings: dict[tuple[torch.Size, ...], Recording] = {}
        self.stream, self.pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()

    def __call__(self, *given: Tensor) -> Any:
        if self.waits:
            return self.work(*given)
        shapes = tuple(tensor.shape for tensor in given)
        if self.rehearsed[shapes] < REHEARSALS:
            self.rehearsed[shapes] += 1
            return self.rehearse(given, is_last=self.rehearsed[shapes] == REHEARSALS)
        if shapes not in self.recordings:
            self.recordings[shapes] = self.record(given)
        graph, inputs, outputs = self.recordings[shapes]
        for kept, new in zip(inputs, given, strict=True):
            kept.copy_(new)
        graph.replay()
        return outputs

    def rehearse(self, given: Sequence[Tensor], is_last: bool) -> Any:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                outputs = self.work(*given)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        torch.cuda.current_stream().wait_stream(self.stream)
        if is_last and any("called a synchronizing" in str(warning.message) for warning in caught):
            self.waits = True
            log.info("%s reads values back from the GPU, so it runs without a CUDA graph, and slower", self.name)
        return outputs

    def record(self, given: Sequence[Tensor]) -> Recording:
        graph, inputs = torch.cuda.CUDAGraph(), [tensor.clone() for tensor in given]
        with torch.cuda.graph(graph, self.pool, self.stream):
            return Recording(graph, inputs, self.work(*inputs))


class ReplayedStep:
    """A SupervisedTrainer's `iteration_update`, in which the forward and backward passes are one graph.

    The optimiser stays outside the graph, so that any optimiser and schedule work as they are.
    """

    def __init__(self, network: torch.nn.Module) -> None:
        self.parameters = list(network.parameters())
        self.replayed = Replayed(self.gradients, "The network or the loss")

    def __call__(self, trainer: Any, batch: Item) -> Any:
        self.trainer = trainer
        photos, masks = trainer.prepare_batch(batch, trainer.state.device, trainer.non_blocking)
        logits, loss, gradients = self.replayed(photos, masks)
        for parameter, gradient in zip(self.parameters, gradients, strict=True):
            parameter.grad = gradient
        trainer.state.output = {"image": photos, "label": masks, "pred": logits.clone(), "loss": loss.clone()}
        trainer.fire_event(IterationEvents.FORWARD_COMPLETED)
        trainer.fire_event(IterationEvents.LOSS_COMPLETED)
        trainer.fire_event(IterationEvents.BACKWARD_COMPLETED)
        trainer.optimizer.step()
        trainer.fire_event(IterationEvents.MODEL_COMPLETED)
        return trainer.state.output

    def gradients(self, photos: Tensor, masks: Tensor) -> tuple[Tensor, Tensor, list[Tensor | None]]:
        trainer = self.trainer
        trainer.network.train().zero_grad()
        with torch.autocast("cuda", torch.bfloat16, enabled=trainer.amp, cache_enabled=False):
            logits = trainer.inferer(photos, trainer.network)
            loss = trainer.loss_function(logits, masks).mean()
        loss.backward()
        return logits.detach(), loss.detach(), [parameter.grad for parameter in self.parameters]


def replayed_step(network: torch.nn.Module, parts: Sequence[Any], device: str | torch.device) -> ReplayedStep | None:
    """None leaves MONAI's own step, which takes any part, and scales the loss for a GPU that has only float16."""
    is_recordable = type(network) in NETWORKS.values() and all(map(is_known, parts))
    gives_one_output = getattr(network, "dsdepth", 1) == 1  # SegResNetDS can give a list.
    if is_recordable and gives_one_output and computes_in_bfloat16(torch.device(device)):
        return ReplayedStep(network)
    return None
