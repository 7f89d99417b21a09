"""From a dataset and a model to a folder that holds the model, fitted to that dataset's way of drawing."""

import json
import random
from dataclasses import replace
from pathlib import Path

from ..datasets.fault_survey import Example, survey_pairs
from ..datasets.find_dataset import Dataset, find_dataset
from ..datasets.splits import learnt_by, related
from ..errors import DermsegError, UsageError
from ..inference.segmenter import Segmenter
from ..parallel import in_order
from ..storage.model_spec import ADAPTED, FORMAT, ModelSpec
from ..study.own_files import result_folder
from .calibration import Sample, fit_confidence, is_overconfident
from .looseness import Fit, fit_looseness, jaccards, loosened

FEWEST, MOST = 10, 400  # masks; more would not improve the fit
CHANGED = ("threshold", "border", "confidence", "trained_on")


def usable(dataset: Dataset, spec: ModelSpec, notes: list[str]) -> list[Example]:
    """Reads photos in a random order, and only until there are enough."""
    dataset.require_sound()
    pairs = [pair for pair in dataset.pairs if pair.split != "test"] or dataset.pairs
    if len(pairs) < len(dataset.pairs):
        notes.append(f"Left out the {len(dataset.pairs) - len(pairs)} photos of the test split")
    waiting, seen = random.Random(0).sample(pairs, len(pairs)), 0
    unseen: list[Example] = []
    while waiting and len(unseen) < MOST:
        examples, waiting = survey_pairs(waiting[:MOST], size=spec.size).require_sound(), waiting[MOST:]
        learnt = learnt_by(examples, spec)
        unseen += [example for example in examples if example not in learnt]
        seen += len(learnt)
    if seen:
        notes.append(f"Left out {seen} photos that the model has learnt from already")
    if waiting or len(unseen) > MOST:
        notes.append(f"Took {MOST} of the {len(pairs)} photos at random, which is enough")
    if len(unseen) < FEWEST:
        raise DermsegError("\n  ".join([f"adapting needs {FEWEST} or more masks; found {len(unseen)}", *notes]))
    return unseen[:MOST]


def model_files(source: Path, spec: ModelSpec | None) -> dict[str, bytes]:
    """A copy of the model, so that it still works after an upgrade, and the changes in `spec`, if there are any."""
    present = [suffix for suffix in (ADAPTED, ".json", ".pt", ".onnx") if source.with_suffix(suffix).is_file()]
    files = {f"model{suffix}": source.with_suffix(suffix).read_bytes() for suffix in present}
    if spec is None:
        return files
    changes = json.dumps({"format": FORMAT, **{name: getattr(spec, name) for name in CHANGED}}).encode()
    # This file comes first, so that a stopped job leaves no model that lacks it.
    return {f"model{ADAPTED}": changes} | {name: files[name] for name in files if name != f"model{ADAPTED}"}


def describe(fit: Fit, count: int, spec: ModelSpec | None) -> list[str]:
    lines = [
        f"Mean Jaccard on these {count} masks, as the model was: {fit.before:.3f}",
        f"Cross-validated gain, with its 95% interval: {fit.gain.text()}",
    ]
    if spec is None:
        return [*lines, "Neither a looser nor a tighter outline fits these masks better, so nothing was changed"]
    if not fit.looseness:
        return [*lines, "The outline is unchanged. The confidence was too high on these masks, and was fitted again"]
    threshold = spec.threshold if spec.threshold == "isodata" else f"{spec.threshold:.3f}"
    way = "looser" if fit.looseness > 0 else "tighter"
    moved = f"threshold {threshold}, border {spec.border:+.2%} of the photo's longer side"
    return [*lines, f"Outlines are now {way} ({moved}), and the confidence was fitted again"]


def adapt(data: Path, output: Path, model: str | Path, include_predicted: bool, label: str | None) -> list[str]:
    """Returns what to tell the user."""
    segmenter = Segmenter(model)
    if len(segmenter.paths) > 1:
        raise UsageError(f"{model} is an ensemble; adapt each of its runs, and give them all to --model")
    spec = segmenter.spec
    dataset = find_dataset(data, include_predicted, label)
    notes = [f"Model {segmenter.label}", *(f"Terms: {term}" for term in spec.terms), *dataset.notes]
    sets = related(usable(dataset, spec, notes))
    if len(sets) < 3:
        raise DermsegError(f"adapting needs masks of 3 or more unrelated photos or groups; found {len(sets)}")
    examples = [example for together in sets for example in together]

    def sample(example: Example) -> Sample:
        assert example.shrunk
        pixels, mask = example.shrunk
        return Sample(pixels, segmenter.probabilities(pixels), mask > 127)

    with result_folder(output, "adapt", ["model.pt", "model.onnx"]) as folder:
        samples = list(in_order(sample, examples))
        fit = fit_looseness(jaccards(samples, spec), [at for at, together in enumerate(sets) for _ in together])
        adapted = None
        # Accepted masks are the model's own and look perfect, so the confidence is refitted only for a reason.
        if fit.looseness or is_overconfident(samples, spec):
            adapted = loosened(spec, fit.looseness)
            seen = [*spec.trained_on, *(example.fingerprint for example in examples)]
            adapted = replace(adapted, confidence=fit_confidence(samples, adapted), trained_on=seen)
        folder.write(model_files(segmenter.paths[0], adapted))
        folder.remove_earlier()
    return [*notes, *describe(fit, len(samples), adapted)]
