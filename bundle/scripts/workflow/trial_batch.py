"""Tries a run's parts on one batch, so that a part that cannot work fails before the first epoch."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch
from ignite.metrics import Metric
from monai.data import decollate_batch

from ..errors import DermsegError, UsageError, first_cause
from ..networks.onnx_export import predictor_graph
from ..storage.model_spec import ModelSpec
from .validation import keep_loss_inputs

# How MONAI names the part that failed.
PART = re.compile(r"Failed to instantiate component '(\S+)'|applying transform <(\S+)|Failed to evaluate \w+: \s*(.*)")


def one_line(error: BaseException) -> str:
    """The name of the config's part that failed, and the error that began it."""
    part = ""
    while True:
        if named := PART.match(str(error)):
            part = f"{named[1] or named[2] or named[3]}: "
        if not error.__cause__ or not (named or isinstance(error, RuntimeError)):
            return part + (str(error).strip().partition("\n")[0] or type(error).__name__)
        error = error.__cause__


@contextmanager
def trying(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if first_cause(error, DermsegError):
            raise
        raise UsageError(f"{what}: {one_line(error)}") from None


def forward(engine: Any, network: torch.nn.Module, stage: str) -> tuple[torch.Tensor, torch.Tensor]:
    with trying(f"the {stage} transforms fail"):
        photos, masks = engine.prepare_batch(next(iter(engine.data_loader)), engine.state.device)[:2]
    with trying(f"{type(network).__name__} cannot take photos of {photos.shape[2]} x {photos.shape[3]} in {stage}"):
        logits = engine.inferer(photos, network)
        if logits.shape != masks.shape:
            shapes = f"{tuple(logits.shape)} for masks of {tuple(masks.shape)}"
            raise UsageError(f"the network must give one channel of logits at the photo's size, but gives {shapes}")
    return logits, masks


@torch.no_grad()
def try_parts(
    spec: ModelSpec,
    network: torch.nn.Module,
    trainer: Any,
    validator: Any,
    postprocessing: Any,
    metrics: Mapping[str, Metric],
) -> None:
    network = deepcopy(network)  # Its running statistics stay as they are.
    logits, masks = forward(trainer, network.train(), "training")
    with trying("the loss fails"):
        trainer.loss_function(logits, masks).mean()
    logits, masks = forward(validator, network.eval(), "validation")
    output = {"pred": logits, "label": masks}
    keep_loss_inputs(output)
    with trying("postprocessing fails"):
        outputs = [postprocessing(one) for one in decollate_batch(output)]
    for name, metric in metrics.items():
        with trying(f"the metric {name} fails"):
            metric.update(metric._output_transform(outputs))
    if spec.arguments or spec.window or spec.smoothing or not isinstance(spec.scaling, str):
        with trying("this model cannot be exported to ONNX"):
            predictor_graph(network.cpu(), spec)
