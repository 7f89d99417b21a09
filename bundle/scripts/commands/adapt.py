"""`dermseg adapt`: writes a copy of a model that is fitted to one dataset's way of drawing."""

import json
import random
import shlex
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import cv2

from ..adaptation.calibration import Sample, fit_confidence, is_overconfident
from ..adaptation.looseness import LoosenessFit, fit_looseness, jaccards, loosened
from ..datasets.fault_survey import Example, survey_pairs
from ..datasets.find_dataset import Dataset, find_dataset
from ..datasets.splits import learnt_by, related
from ..errors import DermsegError, UsageError
from ..inference.segmenter import Segmenter
from ..parallel import in_order
from ..scoring.model_class import label_for, notes_on_class
from ..storage.model_files import SHIPPED
from ..storage.model_spec import ADAPTED, FORMAT, ModelSpec
from ..study.own_files import result_folder
from ..wording import counted

FEWEST, MOST = 10, 400  # masks; more would not improve the fit
ADAPTED_FIELDS = ("threshold", "border", "confidence", "trained_on")


def unseen_examples(dataset: Dataset, spec: ModelSpec, notes: list[str]) -> list[Example]:
    """Photos that the model has not learnt from. They are read in a random order, and only until there are enough."""
    dataset.require_sound()
    pairs = [pair for pair in dataset.pairs if pair.split != "test"] or dataset.pairs
    if len(pairs) < len(dataset.pairs):
        notes.append(f"Left out {counted(len(dataset.pairs) - len(pairs), 'photo')} of the test split")
    waiting = random.Random(0).sample(pairs, len(pairs))
    seen = 0
    unseen: list[Example] = []
    while waiting and len(unseen) < MOST:
        examples = survey_pairs(waiting[:MOST], size=spec.size).require_sound()
        waiting = waiting[MOST:]
        learnt = learnt_by(examples, spec)
        unseen += [example for example in examples if example not in learnt]
        seen += len(learnt)
    if seen:
        notes.append(f"Left out {counted(seen, 'photo')} that the model has learnt from already")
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
    changes = json.dumps({"format": FORMAT, **{name: getattr(spec, name) for name in ADAPTED_FIELDS}}).encode()
    # This file comes first, so that a stopped job leaves no model that lacks it.
    return {f"model{ADAPTED}": changes} | {name: files[name] for name in files if name != f"model{ADAPTED}"}


def describe(fit: LoosenessFit, count: int, spec: ModelSpec | None) -> list[str]:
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
    """Writes the adapted model into `output`, and returns the lines to print."""
    segmenter = Segmenter(model)
    if len(segmenter.paths) > 1:
        raise UsageError(f"{model} is an ensemble; adapt each of its runs, and give them all to --model")
    spec = segmenter.spec
    label = label or label_for(spec, data, include_predicted)
    dataset = find_dataset(data, include_predicted, label)
    notes = [f"Model {segmenter.label}", *(f"Terms: {term}" for term in spec.terms), *dataset.notes]
    notes += notes_on_class(spec, label)
    sets = related(unseen_examples(dataset, spec, notes))
    if len(sets) < 3:
        raise DermsegError(f"adapting needs masks of 3 or more unrelated photos or groups; found {len(sets)}")
    examples = [example for together in sets for example in together]

    def sample(example: Example) -> Sample:
        assert example.shrunk
        pixels, mask = example.shrunk
        return Sample(pixels, segmenter.probabilities(pixels), mask > 127)

    with result_folder(output, "adapt", ["model.pt", "model.onnx"]) as folder:
        samples = list(in_order(sample, examples))
        groups = [number for number, together in enumerate(sets) for _ in together]
        fit = fit_looseness(jaccards(samples, spec), groups)
        adapted = None
        # Accepted masks are the model's own and look perfect, so the confidence is refitted only for a reason.
        if fit.looseness or is_overconfident(samples, spec):
            adapted = loosened(spec, fit.looseness)
            seen = [*spec.trained_on, *(example.fingerprint for example in examples)]
            adapted = replace(adapted, confidence=fit_confidence(samples, adapted), trained_on=seen)
        folder.write(model_files(segmenter.paths[0], adapted))
        folder.remove_earlier()
    return [*notes, *describe(fit, len(samples), adapted)]


def run(call: Namespace) -> int:
    cv2.setNumThreads(0)  # The threads go to photos.
    lines = adapt(call.data, call.output, call.model or "lite", call.include_predicted, call.label)
    print(*lines, sep="\n")
    # A folder that is called "lite" would be taken for the shipped model.
    folder = f"./{call.output}" if str(call.output) in SHIPPED else str(call.output)
    print(f"To use it:\n  dermseg predict PHOTOS -o MASKS --model {shlex.quote(folder)}")
    return 0
