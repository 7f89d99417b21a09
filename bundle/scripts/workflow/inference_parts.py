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
from ignite.engine import Events
from monai.config import KeysCollection
from monai.engines import IterationEvents
from monai.transforms import Activationsd, Compose, MapTransform, Transform
from monai.utils import convert_to_tensor

from ..errors import DermsegError, UsageError, first_cause
from ..imaging.lesion_list import LesionList
from ..imaging.outline import Region
from ..inference.photo_outline import Outline
from ..networks import NETWORKS, memory_format_for
from ..networks.half_precision import Weights, with_digest
from ..networks.intensity import UNIT, after_unit, as_step, in_monai, in_torch
from ..networks.predictor import build_inferer
from ..networks.weights import ModelFile
from ..predictions.job import Job
from ..reports.report_updates import update_report
from ..storage.model_files import identity, model_name
from ..storage.model_spec import ModelSpec
from .batches import flattened, split_load
from .data import Item, LoadAndResized, required
from .model_description import require_overlay, signature_of
from .monai_label import AsLabelMaskd, ServeModeld
from .run_settings import Settings, settings_of

log = logging.getLogger("dermseg")


def predict_items(engine: Any, items: list[Item]) -> list[Item]:
    """SupervisedEvaluator's step for a list of items, since MONAI cannot batch and unbatch the `photo` in each."""
    if engine.network.training:
        engine.network.eval()
    # A MetaTensor would copy its metadata in every layer.
    images = torch.stack([convert_to_tensor(item["image"], track_meta=False) for item in items])
    images = images.contiguous(memory_format=memory_format_for(engine.network))
    with torch.no_grad(), torch.autocast("cuda", enabled=engine.amp):
        logits = engine.inferer(images.to(engine.state.device), engine.network).float().cpu()
    outputs = [{**item, "pred": pred} for item, pred in zip(items, logits, strict=True)]
    engine.state.batch, engine.state.output = items, outputs
    engine.fire_event(IterationEvents.FORWARD_COMPLETED)
    engine.fire_event(IterationEvents.MODEL_COMPLETED)
    return list(engine.state.output)


class OutlineLesiond(MapTransform):
    """From (1, H, W) probabilities to a mask of 0 and 1 at the photo's own size. `lesion` keeps its status."""

    def __init__(
        self, keys: KeysCollection, spec: ModelSpec, threshold: float | None = None, all_lesions: bool = False
    ) -> None:
        super().__init__(keys)
        self.spec = spec if threshold is None else replace(spec, threshold=threshold, border=0.0)
        self.given, self.all_lesions = spec, all_lesions

    def __call__(self, data: Item) -> Item:
        key = str(self.keys[0])
        probabilities = data[key].float().cpu().numpy()
        if probabilities.shape != (1, *data["photo"].pixels.shape[:2]):
            raise UsageError(f"OutlineLesiond needs one channel at the size that was loaded, not {probabilities.shape}")
        if probabilities.min() < -0.01 or probabilities.max() > 1.01:
            raise UsageError("OutlineLesiond needs probabilities; keep Activationsd and its sigmoid before it")
        lesion = Outline.from_probabilities(probabilities[0], data["photo"], self.spec, self.all_lesions)
        mask = np.zeros((1, *lesion.photo.shape), np.float32)  # Memory that is never written costs nothing.
        np.not_equal(lesion.region.patch, 0, out=mask[0][lesion.region.window], casting="unsafe")
        return {**data, "lesion": lesion, key: torch.from_numpy(mask)}


def final_lesion(item: Item) -> Outline:
    """The lesion with the mask that the last transform left under `pred`."""
    lesion: Outline = item["lesion"]
    mask = np.asarray(torch.as_tensor(item["pred"]).cpu()) > 0.5
    if mask.shape != (1, *lesion.photo.shape):
        raise UsageError(f"postprocessing must leave one channel at the photo's size, but leaves {mask.shape}")
    region = Region.of(mask[0])
    if region.same_as(lesion.region):
        return lesion
    lesions = LesionList.from_mask(region, "model", lesion.confidence)
    if bool(lesions) == bool(lesion.lesions):
        return replace(lesion, lesions=lesions)
    return replace(lesion, lesions=lesions, status="review", reason="postprocessing made or removed the whole outline")


def is_network_of(spec: ModelSpec, network: torch.nn.Module) -> bool:
    if "network_def" in spec.overlay:
        return signature_of(network) == spec.overlay["network_def"]
    return type(network) is NETWORKS[spec.network]


def checked_label(model: ModelFile, network: Any, preprocessing: Any, inferer: Any, postprocessing: Any) -> str:
    """The model's label. It gets another identity if the config makes masks otherwise than the model file says."""
    split_load(preprocessing)
    require_overlay(model.spec, network, preprocessing, inferer, postprocessing)
    outlines = [step for step in flattened(postprocessing) if isinstance(step, OutlineLesiond)]
    if not outlines:
        raise UsageError("postprocessing must keep OutlineLesiond, which takes the mask back to the photo's size")

    def method(steps: Sequence[Any], spec: ModelSpec, weights: Weights) -> Settings:
        acting = [step for step in flattened(Compose(steps)) if not isinstance(step, ServeModeld | AsLabelMaskd)]
        acting = ["outline" if isinstance(step, OutlineLesiond) else step for step in acting]
        return settings_of(steps=acting, spec=repr(with_digest(spec, weights)), network=signature_of(network))

    spec = model.spec
    before = LoadAndResized("image", spec.size), in_monai([UNIT], "image"), after_unit(spec.scaling)
    after = Activationsd("pred", sigmoid=True), in_monai(spec.smoothing, "pred"), OutlineLesiond("pred", spec)
    own_inferer = inferer if "inferer" in spec.overlay else build_inferer(spec)
    own = method([*before, own_inferer, *after], spec, model.weights)
    found = method([preprocessing, inferer, postprocessing], outlines[0].given, network.state_dict())
    has_own_inferer = spec.overlay.get("inferer") in (None, signature_of(inferer))
    if found == own and has_own_inferer and is_network_of(spec, network):
        return model.label
    found["inferer"] = signature_of(inferer)
    return f"{model_name(model.path)}+overlay {zlib.crc32(f'{identity(model.label)} {found}'.encode()):08x}"


def quicker(transform: Any) -> Any:
    """MONAI's own intensity transforms take half as long as `lite`, mostly to copy metadata. Their twins do not."""
    step = as_step(transform)
    if not step:
        return transform
    twin = in_torch([step])
    return lambda item: item | {key: twin(item[key][None])[0] for key in transform.key_iterator(item)}


class Preprocessd(Transform):
    """Runs the preprocessing. An unreadable photo becomes a blank with an `error`, so that the others still finish."""

    def __init__(self, transform: Transform) -> None:
        self.transform = Compose([*map(quicker, flattened(transform))])

    def __call__(self, data: Item) -> Item:
        try:
            return {**self.transform(data), "error": ""}
        except Exception as error:
            cause = first_cause(error, DermsegError)
            if not cause:
                raise
            return {**self.transform({**data, "image": np.zeros((8, 8, 3), np.uint8)}), "error": str(cause)}


def start_job(
    dataset_dir: str | Path | None, output_dir: str | Path, mm_per_pixel: Any, ruler_mm: Any, **options: Any
) -> Job | None:
    """Without `dataset_dir` there is no job, so that tools can inspect the bundle without any data."""
    if dataset_dir is None:
        return None
    table = Path(mm_per_pixel) if isinstance(mm_per_pixel, str | Path) else None
    for name, length in {"mm_per_pixel": None if table else mm_per_pixel, "ruler": ruler_mm}.items():
        if length is not None and not (isinstance(length, int | float) and 0 < length < float("inf")):
            raise UsageError(f"{name} must be a number above 0, not {length}")
    photos, folder = required(dataset_dir, "dataset_dir"), required(output_dir, "output_dir")
    return Job([photos], folder, mm_per_pixel=table or mm_per_pixel, ruler_mm=ruler_mm, **options)


def photos_to_do(job: Job | None) -> Sequence[Item]:
    return [{"image": case.path, "case": case} for case in job.todo] if job else []


def save_lesions(evaluator: Any, job: Job) -> None:
    for item in evaluator.state.output:
        lesion = final_lesion(item)
        try:
            if item["error"]:
                raise DermsegError(item["error"])
            job.save(item["case"], lesion)
        except DermsegError as error:
            job.fail(item["case"], error)


def run_job(job: Job | None, evaluator: Any) -> None:
    """Writes the same files as `dermseg predict`."""
    if job is None:
        raise UsageError("give --dataset_dir")
    with job:
        log.info("Model %s, on %s", job.method.model, evaluator.state.device)
        if job.todo:
            evaluator.add_event_handler(Events.ITERATION_COMPLETED, save_lesions, job)
            evaluator.run()
        statuses = job.finish()
        update_report(job)
        for error in job.errors():
            print(f"error: {error}", file=sys.stderr)
        log.info("%s", job.summary(statuses))
    if statuses["error"]:
        raise SystemExit(1)
