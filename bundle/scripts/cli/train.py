import gc
from argparse import ArgumentParser, Namespace
from collections import UserString
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..errors import UsageError, require_extra
from .arguments import add_data, add_include_predicted, add_label, add_output, count, model, part
from .configs import add_settings, recipe_file, recipes, run_config


def add_arguments(parser: ArgumentParser) -> None:
    add_data(parser)
    add_output(parser, "the run folder; the same command resumes a stopped run")
    add = parser.add_argument
    known = ", ".join(recipes())
    add(
        "--recipe",
        metavar="NAME",
        help=f"the network and how to train it: {known} (default: as --start-from, or dsnet)",
    )
    add("--epochs", type=count, metavar="N", help="passes over the photos (default: the recipe's)")
    add("--start-from", type=model, metavar="MODEL", help="begin with these weights: lite, dsnet or a run folder")
    teacher = "also learn from this model's predictions; repeat it to use the mean of several models"
    add("--teacher", type=model, action="append", metavar="MODEL", help=teacher)
    add("--unlabelled", type=Path, metavar="PHOTOS", help="also learn from these photos; --teacher outlines them")
    folds = parser.add_mutually_exclusive_group().add_argument
    folds("--fold", type=part, metavar="K/N", help="validate on the K-th of N folds of the training photos")
    every = "cross-validate: train N models, and score each photo with the one that did not learn from it"
    folds("--folds", type=count, metavar="N", help=every)
    add("--loss", choices=("both", "cross-entropy", "iou"), help="the loss function (default: both, added)")
    add_label(parser)
    add_include_predicted(parser)
    add_settings(parser)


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


def train_folds(folds: int, overlays: Sequence[Path], settings: Mapping[str, Any]) -> None:
    from ..reports.evaluation import evaluate_folds
    from ..reports.scores import PAGE
    from ..workflow.data import class_name
    from ..workflow.run_folder import RunFolder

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
        label = class_name(settings.get("label"))
        card = evaluate_folds(settings["dataset_dir"], runs, scores, settings.get("include_predicted", False), label)
    print("== All folds", *card.all_notes(), card.text(), f"See {scores / PAGE}", sep="\n")
    print(f"--model {whole.folder} predicts with the mean of the {folds} models")
