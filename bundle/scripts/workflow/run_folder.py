"""A training run's folder: who may write to it, and whether a call is the run that it holds."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ignite import distributed

from ..errors import DermsegError, UsageError
from ..networks.weights import ModelFile
from ..storage.files import MARK, write_json
from ..storage.locks import locked
from ..storage.spec import ModelSpec
from .config import Settings, differences
from .data import required

RUN_FORMAT = 2  # of the settings and the checkpoint; model files have their own
SETTINGS = f"{MARK}-run.json"
CHANGES_SHOWN = 4
# Format 1 stored these settings alone, as lists under the names on the left.
FORMAT_1 = {
    "model": ("network_name", "input_size", "scaling", "threshold", "cleanup"),
    "start": (None, "pretrained"),
    "teacher": (None, "teacher_share"),
    "batch": ("batch_size", "world_size"),
    "optimizer": (None, None, "learning_rate", "encoder_rate_factor", "weight_decay"),
    "loss": ("loss_name", "pool_iou_over_batch", "iou_smoothing"),
    "stopping": ("val_interval", "patience"),
}


def from_format_1(stored: dict[str, Any]) -> Settings:
    settings = {name: stored[name] for name in ("epochs", "seed")}
    for group, names in FORMAT_1.items():
        settings |= {name: value for name, value in zip(names, stored[group] or (), strict=False) if name}
    return settings | {"teachers": 1 if stored["teacher"] else 0}


class RunFolder:
    """Starts in an empty folder, goes on in a run with the same settings, and refuses anything else."""

    def __init__(self, output_dir: str | Path | None) -> None:
        self.folder = folder = required(output_dir, "output_dir")
        self.model, self.onnx, self.checkpoint = folder / "model.pt", folder / "model.onnx", folder / "checkpoint.pt"
        self.record = folder / "run.json"
        in_use = folder.is_file() or any(folder.glob("[!.]*"))
        if in_use and not (folder / SETTINGS).is_file():
            raise UsageError(f"{folder} is not empty and is not a training run; choose a new folder")
        if folder.is_dir() and distributed.get_rank() == 0:
            with locked(folder):  # A second job hears of the first now, and not after reading every photo.
                pass

    def stored(self) -> dict[str, Any] | None:
        """Before its first model a run holds nothing to lose, so a corrected command may take its folder."""
        if not (self.checkpoint.exists() or self.model.exists() or any(self.folder.glob("fold-*/model.pt"))):
            return None
        try:
            stored: dict[str, Any] = json.loads((self.folder / SETTINGS).read_bytes())
            if stored["format"] <= RUN_FORMAT:
                return {"format": 1, "settings": from_format_1(stored)} if stored["format"] == 1 else stored
        except (ValueError, KeyError, TypeError):
            raise DermsegError(f"{self.folder / SETTINGS}: damaged") from None
        raise DermsegError(f"{self.folder}: made by a later release of dermseg; upgrade to resume it")

    def recorded(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.record.read_bytes()))
        except (FileNotFoundError, ValueError):  # It is there for people, and no run depends on it.
            return {}

    @property
    def is_complete(self) -> bool:
        """The record names the model last of all. Format 1 had no record."""
        return self.onnx.exists() and self.recorded().get("model", "") is not None

    @property
    def is_format_1(self) -> bool:
        stored = self.stored()
        return stored is not None and stored["format"] == 1

    def format_1_model(self) -> ModelSpec | None:
        """A run of format 1 chose its validation photos by another rule, and goes on with them."""
        return ModelFile(self.model).spec if self.is_format_1 else None

    @contextmanager
    def claimed(self, settings: Settings) -> Iterator[None]:
        """Of several processes in one job, the first holds the folder for all."""
        if distributed.get_rank() > 0:
            yield
            return
        with locked(self.folder):
            if stored := self.stored():
                self.check_same(stored, settings)
            else:
                write_json(self.folder / SETTINGS, {"format": RUN_FORMAT, "settings": settings})
            yield

    def check_same(self, stored: dict[str, Any], settings: Settings) -> None:
        before = stored["settings"]
        if ("folds" in before) != ("folds" in settings):
            kind = f"{before['folds']} folds" if "folds" in before else "one run, not folds"
            raise UsageError(f"{self.folder} holds {kind}; choose a new folder")
        if stored["format"] == 1:
            settings = {name: settings.get(name) for name in before}
        if changed := differences(before, settings):
            more = f"; and {len(changed) - CHANGES_SHOWN} more" if len(changed) > CHANGES_SHOWN else ""
            changes = "; ".join(changed[:CHANGES_SHOWN]) + more
            raise UsageError(f"{self.folder} holds a run with other settings ({changes}); choose a new folder")
