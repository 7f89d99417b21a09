"""The work of `dermseg train`."""

import gc
from argparse import Namespace
from collections import UserString
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..errors import UsageError, require_extra
from .run_config import recipe_file, recipes, run_config


def run(call: Namespace) -> int:
    require_extra("train", "Training", "torch", "monai", "ignite")
    recipe = call.recipe
    if call.start_from and not recipe:
        from ..networks.weights import ModelFile

        network = ModelFile(call.start_from).spec.network
        recipe = network if network in recipes() else None
    if call.folds and recipe == "clicks":
        raise UsageError("a click network outlines nothing by itself, so --folds cannot score it; use --fold K/N")
    options = {
        "dataset_dir": call.data,
        "output_dir": call.output,
        "epochs": call.epochs,
        "fold": call.fold,
        "loss_name": call.loss,
        "start_from": call.start_from,
        "teacher": call.teacher,
        "unlabelled": call.unlabelled,
        "label": call.label and UserString(call.label),  # MONAI would evaluate a string that starts with $, @ or %.
        "include_predicted": call.include_predicted,
    }
    settings = dict(call.set) | {key: value for key, value in options.items() if value}
    overlays = [recipe_file(recipe), *call.config] if recipe else call.config
    if call.folds:
        train_folds(call.folds, overlays, settings)
    else:
        run_config("train.yaml", overlays, settings)
    return 0


def is_usable_alone(run: Path) -> bool:
    from ..networks.weights import ModelFile

    return (run / "model.onnx").exists() or not ModelFile(run).spec.overlay


def train_folds(folds: int, overlays: Sequence[Path], settings: Mapping[str, Any]) -> None:
    from ..reports.scores_report import PAGE
    from ..workflow.data import class_name
    from ..workflow.run_folder import RunFolder
    from .evaluate import evaluate_folds

    if folds < 2:
        raise UsageError("--folds needs 2 or more folds")
    whole = RunFolder(settings["output_dir"])
    runs, scores = [whole.folder / f"fold-{number}" for number in range(1, folds + 1)], whole.folder / "evaluation"
    with whole.claimed({"folds": folds}):
        for number, folder in enumerate(runs, 1):
            print(f"== Fold {number} of {folds}")
            own = {"output_dir": folder, "fold": f"{number}/{folds}", "advice": None}
            run_config("train.yaml", overlays, {**settings, **own})
            gc.collect()  # Engines and handlers refer to each other, and hold the last fold's photos.
        if not all(is_usable_alone(run) for run in runs):
            print("The folds need their overlay, so score each with evaluate.yaml, that overlay and `--split held-out`")
            return
        label = class_name(settings.get("label"))
        card = evaluate_folds(settings["dataset_dir"], runs, scores, settings.get("include_predicted", False), label)
    print("== All folds", *card.all_notes(), card.text(), f"See {scores / PAGE}", sep="\n")
    print(f"--model {whole.folder} predicts with the mean of the {folds} models")
