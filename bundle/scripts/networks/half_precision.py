"""Weights as every kind of model file stores them."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace

import torch

from ..storage.model_spec import ModelSpec

Weights = Mapping[str, torch.Tensor]


def halved(weights: Weights) -> Weights:
    def half(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.half() if tensor.is_floating_point() and tensor.half().isfinite().all() else tensor

    return {key: half(tensor.cpu()).contiguous() for key, tensor in weights.items()}


def with_digest(spec: ModelSpec, weights: Weights) -> ModelSpec:
    """Adds a digest of all that decides the probabilities. It is taken in half precision, so saving keeps it."""
    settings = [spec.arguments, spec.scaling, spec.window, spec.smoothing, *spec.overlay.values()]
    digest = hashlib.sha256(json.dumps(settings).encode())
    for _, tensor in sorted(halved(weights).items()):
        digest.update(tensor.numpy().tobytes())
    return replace(spec, digest=digest.hexdigest()[:16])
