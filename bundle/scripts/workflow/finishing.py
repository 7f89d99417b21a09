"""The end of a run: its model is compared with the one that it started from, calibrated, and exported."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..adaptation.calibration import ENOUGH, Sample, fit_confidence
from ..datasets.fault_survey import Example, read_example
from ..datasets.splits import learnt_by
from ..inference.backends import Backend
from ..networks.weights import ModelFile, save_model
from ..scoring.metrics import overlap_scores
from ..scoring.statistics import Estimate, paired_difference
from ..storage.safe_writes import write_bytes
from ..wording import counted
from .data import shrunk
from .overlay_parts import ExportError, ValidationParts
from .run_folder import RunFolder
from .validation import mask_of

log = logging.getLogger("dermseg")
BEST_EPOCH = "best-epoch.pt"


def samples(model: Backend, examples: Sequence[Example]) -> Iterator[Sample]:
    for example in examples:
        fits = shrunk(example)[1].shape == model.spec.size
        pixels, mask = shrunk(example if fits else read_example(example.pair, model.spec.size))
        yield Sample(pixels, model(pixels), mask > 127)


class Baseline:
    """The model that a run starts from, as `dermseg predict` would run it. No run ends with a worse one."""

    def __init__(self, start: ModelFile, parts: ValidationParts, writer: Any, is_pooled: bool) -> None:
        self.start, self.parts, self.writer, self.is_pooled = start, parts, writer, is_pooled
        self.scores: list[float] = []
        self.pooled = 0.0

    def overlaps(self, path: Path, examples: Sequence[Example]) -> tuple[list[dict[str, float]], float]:
        """Each photo's scores, and the Jaccard of the pixels of all photos together."""
        model = self.parts.backend_of(path)
        scores, shared, joint = [], 0, 0
        for sample in samples(model, examples):
            mask = mask_of(sample.probabilities, model.spec)
            scores.append(overlap_scores(mask, sample.truth))
            shared += int(np.count_nonzero(mask & sample.truth))
            joint += int(np.count_nonzero(mask | sample.truth))
        return scores, shared / joint if joint else 1.0

    def score(self, validation: Sequence[Example], is_new_run: bool) -> None:
        overlaps, self.pooled = self.overlaps(self.start.path, validation)
        self.scores = [photo["jaccard"] for photo in overlaps]
        log.info("The starting model, %s, has a validation Jaccard of %.4f", self.start.label, np.mean(self.scores))
        seen = learnt_by(validation, self.start.spec)
        if seen:
            log.warning("Warning: it was trained on %d of those photos, which flatters it", len(seen))
        if is_new_run:
            for name in ("jaccard", "sensitivity", "specificity"):
                self.writer.add_scalar(f"val_{name}", np.mean([photo[name] for photo in overlaps]), 0)
            if self.is_pooled:
                self.writer.add_scalar("val_pooled_jaccard", self.pooled, 0)

    def keep_better(self, run: RunFolder, validation: Sequence[Example]) -> dict[str, Any]:
        set_aside = run.folder / BEST_EPOCH  # It is there already if a job died just after this.
        trained = set_aside if set_aside.exists() else run.model
        overlaps, pooled = self.overlaps(trained, validation)
        scores = [photo["jaccard"] for photo in overlaps]
        gain = paired_difference(scores, self.scores, [example.pair.group for example in validation])
        is_worse = pooled < self.pooled if self.is_pooled else gain.mean < 0
        if is_worse:
            write_bytes(set_aside, trained.read_bytes())
            held_out = ModelFile(set_aside).spec.held_out
            save_model(run.model, replace(self.start.spec, held_out=held_out), self.start.weights)
        return {
            "start": float(np.mean(self.scores)),
            "best_epoch": float(np.mean(scores)),
            "gain": {name: None if np.isnan(value) else value for name, value in gain._asdict().items()},
            "kept": "start" if is_worse else "best_epoch",
            "pooled": {"start": self.pooled, "best_epoch": pooled} if self.is_pooled else None,
        }


def result_text(result: dict[str, Any]) -> str:
    gain = Estimate(**result["gain"])
    interval = "" if gain.low is None else f" (95% interval {gain.low:+.4f} to {gain.high:+.4f})"
    text = f"Validation Jaccard: {result['start']:.4f} at the start, {result['best_epoch']:.4f} at the best epoch; "
    text += f"paired gain {gain.mean:+.4f}{interval}"
    if result.get("pooled"):
        text += "\nPooled Jaccard, which decides: {start:.4f} at the start, {best_epoch:.4f} at the best epoch".format(
            **result["pooled"]
        )
    if result["kept"] == "start":
        text += "\nNo epoch was as good as the start, so model.pt is the starting model, "
        text += "with its own input size, inferer and clean-up. "
        text += f"The best epoch is kept as {BEST_EPOCH}"
    return text


def calibrate_and_export(
    run: RunFolder, validation: Sequence[Example], start: ModelFile | None = None, *, parts: ValidationParts
) -> None:
    """Fits the confidence on validation, beginning from that of `start`, and exports for the light install."""
    model = ModelFile(run.model)
    spec = model.spec
    if spec.confidence is None and spec.network != "clicks":
        spec = replace(spec, confidence=start.spec.confidence if start else None)
        spec = replace(spec, confidence=fit_confidence(samples(parts.backend_of(run.model), validation), spec))
        save_model(run.model, spec, model.weights)
        if len(validation) < ENOUGH:
            stays = "close to the starting model's" if start else "cautious, and more masks will need review"
            log.info("With only %s, the confidence stays %s", counted(len(validation), "validation photo"), stays)
    try:
        write_bytes(run.onnx, parts.exported(parts.network_of(model), spec, shrunk(validation[0])[0]))
    except ExportError as error:
        log.warning("Warning: this run has no model.onnx, because the model cannot be exported: %s", error)
