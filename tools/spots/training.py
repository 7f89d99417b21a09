"""Trains `spots` from a run of `lite`, and writes its model.pt and model.onnx."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count, islice
from pathlib import Path

import numpy as np
import torch
from prune import at_full_width
from torch import Tensor
from torch.nn import functional as F

from dermseg.networks.intensity import in_torch, scaling_steps
from dermseg.networks.onnx_export import export_onnx
from dermseg.networks.pruning import wide_layers, without_unread_channels
from dermseg.networks.weights import ModelFile, save_model
from dermseg.parallel import in_order
from dermseg.workflow.training_step import FastInferer, keep_freed_memory

from .scene_parts import SceneParts
from .scenes import draw_scene

STEPS = 16_100
BATCH = 16
ROUND = 300  # batches of scenes that are drawn at once
RATE, WARM_UP = 0.002, 100  # the highest learning rate, and the steps that it takes to reach it
WEIGHT_LEVELS = 16  # A pixel's weight is kept in one byte, as so many times its value.


def packed_scene(parts: SceneParts, seed: int) -> np.ndarray:
    """(H, W, 5) bytes: the colours, the mask and the weight."""
    photo, mask, weight = draw_scene(seed, parts)
    return np.dstack([photo, mask, (WEIGHT_LEVELS * weight).astype(np.uint8)])


def batches(parts: SceneParts, per_round: int) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Photos, masks and weights, without end. Drawing is slow, so each scene is used again, turned by half."""
    scenes_at_once = per_round * BATCH
    for first_seed in count(0, scenes_at_once):
        drawn = in_order(partial(packed_scene, parts), range(first_seed, first_seed + scenes_at_once))
        scenes = torch.from_numpy(np.stack(list(drawn))).permute(0, 3, 1, 2)
        for flipped_axes in ((), (2, 3)):
            for chosen in torch.randperm(scenes_at_once).split(BATCH):
                photos, masks, weights = scenes[chosen].flip(flipped_axes).float().split([3, 1, 1], 1)
                yield photos, masks, weights / WEIGHT_LEVELS


def weighted_loss(logits: Tensor, masks: Tensor, weights: Tensor) -> Tensor:
    """Cross-entropy, and 1 - soft IoU over the whole batch. Lesions have few pixels, so the first counts four times."""
    probabilities = logits.sigmoid()
    shared = (weights * probabilities * masks).sum()
    either = (weights * (probabilities + masks)).sum() - shared
    return 4 * F.binary_cross_entropy_with_logits(logits, masks, weights) + 1 - shared / (either + 1)


def train_spots(start: Path, parts: SceneParts, output: Path, steps: int = STEPS) -> None:
    torch.manual_seed(0)
    keep_freed_memory()
    model = ModelFile(start)
    whole = model.network()
    # Without the channels that were pruned, it trains faster, and they stay pruned.
    network = without_unread_channels(whole).train().to(memory_format=torch.channels_last)
    scaling = in_torch(scaling_steps(model.spec.scaling))
    infer = FastInferer()
    optimizer = torch.optim.AdamW(network.parameters(), RATE, weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / WARM_UP, 1, 1.6 * (1 - step / steps))
    )

    losses = []
    for step, (photos, masks, weights) in enumerate(islice(batches(parts, min(ROUND, steps)), steps), 1):
        loss = weighted_loss(infer(scaling(photos), network), masks, weights)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
        if step % ROUND == 0 or step == steps:
            print(f"Step {step} of {steps}: loss {np.mean(losses[-ROUND:]):.3f}", flush=True)

    kept = [layer.read_channels() for layer in wide_layers(whole)]
    trained = at_full_width(network.eval().requires_grad_(False), whole, kept)
    spec = replace(model.spec, cleanup="none", confidence=None, smartphone_cut=None, held_out=[])
    output.mkdir(parents=True, exist_ok=True)
    save_model(output / "model.pt", spec, trained.state_dict())
    export_onnx(ModelFile(output).network(), spec, output / "model.onnx")
