"""The transforms and handlers of inference.yaml. Evaluation and MONAI Label run the transforms too."""

import logging
import sys
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ignite.engine import Engine, Events
from monai.config import KeysCollection
from monai.engines import IterationEvents
from monai.transforms import MapTransform, Transform
from monai.utils import convert_to_tensor

from ..errors import DermsegError, UsageError, first_cause
from ..imaging.outline import Region
from ..inference.lesion import Lesion
from ..networks.weights import ModelFile
from ..predictions.job import Job
from ..predictions.outputs import Extras
from ..reports.standing import update_report
from ..storage.ledger import Method
from ..storage.models import identity, model_name
from ..storage.spec import ModelSpec
from .batches import flattened, split_load
from .config import PACKAGE, leaves, retargeted, running_config, shipped_config
from .data import Item, required

log = logging.getLogger("dermseg")
# The keys whose change from the shipped config can change a mask.
PARTS = (
    *("spec", "network_def", "network", "weights", "inferer"),
    *("load", "to_unit", "intensity", "preprocessing", "smoothing", "outline", "postprocessing"),
    *(f"validate#{part}" for part in ("preprocessing", "inferer", "postprocessing")),
    *(f"{engine}#{part}" for engine in ("evaluator", "validate#evaluator") for part in ("inferer", "postprocessing")),
)


def one_photo(engine: Any, item: Item) -> list[Item]:
    """SupervisedEvaluator's step for one item, since MONAI cannot batch and unbatch the `photo` in it."""
    if engine.network.training:
        engine.network.eval()
    image = convert_to_tensor(item["image"], track_meta=False)  # A MetaTensor would copy its metadata in every layer.
    with torch.no_grad(), torch.autocast("cuda", enabled=engine.amp):
        logits = engine.inferer(image[None].to(engine.state.device), engine.network)
    engine.state.batch, engine.state.output = [item], [{**item, "pred": logits[0].float().cpu()}]
    engine.fire_event(IterationEvents.FORWARD_COMPLETED)
    engine.fire_event(IterationEvents.MODEL_COMPLETED)
    outputs: list[Item] = engine.state.output
    return outputs


class OutlineLesiond(MapTransform):
    """From (1, H, W) probabilities to a mask of 0 and 1 at the photo's own size. `lesion` keeps its status."""

    def __init__(
        self, keys: KeysCollection, spec: ModelSpec, threshold: float | None = None, all_lesions: bool = False
    ) -> None:
        super().__init__(keys)
        self.spec = spec if threshold is None else replace(spec, threshold=threshold, border=0.0)
        self.all_lesions = all_lesions

    def __call__(self, data: Item) -> Item:
        key = str(self.keys[0])
        probabilities = data[key].float().cpu().numpy()
        if probabilities.shape != (1, *data["photo"].pixels.shape[:2]):
            raise UsageError(f"OutlineLesiond needs one channel at the size that was loaded, not {probabilities.shape}")
        if probabilities.min() < -0.01 or probabilities.max() > 1.01:
            raise UsageError("OutlineLesiond needs probabilities; keep Activationsd and its sigmoid before it")
        lesion = Lesion.from_probabilities(probabilities[0], data["photo"], self.spec, self.all_lesions)
        mask = np.zeros((1, *lesion.photo.shape), np.float32)  # Memory that is never written costs nothing.
        np.not_equal(lesion.region.patch, 0, out=mask[0][lesion.region.window], casting="unsafe")
        return {**data, "lesion": lesion, key: torch.from_numpy(mask)}


def final_lesion(item: Item) -> Lesion:
    """The lesion with the mask that the last transform left under `pred`."""
    lesion: Lesion = item["lesion"]
    mask = np.asarray(torch.as_tensor(item["pred"]).cpu()) > 0.5
    if mask.shape != (1, *lesion.photo.shape):
        raise UsageError(f"postprocessing must leave one channel at the photo's size, but leaves {mask.shape}")
    region = Region.of(mask[0])
    if bool(region.patch.size) == bool(lesion.region.patch.size):
        return replace(lesion, region=region)
    return replace(lesion, region=region, status="review", reason="postprocessing made or removed the whole outline")


def checked_label(model: ModelFile, preprocessing: Any, postprocessing: Any, config_name: str) -> str:
    """The model's label, with another identity if an overlay changes how its masks are made."""
    split_load(preprocessing)
    if not any(isinstance(transform, OutlineLesiond) for transform in flattened(postprocessing)):
        raise UsageError("postprocessing must keep OutlineLesiond, which takes the mask back to the photo's size")
    running, shipped = running_config(), shipped_config(config_name)
    written = {name: retargeted(running.get(name), PACKAGE, "scripts") for name in PARTS}
    changed = [leaf for name, part in written.items() if part != shipped.get(name) for leaf in leaves(name, part)]
    if not changed:
        return model.label
    return f"{model_name(model.path)}+overlay {zlib.crc32(f'{identity(model.label)} {changed}'.encode()):08x}"


class CarryErrord(Transform):
    """Turns an unreadable photo into a blank with an `error`, so that the other photos still finish."""

    def __init__(self, transform: Transform) -> None:
        self.transform = transform

    def __call__(self, data: Item) -> Item:
        try:
            return {**self.transform(data), "error": ""}
        except Exception as error:
            if not (cause := first_cause(error, DermsegError)):
                raise
            return {**self.transform({**data, "image": np.zeros((8, 8, 3), np.uint8)}), "error": str(cause)}


def start_job(
    dataset_dir: str | Path | None,
    output_dir: str | Path,
    method: Method,
    extras: Extras,
    model_named: bool,
    replace: bool,
    mm_per_pixel: float | str | Path | None,
    shard: str | None,
) -> Job | None:
    """With no photos there is no job, so that tools can inspect the bundle without any data."""
    if dataset_dir is None:
        return None
    if isinstance(mm_per_pixel, str | Path):
        mm_per_pixel = Path(mm_per_pixel)
    elif mm_per_pixel is not None and not 0 < mm_per_pixel < float("inf"):
        raise UsageError(f"mm_per_pixel must be above 0, not {mm_per_pixel}")
    return Job(
        [required(dataset_dir, "dataset_dir")],
        required(output_dir, "output_dir"),
        method,
        extras,
        model_named=model_named,
        replace=replace,
        mm_per_pixel=mm_per_pixel,
        shard=shard,
    )


def photos_to_do(job: Job | None) -> Sequence[Item]:
    return [{"image": task.path, "task": task} for task in job.todo] if job else []


class SaveLesions:
    """Writes the same files as `dermseg predict`."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.ITERATION_COMPLETED, self)

    def __call__(self, engine: Any) -> None:
        (item,) = engine.state.output
        lesion = final_lesion(item)
        try:
            if item["error"]:
                raise DermsegError(item["error"])
            self.job.save(item["task"], lesion)
        except DermsegError as error:
            self.job.fail(item["task"], error)


def run_job(job: Job | None, evaluator: Any) -> None:
    if job is None:
        raise UsageError("give --dataset_dir")
    with job:
        log.info("Model %s, on %s", job.method.model, evaluator.state.device)
        if job.todo:
            evaluator.run()
        statuses = job.finish()
        update_report(job)
        for error in job.errors():
            print(f"error: {error}", file=sys.stderr)
        log.info("%s", job.summary(statuses))
    if statuses["error"]:
        raise SystemExit(1)
