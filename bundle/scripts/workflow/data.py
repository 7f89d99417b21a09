"""Datalists and loading for training and validation."""

import logging
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.transforms import Transform

from ..datasets.pairs import Pair
from ..datasets.splits import training_split
from ..datasets.survey import Example, read_example, survey
from ..errors import UsageError
from ..imaging.arrays import Size

Item = dict[str, Any]
log = logging.getLogger("dermseg")


def required(path: str | Path | None, option: str) -> Path:
    if path is None:
        raise UsageError(f"give --{option}")
    return Path(str(path))  # The bundle's command line reads a folder named 2017 as a number.


def as_item(example: Example) -> Item:
    return {"image": str(example.pair.image), "label": str(example.pair.mask), "example": example}


def training_lists(dataset_dir: str | Path | None, size: Size, fold: str | None) -> dict[str, list[Item]]:
    """Checks the whole dataset first. That one reading of each photo also leaves its small copy for every epoch."""
    found = survey(required(dataset_dir, "dataset_dir"), size)
    training, validation = training_split(found.require_sound(), fold)
    if twins := found.warnings():
        log.warning("Warning: %d photos have a twin; `dermseg check` lists them. The first: %s", len(twins), twins[0])
    log.info("Training on %d photos, validating on %d", len(training), len(validation))
    return {"training": [as_item(e) for e in training], "validation": [as_item(e) for e in validation]}


class LoadPaird(Transform):
    """From the paths under `image` and `label` to uint8 (C, H, W) tensors at the network's size."""

    def __init__(self, size: Size) -> None:
        self.size = size

    def __call__(self, data: Item) -> Item:
        image, label = Path(data["image"]), Path(data["label"])
        example = data.get("example") or read_example(Pair(image.name, image, label), self.size)
        assert example.shrunk is not None
        pixels, mask = example.shrunk
        return {
            "image": torch.from_numpy(np.ascontiguousarray(pixels.transpose(2, 0, 1))),
            "label": torch.tensor(mask[None]),
            "fingerprint": example.fingerprint,
            "checksum": zlib.crc32(mask.data, example.checksum),
        }


def collate(items: Sequence[Item]) -> Item:
    """Stacks the tensors and lists the rest. MONAI's own would turn them into MetaTensors, at a cost on every step."""
    columns = {key: [item[key] for item in items] for key in items[0]}
    return {key: torch.stack(values) if torch.is_tensor(values[0]) else values for key, values in columns.items()}
