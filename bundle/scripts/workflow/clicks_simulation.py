"""Simulated clicks and mistakes, for whole batches of (N, 1, H, W) masks on the training device."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ..inference.click_model import KINDS, PEAK, REACH

COARSE = 4  # Blurring is done at this fraction of the size.


def chance(like: Tensor) -> Tensor:
    """From 0 to 1, for each photo."""
    return torch.rand(len(like), 1, 1, 1, device=like.device)


def normal(like: Tensor) -> Tensor:
    return torch.randn(len(like), 1, 1, 1, device=like.device)


def smooth_noise(like: Tensor, rows: int = 3) -> Tensor:
    coarse = torch.randn(len(like), 1, rows, rows + 1, device=like.device)
    return F.interpolate(coarse, like.shape[2:], mode="bicubic")


def blurred(masks: Tensor, sigma: float) -> Tensor:
    """`sigma` is in coarse pixels."""
    radius = int(2.5 * sigma)
    kernel = (-0.5 * (torch.arange(-radius, radius + 1, device=masks.device) / sigma) ** 2).softmax(0)
    padded = F.pad(F.avg_pool2d(masks, COARSE), [radius] * 4, mode="replicate")
    coarse = F.conv2d(F.conv2d(padded, kernel.view(1, 1, 1, -1)), kernel.view(1, 1, -1, 1))
    return F.interpolate(coarse, masks.shape[2:], mode="bilinear")


def redrawn(labels: Tensor) -> Tensor:
    """Smooths some outlines and moves them in or out, so that the network learns to follow the clicks' style."""
    level = 0.5 + (0.25 * normal(labels) + 0.15 * smooth_noise(labels)).clamp(-0.42, 0.35)
    smooth = torch.where(chance(labels) < 0.5, blurred(labels, 0.8), blurred(labels, 2.0)) > level
    taken = (chance(labels) < 0.35) & (smooth.sum((1, 2, 3), keepdim=True) > 60)
    return torch.where(taken, smooth, labels > 0.5).float()


def mistaken(logits: Tensor) -> Tensor:
    """A model's masks made worse: most by noise, some left empty, and a few swapped for another photo's."""
    masks = (logits + 1.5 * chance(logits) * (normal(logits) + smooth_noise(logits)) > 0).float()
    which = chance(logits)
    return torch.where(which < 0.12, 0.0, torch.where(which < 0.16, masks.roll(1, 0), masks))


def next_click(masks: Tensor, truth: Tensor, on_border: Tensor, sloppiness: Tensor | None = None) -> Tensor:
    """The (N, 3, H, W) hints for a click where the error is thickest: inside it, or on the true border beside it."""
    missed, extra = truth * (1 - masks), masks * (1 - truth)
    border = truth * F.max_pool2d(1 - truth, 3, 1, 1)
    on_border = on_border & (border.amax((1, 2, 3), keepdim=True) > 0)
    wide = [blurred(error, 2.5) for error in (missed, extra)]
    depth = sum((blurred(error, 1.0) + far) * error for error, far in zip((missed, extra), wide, strict=True))
    score = torch.where(on_border, border * (1e-4 + torch.maximum(*wide)), depth)
    if sloppiness is not None:
        score = score * (sloppiness * smooth_noise(score, 12)).exp()
    best, at = (values[..., None, None] for values in score.flatten(1).max(1, keepdim=True))
    height, width = masks.shape[2:]
    rows = torch.arange(height, device=masks.device).view(-1, 1).float() - at // width
    columns = torch.arange(width, device=masks.device).float() - at % width
    if sloppiness is not None:
        rows, columns = (axis + 2.5 * sloppiness * on_border * normal(masks) for axis in (rows, columns))
    cone = PEAK * (1 - torch.hypot(rows, columns) / REACH).clamp_min(0) * (best > 0)
    in_lesion = truth.flatten(1).gather(1, at.flatten(1)).view_as(at) > 0
    kinds = {"inside": ~on_border & in_lesion, "outside": ~on_border & ~in_lesion, "border": on_border}
    return torch.cat([cone * kinds[kind] for kind in KINDS], 1)
