"""Model files for torch: half-precision weights with their description. Loading one never runs code."""

import os
import zipfile
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ..errors import DermsegError
from ..storage.model_files import find_model, model_label
from ..storage.model_spec import ModelSpec
from ..storage.safe_writes import whole, write_bytes
from . import build_network
from .half_precision import Weights, halved, with_digest


def save(content: Any, path: Path) -> None:
    with whole(path) as partial, partial.open("wb") as file:
        torch.save(content, file)
        file.flush()
        os.fsync(file.fileno())


def load(path: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            intact = archive.testzip() is None  # torch itself does not look at the checksums.
        content = torch.load(path, map_location="cpu", weights_only=True) if intact else None
    except Exception:  # torch raises many kinds, and its advice is to switch the safety off.
        content = None
    if not isinstance(content, dict):
        raise DermsegError(f"{path}: damaged, or not a file of plain weights")
    return content


def save_model(path: Path, spec: ModelSpec, weights: Weights) -> None:
    save({"spec": with_digest(spec, weights).to_json(), "weights": halved(weights)}, path)


class ModelFile:
    """A shipped model's name, a run folder or a .pt file, opened."""

    def __init__(self, model: str | Path) -> None:
        self.path = find_model(model if isinstance(model, Path) else str(model), (".pt",))
        content = load(self.path)
        beside = self.path.with_suffix(".json")
        if {"spec", "weights"} <= content.keys():
            description, self.weights = content["spec"], content["weights"]
        elif beside.is_file():  # The Model Zoo wants bare weights.
            description, self.weights = beside.read_text(encoding="utf-8"), content
        else:
            raise DermsegError(f"{self.path}: does not say what network it is for; give a run's model.pt")
        self.spec = ModelSpec.from_json(description, self.path)

    @property
    def label(self) -> str:
        return model_label(self.path, self.spec)

    def load_into(self, network: nn.Module) -> nn.Module:
        try:
            network.load_state_dict(self.weights)
        except (RuntimeError, TypeError):
            raise DermsegError(f"{self.path}: the weights do not fit the network {type(network).__name__}") from None
        return network

    def network(self) -> nn.Module:
        return self.load_into(build_network(self.spec)).eval()


def save_bare_model(path: Path, model: ModelFile) -> None:
    """The form that the Model Zoo and MONAI Label take: a plain state dict, with its description beside it."""
    write_bytes(path.with_suffix(".json"), f"{with_digest(model.spec, model.weights).to_json()}\n".encode())
    save(dict(model.weights), path)
