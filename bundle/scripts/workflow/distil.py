"""Distillation: the masks to learn from become a blend of the given ones and a teacher's probabilities."""

from pathlib import Path

import numpy as np
import torch
from monai.transforms import Transform

from ..errors import UsageError
from ..imaging.arrays import Size
from ..networks.backend import TorchBackend
from .data import Item
from .step import mixed_precision

FLIPS = ((), (0,), (1,), (0, 1))


class BlendTeacherd(Transform):
    """Runs once for each photo, before caching, so that an epoch costs no more than without a teacher."""

    def __init__(self, teacher: str | Path, share: float, size: Size, device: torch.device) -> None:
        self.teacher = TorchBackend(teacher, device)
        self.share = share
        self.device = device
        if self.teacher.spec.size != size:
            raise UsageError(f"the teacher's input size is {self.teacher.spec.size}, but this run's is {size}")

    def __call__(self, data: Item) -> Item:
        pixels = data["image"].permute(1, 2, 0).numpy()
        with mixed_precision(self.device):
            views = [np.flip(self.teacher(np.flip(pixels, axes).copy()), axes) for axes in FLIPS]
        probabilities = np.mean(views, axis=0)
        label = data["label"].float().lerp(255 * torch.from_numpy(probabilities), self.share)
        seen = self.teacher.spec.trained_on
        return {**data, "label": label.round().byte(), "teacher_saw": seen}
