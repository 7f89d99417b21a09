"""Tries a run's parts on one batch, so that a part that cannot work fails before the first epoch."""

import logging
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import torch
from ignite.metrics import Metric
from monai.data import decollate_batch

from ..errors import UsageError
from ..networks.weights import ModelFile
from ..storage.model_spec import ModelSpec
from .config_errors import trying
from .data import example_of, shrunk
from .overlay_parts import ExportError, ValidationParts
from .validation import keep_loss_inputs

log = logging.getLogger("dermseg")


def forward(engine: Any, network: torch.nn.Module, stage: str) -> tuple[Any, torch.Tensor]:
    with trying(f"the {stage} transforms fail"):
        photos, masks = engine.prepare_batch(next(iter(engine.data_loader)), engine.state.device)[:2]
    with trying(f"{type(network).__name__} cannot take photos of {photos.shape[2]} x {photos.shape[3]} in {stage}"):
        return engine.inferer(photos, network), masks


def check_shape(logits: Any, masks: torch.Tensor) -> None:
    given = tuple(logits.shape) if torch.is_tensor(logits) else f"a {type(logits).__name__}"
    if given != masks.shape:
        shapes = f"{given} for masks of {tuple(masks.shape)}"
        raise UsageError(f"the network must give one channel of logits at the photo's size, but gives {shapes}")


def try_export(spec: ModelSpec, network: torch.nn.Module, parts: ValidationParts, validator: Any) -> None:
    """It takes seconds, so it is skipped for the recipes' own models, which are known to export."""
    is_usual = isinstance(spec.scaling, str) and not (spec.overlay or spec.arguments or spec.window or spec.smoothing)
    if is_usual:
        return
    pixels, _ = shrunk(example_of(validator.data_loader.dataset.data[0], spec.size))
    try:
        parts.exported(network.cpu(), spec, pixels)
    except ExportError as error:
        log.warning(
            "Warning: this model cannot be exported to ONNX: %s\nTraining goes on, and keeps its weights in model.pt. "
            "To use them, run evaluate.yaml or inference.yaml with the same overlay",
            error,
        )


@torch.no_grad()
def try_parts(
    spec: ModelSpec,
    parts: ValidationParts,
    start: ModelFile | None,
    trainer: Any,
    validator: Any,
    metrics: Mapping[str, Metric],
) -> None:
    network = deepcopy(parts.network)  # Its running statistics stay as they are.
    if start:
        parts.require_for(start.spec)
    # Only in training may a network give several outputs, for a loss that takes them.
    training_logits, training_masks = forward(trainer, network.train(), "training")
    logits, masks = forward(validator, network.eval(), "validation")
    check_shape(logits, masks)
    with trying("the loss fails"):
        trainer.loss_function(training_logits, training_masks).mean()
    output = {"pred": logits, "label": masks}
    keep_loss_inputs(output)
    with trying("postprocessing fails"):
        outputs = [parts.postprocessing(one) for one in decollate_batch(output)]
    for name, metric in metrics.items():
        with trying(f"the metric {name} fails"):
            metric.update(metric._output_transform(outputs))
    try_export(spec, network, parts, validator)
