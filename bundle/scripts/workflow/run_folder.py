"""A training run's folder: who may write to it, and what a finished run leaves there."""

import hashlib
import json
import logging
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from ignite import distributed

from ..adaptation import calibration
from ..errors import DermsegError, UsageError
from ..networks.backend import TorchBackend
from ..networks.export import export_onnx
from ..networks.weights import ModelFile, save_model
from ..storage.files import MARK, write_json
from .data import Item, required

RUN_FORMAT = 1  # of the settings and the checkpoint; model files have their own
SETTINGS = f"{MARK}-run.json"
log = logging.getLogger("dermseg")


def refuse_foreign(output_dir: str | Path | None) -> Path:
    folder = required(output_dir, "output_dir")
    in_use = folder.is_file() or any(folder.glob("[!.]*"))
    if in_use and not (folder / SETTINGS).is_file():
        raise UsageError(f"{folder} is not empty and is not a training run; choose a new folder")
    return folder


def digest(items: Sequence[Item]) -> str:
    return hashlib.sha256(str([item["checksum"] for item in items]).encode()).hexdigest()[:16]


def fit_confidence(predict: TorchBackend, items: Sequence[Item]) -> list[float] | None:
    pairs = ((item["image"].permute(1, 2, 0).numpy(), item["label"][0].numpy() > 127) for item in items)
    return calibration.fit_confidence((calibration.Sample(x, predict(x), y) for x, y in pairs), predict.spec)


class RunFolder:
    """Starts in an empty folder, goes on in a run with the same settings, and refuses anything else."""

    def __init__(
        self, folder: Path, settings: Mapping[str, Any], training: Sequence[Item], validation: Sequence[Item]
    ) -> None:
        self.folder, self.training, self.validation = folder, training, validation
        self.model, self.checkpoint = folder / "model.pt", folder / "checkpoint.pt"
        described = {
            "format": RUN_FORMAT,
            **settings,
            "training photos": digest(training),
            "validation": digest(validation),
        }
        described = json.loads(json.dumps(described, default=str))
        # Before its first checkpoint a run holds nothing to lose, so a corrected command may take its folder.
        if self.checkpoint.exists() or self.model.exists():
            self._check_same(described)
        elif distributed.get_rank() == 0:
            folder.mkdir(parents=True, exist_ok=True)
            write_json(folder / SETTINGS, described)

    def _check_same(self, settings: dict[str, Any]) -> None:
        try:
            stored = json.loads((self.folder / SETTINGS).read_bytes())
        except ValueError:
            raise DermsegError(f"{self.folder / SETTINGS}: damaged") from None
        changed = [
            f"{key} was {stored[key]}, now {settings.get(key)}" for key in stored if stored[key] != settings.get(key)
        ]
        if changed:
            raise UsageError(
                f"{self.folder} holds a run with other settings ({'; '.join(changed)}); choose a new folder"
            )

    def finish(self, device: torch.device, dataset_dir: str | Path | None) -> None:
        """Calibrates the best epoch's confidence on validation, and exports it for the light install."""
        if distributed.get_rank() > 0:
            return
        model = ModelFile(self.model)
        spec = replace(model.spec, confidence=fit_confidence(TorchBackend(self.model, device), self.validation))
        save_model(self.model, spec, model.weights)
        export_onnx(model.network(), spec, self.model.with_suffix(".onnx"))

        data, run = (shlex.quote(str(Path(str(path or "DATA")).absolute())) for path in (dataset_dir, self.folder))
        scores = shlex.quote(str(self.folder.absolute() / "evaluation"))
        if __name__.startswith("dermseg."):
            command = f"dermseg evaluate {data} --model {run} -o {scores}"
        else:
            command = "python -m monai.bundle run evaluating --config_file configs/evaluate.yaml"
            command += f" --dataset_dir {data} --model {run} --output_dir {scores}"
        log.info("Finished. To evaluate this run:\n  %s", command)
