"""The transforms and handlers of inference.yaml. MONAI Label runs the transforms and the inferer too."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from ignite.engine import Engine, Events
from monai.inferers import Inferer
from monai.transforms import Transform

from ..errors import DermsegError, UsageError, first_cause
from ..formats.photos import read_photo
from ..inference.lesion import Lesion
from ..networks.scaling import scale
from ..networks.weights import ModelFile
from ..predictions.job import Job
from ..predictions.outputs import Extras
from ..storage.ledger import Method
from ..storage.models import model_label
from ..storage.spec import ModelSpec
from .data import Item, required

log = logging.getLogger("dermseg")


class LoadPhotod(Transform):
    """From the path under `image` to a scaled (3, H, W) tensor; `photo` keeps what is needed to go back."""

    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec

    def __call__(self, data: Item) -> Item:
        photo = read_photo(data["image"], self.spec.size)
        image = scale(torch.tensor(photo.pixels).permute(2, 0, 1) / 255, self.spec.scaling)
        return {**data, "image": image, "photo": photo}


class CarryErrord(Transform):
    """Turns an unreadable photo into a blank with an `error`, so that the other photos still finish."""

    def __init__(self, transform: Transform, spec: ModelSpec) -> None:
        self.transform = transform
        self.spec = spec

    def __call__(self, data: Item) -> Item:
        try:
            return {**self.transform(data), "error": None}
        except Exception as error:
            if not (cause := first_cause(error, DermsegError)):
                raise
            return {**data, "image": torch.zeros(3, *self.spec.size), "photo": None, "error": cause}


def one_photo(item: Item, device: torch.device, non_blocking: bool = False) -> tuple[torch.Tensor, None]:
    return item["image"][None].to(device, memory_format=torch.channels_last), None


class ModelInferer(Inferer):
    """Runs the network with the model file's weights, loaded strictly and again whenever the file changes.

    MONAI Label loads the .pt file with the shortest name, and only warns when it does not fit.
    """

    def __init__(self, model: ModelFile) -> None:
        self.path = model.path
        self._loaded: tuple[Any, int] | None = None

    def __call__(self, inputs: torch.Tensor, network: Any, *args: Any, **kwargs: Any) -> torch.Tensor:
        if self._loaded != (state := (network, self.path.stat().st_mtime_ns)):
            ModelFile(self.path).load_into(network)
            self._loaded = state
        logits: torch.Tensor = network(inputs)
        return logits


class OutlineLesiond(Transform):
    """From the logits under `pred` to a `lesion` at the photo's own size."""

    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec

    def __call__(self, data: Item) -> Item:
        if data["photo"] is None:
            return data
        probabilities = data["pred"].reshape(self.spec.size).float().sigmoid().cpu().numpy()
        return {**data, "lesion": Lesion.from_probabilities(probabilities, data["photo"], self.spec)}


class AsLabelMaskd(Transform):
    """Leaves under `pred` what MONAI Label's writer needs: (W, H) labels, with no channel axis."""

    def __call__(self, data: Item) -> Item:
        if "lesion" not in data:
            return data
        defaults = {"result_extension": ".png", "result_dtype": "uint8"}
        chosen = {key: data.get(key) or default for key, default in defaults.items()}
        return {**data, **chosen, "pred": data["lesion"].mask.T.view("uint8")}


def start_job(
    dataset_dir: str | Path | None, output_dir: str | Path, model: ModelFile, extras: Extras, shard: str | None
) -> Job | None:
    """With no photos there is no job, so that tools can inspect the bundle without any data."""
    if dataset_dir is None:
        return None
    photos, folder = required(dataset_dir, "dataset_dir"), required(output_dir, "output_dir")
    return Job([photos], folder, Method(model_label(model.path, model.spec)), extras, shard=shard)


def photos_to_do(job: Job | None) -> Sequence[Item]:
    return [{"image": task.path, "task": task} for task in job.todo] if job else []


class SaveLesions:
    """Writes the same files as `dermseg predict`."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.ITERATION_COMPLETED, self)

    def __call__(self, engine: Any) -> None:
        item = engine.state.batch | engine.state.output
        try:
            if item["error"]:
                raise item["error"]
            self.job.save(item["task"], item["lesion"])
        except DermsegError as error:
            log.error("error: %s", error)
            self.job.fail(item["task"], error)


def finish_job(job: Job | None) -> None:
    if job is None:
        raise UsageError("give --dataset_dir")
    statuses = job.finish()
    log.info("%s", job.summary(statuses))
    if statuses["error"]:
        raise SystemExit(1)
