"""Distillation: masks are blended with the teachers' probabilities, and photos without a mask get those alone."""

import logging
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional as F

from ..datasets.fault_survey import Example
from ..datasets.find_dataset import Pair
from ..datasets.splits import among
from ..errors import DermsegError, UsageError, attempting
from ..formats.photos import read_photo
from ..imaging.arrays import Size
from ..imaging.fingerprints import fingerprint
from ..inference.backends import OnnxBackend
from ..networks.predictor import Predictor
from ..networks.weights import ModelFile
from ..parallel import in_order, with_progress
from ..predictions.inputs import Input, find_inputs
from ..storage.model_files import members
from .data import Datalist, Item, as_item, required, shrunk
from .training_step import mixed_precision

log = logging.getLogger("dermseg")
FLIPS = ((), (1,), (2,), (1, 2))


def open_teachers(models: str | Path | Sequence[str | Path] | None) -> list[ModelFile]:
    named = models if isinstance(models, list | tuple) else [models] if models else []
    return [
        ModelFile(member) for model in named for member in members(model if isinstance(model, Path) else str(model))
    ]


def read_unlabelled(photos: Path, size: Size, known: Sequence[str]) -> list[Item]:
    def read(given: Input) -> Example:
        pixels = read_photo(given.path, size).pixels
        pair = Pair(given.name, Path(given.path), Path(given.path))
        return Example(pair, fingerprint(pixels), zlib.crc32(pixels.data), (pixels, np.zeros(size, np.uint8)))

    inputs, notes = find_inputs([photos])
    results = list(with_progress(in_order(attempting(read), inputs), len(inputs), "reading"))
    errors = [str(result) for result in results if isinstance(result, DermsegError)]
    if errors:
        raise DermsegError("\n  ".join([f"{len(errors)} of the unlabelled photos cannot be read:", *errors]))
    examples = [result for result in results if isinstance(result, Example)]
    # Otherwise a validation or test photo could enter training as an unlabelled one.
    repeated = among(examples, known)
    if repeated:
        notes.append(f"Left out {len(repeated)} unlabelled photos that the dataset holds too")
    log.info("%s", "\n".join([f"Also training on {len(examples) - len(repeated)} unlabelled photos", *notes]))
    return [{**as_item(example), "unlabelled": True} for example in examples if example not in repeated]


def resized(pictures: torch.Tensor, size: Sequence[int]) -> torch.Tensor:
    same = pictures.shape[2:] == tuple(size)
    return pictures if same else F.interpolate(pictures.float(), tuple(size), mode="bilinear", antialias=True)


class ExportedTeacher:
    """A teacher whose .pt file cannot be built without its overlay. Its ONNX file runs photo by photo."""

    def __init__(self, path: Path) -> None:
        self.backend = OnnxBackend(path)
        self.size = self.backend.spec.size

    def __call__(self, pixels: torch.Tensor) -> torch.Tensor:
        photos = pixels.float().round().byte().cpu().numpy()
        return torch.from_numpy(np.stack([self.backend(photo) for photo in photos])).to(pixels.device)


def as_predictor(teacher: ModelFile, device: str | torch.device) -> Predictor | ExportedTeacher:
    exported = teacher.path.with_suffix(".onnx")
    if not teacher.spec.overlay:
        return Predictor(teacher.network(), teacher.spec).to(device)
    if not exported.is_file():
        raise UsageError(f"the teacher {teacher.label} has parts of your own, and can teach only through a model.onnx")
    return ExportedTeacher(exported)


@torch.no_grad()
def mean_probabilities(teachers: Sequence[Predictor | ExportedTeacher], pixels: torch.Tensor) -> torch.Tensor:
    """Over the teachers and the four flips of (N, H, W, 3) pixels."""
    views = []
    for teacher in teachers:
        own = resized(pixels.permute(0, 3, 1, 2), teacher.size).permute(0, 2, 3, 1)
        with mixed_precision(pixels.device):
            flipped = [teacher(own.flip(axes)).flip(axes) for axes in FLIPS]
        views.append(resized(torch.stack(flipped).mean(0)[:, None].float(), pixels.shape[1:3])[:, 0])
    return torch.stack(views).mean(0)


def taught(
    datalist: Datalist,
    teachers: Sequence[ModelFile],
    share: float,
    unlabelled: str | Path | None,
    repeats: int,
    size: Size,
    batch_size: int,
    device: str | torch.device,
) -> list[Item]:
    """The items of one epoch. The teachers run once, here, so that an epoch costs no more than without them."""
    if unlabelled and not teachers:
        raise UsageError("unlabelled photos need a teacher to outline them; add --teacher, such as --teacher lite")
    if not 0 <= share <= 1:
        raise UsageError(f"teacher_share must be between 0 and 1, not {share}")
    labelled = [dict(item) for item in datalist.training]
    extra = read_unlabelled(required(unlabelled, "unlabelled"), size, datalist.fingerprints) if unlabelled else []
    if teachers:
        predictors = [as_predictor(teacher, device) for teacher in teachers]
        items = labelled + extra
        starts = range(0, len(items), batch_size)
        for start in with_progress(starts, len(starts), "teaching"):
            batch = items[start : start + batch_size]
            pixels, masks = (np.stack(part) for part in zip(*(shrunk(i["example"]) for i in batch), strict=True))
            levels = 255 * mean_probabilities(predictors, torch.from_numpy(pixels).to(device)).cpu().numpy()
            for item, mask, level in zip(batch, masks, levels, strict=True):
                blend = level if "unlabelled" in item else mask + share * (level - mask)
                item["taught"] = blend.round().astype(np.uint8)
    return repeats * labelled + extra
