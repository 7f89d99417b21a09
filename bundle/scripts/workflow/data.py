"""Datalists, and the transform that reads their photos."""

import hashlib
import logging
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform

from ..datasets.fault_survey import Example, read_example, survey
from ..datasets.find_dataset import Pair
from ..datasets.splits import training_split
from ..errors import UsageError
from ..formats.photos import read_photo
from ..imaging.arrays import Pixels, Size
from ..networks.weights import ModelFile

Item = dict[str, Any]
Split = tuple[list[Example], list[Example]]  # for training and for validation
log = logging.getLogger("dermseg")


def required(path: str | Path | None, option: str) -> Path:
    if path is None:
        raise UsageError(f"give --{option}")
    return Path(str(path))  # The bundle's command line reads a folder named 2017 as a number.


def class_name(label: Any) -> str | None:
    """The bundle's command line reads the class 2 as a number, and `a,b` as a tuple."""
    if isinstance(label, list | tuple):
        return ",".join(map(str, label))
    return None if label is None else str(label)


def as_item(example: Example) -> Item:
    return {"image": str(example.pair.image), "label": str(example.pair.mask), "example": example}


@dataclass(frozen=True)
class Datalist:
    training: list[Item]
    validation: list[Item]
    fingerprints: list[str]  # of the whole dataset, its test split too

    @classmethod
    def of(cls, examples: Sequence[Example], training: Sequence[Example], validation: Sequence[Example]) -> "Datalist":
        log.info("Training on %d photos, validating on %d", len(training), len(validation))
        return cls([*map(as_item, training)], [*map(as_item, validation)], [e.fingerprint for e in examples])


def read_datalist(
    dataset_dir: str | Path | None,
    size: Size,
    fold: str | None,
    include_predicted: bool,
    label: Any,
    start: ModelFile | None,
    teachers: Sequence[ModelFile],
    earlier_split: Callable[..., Split] | None,
) -> Datalist:
    """Checks the whole dataset first. Each photo is decoded only here, and its small copy serves every epoch."""
    found = survey(required(dataset_dir, "dataset_dir"), size, include_predicted, class_name(label))
    for note in found.notes:
        log.info("%s", note)
    examples = found.require_sound()
    split = earlier_split or training_split  # A run that an earlier release began keeps its own.
    training, validation = split(examples, fold, start.spec if start else None, [teacher.spec for teacher in teachers])
    warnings = found.warnings()
    if warnings:
        log.warning("Warning: %s (`dermseg check` lists all %d)", warnings[0], len(warnings))
    return Datalist.of(examples, training, validation)


def example_of(item: Item, size: Size) -> Example:
    """An item from another tool, such as MONAI Label, has only its two paths, and is read on its first use."""
    if "example" not in item:
        image = Path(item["image"])
        item["example"] = read_example(Pair(image.name, image, Path(item["label"])), size)
    example: Example = item["example"]
    return example


def shrunk(example: Example) -> tuple[Pixels, Pixels]:
    assert example.shrunk is not None
    return example.shrunk


def digest(examples: Sequence[Example]) -> str:
    """Changes with any photo or mask."""
    checksums = [zlib.crc32(shrunk(example)[1].data, example.checksum) for example in examples]
    return hashlib.sha256(str(checksums).encode()).hexdigest()[:16]


class LoadAndResized(MapTransform):
    """From paths to float (C, H, W) tensors in landscape at `spatial_size`: a photo up to 255, and a mask up to 1.

    It is how `dermseg predict` reads. The two steps are one, since a JPEG decodes several times faster at a fraction
    of its size. `keys` names the photo, and may name its mask; without one, `photo` keeps what is needed to go back.
    """

    def __init__(self, keys: KeysCollection, spatial_size: Size) -> None:
        super().__init__(keys)
        self.spatial_size: Size = tuple(spatial_size)  # type: ignore[assignment]

    def __call__(self, data: Item) -> Item:
        if len(self.keys) > 1:
            return self.as_floats(torch.from_numpy(self.planes(data)))
        photo = read_photo(data[str(self.keys[0])], self.spatial_size)
        return {**data, str(self.keys[0]): torch.tensor(photo.pixels).permute(2, 0, 1).float(), "photo": photo}

    def planes(self, item: Item) -> Pixels:
        """(4, H, W): the photo's colours, and what to learn for it."""
        pixels, mask = shrunk(example_of(item, self.spatial_size))
        return np.stack([*pixels.transpose(2, 0, 1), item.get("taught", mask)])

    def as_floats(self, planes: torch.Tensor) -> Item:
        photo, mask = map(str, self.keys)
        return {photo: planes[..., :3, :, :].float(), mask: planes[..., 3:, :, :] / 255}
