"""Opens the runs that earlier releases began: run folders of formats 1 (0.2.0), 2 (0.3.0) and 3 (0.4.0).

Their files are translated in memory and stay as they are. An earlier format stored fewer settings, so fewer are
compared: the main settings and the photos' fingerprints in format 1, and also the loss, optimiser, schedule and
augmentation in format 2.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from ..datasets.fault_survey import Example
from ..datasets.splits import training_split
from ..errors import UsageError
from ..imaging.fingerprints import matches
from ..networks.weights import ModelFile
from .data import Split
from .run_settings import Settings

# Format 1 stored only these settings, as lists under the names on the left.
FORMAT_1 = {
    "model": ("network_name", "input_size", "scaling", "threshold", "cleanup"),
    "start": (None, "pretrained"),
    "teacher": (None, "teacher_share"),
    "batch": ("batch_size", "world_size"),
    "optimizer": (None, None, "learning_rate", "encoder_rate_factor", "weight_decay"),
    "loss": ("loss_name", "pool_iou_over_batch", "iou_smoothing"),
    "stopping": ("val_interval", "patience"),
}
# Up to format 3, the papers' recipes used these. They now do the same to whole batches, with RandomView.
PAPERS_AUGMENTATION = ["RandFlipd", "RandFlipd", "RandRotated", "RandZoomd", "RandAffined"]
PAPERS_NETWORKS = ("dsnet", "unet", "fcn8s", "msr-unet")


def without_replaced_parts(settings: Settings) -> Settings:
    """A stopped run of a paper's recipe continues with today's augmentation, and `msr-unet` with today's schedule."""
    steps = [value for name, value in settings.items() if re.fullmatch(r"augmentation#\d+#_target_", name)]
    if steps != PAPERS_AUGMENTATION or settings.get("network_name") not in PAPERS_NETWORKS:
        return dict(settings)
    replaced = ["augmentation", "preprocessing"]
    if settings["network_name"] == "msr-unet" and settings.get("lr_scheduler#_target_") == "ConstantLR":
        replaced.append("lr_scheduler")
    return {name: value for name, value in settings.items() if name.partition("#")[0] not in replaced}


def from_format_1(stored: dict[str, Any]) -> Settings:
    settings = {name: stored[name] for name in ("epochs", "seed")}
    for group, names in FORMAT_1.items():
        settings |= {name: value for name, value in zip(names, stored[group] or (), strict=False) if name}
    return settings | {"teachers": 1 if stored["teacher"] else 0}


def from_format_2(written: Settings) -> Settings:
    """Format 2 stored the config's text. Its plain settings carry over, and the main parts' classes and numbers."""
    settings = {name: value for name, value in written.items() if "#" not in name and str(value)[:1] not in "$@"}
    parts = ["loss", "optimizer", "lr_scheduler"]
    if not any(re.match(r"augmentation#.*(_disabled_|transforms)", name) for name in written):  # Those shift the rest.
        steps = [name.rpartition("#")[0] for name in written if re.fullmatch(r"augmentation#\d+#_target_", name)]
        parts += steps
        settings |= {"augmentation#count": len(steps)} if steps or settings.get("augmentation") == [] else {}
    for name, value in written.items():
        part, _, key = name.rpartition("#")
        kind = re.search(r"\b[A-Z]\w*$", value) if key == "_target_" else None
        if part in parts and kind:
            settings[name] = re.sub(r"(?<=[a-z0-9])(D|Dict)$", "d", kind[0])  # MONAI's other spellings
        elif part in parts and type(value) in (int, float):
            settings[name] = value
    return without_replaced_parts(settings)


def upgraded_checkpoint(state: dict[str, Any]) -> dict[str, Any]:
    if state["format"] == 1:
        best_epoch = state["best"][1]
        stalled = sum(row["epoch"] > best_epoch for row in state["history"] if "val_jaccard" in row)
        state["stopping"] = {"counter": stalled, "best_score": best_epoch, "threshold_mode": "abs"}
    return {"scaler": {}} | state


def is_decoded_differently(photo: Path) -> bool:
    """Since format 2, colour profiles and DICOM's bit depth are honoured."""
    try:
        with Image.open(photo) as image:
            return b"sRGB" not in (image.info.get("icc_profile") or b"sRGB").replace(b"\0", b"")  # It may be UTF-16.
    except OSError:  # DICOM or HEIC
        return True


def among(photos: Sequence[Example], fingerprints: Sequence[str]) -> list[Example]:
    indices = {index for index, _ in matches([photo.fingerprint for photo in photos], fingerprints, turned=False)}
    return [photos[index] for index in sorted(indices)]


class EarlierRun:
    """`stored` is the run's file of settings, and `record` its run.json, which format 1 did not have."""

    def __init__(self, model: Path, stored: dict[str, Any], record: dict[str, Any]) -> None:
        self.model, self.is_format_1 = model, stored["format"] == 1
        self.settings = from_format_1(stored) if self.is_format_1 else from_format_2(stored["settings"])
        self.names = record.get("photos", {})

    def split(self, examples: Sequence[Example], fold: str | None, *models: Any) -> Split:
        """As `training_split`, but the run keeps its own split: the rules and the shipped models have changed since."""
        spec = ModelFile(self.model).spec
        if self.is_format_1:
            training = [example for example in examples if example.pair.split in ("train", None)]
            validation = [example for example in examples if example.pair.split == "validation"]
            if fold or not validation:
                validation = among(training, spec.held_out)
                held_out = set(validation)
                training = [example for example in training if example not in held_out]
        else:
            training, validation = self.named_split(examples, training_split(examples, fold, *models))
        # A checksum is of the photo as that release decoded it. Where that has changed, only the fingerprint lasts.
        if self.is_format_1 or any(is_decoded_differently(one.pair.image) for one in training + validation):
            is_same = len(among(validation, spec.held_out)) == len(validation) == len(spec.held_out)
            if not is_same or among(training, spec.trained_on) != training:
                raise UsageError("the run in this folder was trained on other photos; choose a new folder")
            self.settings = {name: value for name, value in self.settings.items() if not name.endswith(" photos")}
        return training, validation

    def named_split(self, examples: Sequence[Example], todays: Split) -> Split:
        """A photo that is new joins the training photos, so that the run is refused as one with other photos."""
        by_name = {example.pair.name: example for example in examples}
        training, validation = (
            [by_name[name] for name in self.names.get(side, []) if name in by_name]
            for side in ("training", "validation")
        )
        known = {*training, *validation}
        new = [example for side in todays for example in side if example not in known]
        return (training + new, validation) if training and validation else todays
