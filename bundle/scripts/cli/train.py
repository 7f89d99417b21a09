from argparse import ArgumentParser, Namespace

from ..errors import require_extra
from .arguments import add_data, add_output, count, model, part, setting
from .configs import recipe_file, run_config


def add_arguments(parser: ArgumentParser) -> None:
    add_data(parser)
    add_output(parser, "the run folder; a rerun resumes")
    add = parser.add_argument
    add("--recipe", metavar="NAME", help="dsnet (the default), lite, teacher, dsnet-paper, msr-unet, unet or fcn8s")
    add("--epochs", type=count, metavar="N", help="passes over the photos (default: the recipe's)")
    add("--start-from", type=model, metavar="MODEL", help="begin with these weights: lite, dsnet or a run folder")
    add("--teacher", type=model, metavar="MODEL", help="also learn from this model's probabilities")
    add("--fold", type=part, metavar="K/N", help="validate on the K-th of N folds of the training photos")
    add("--loss", choices=("both", "cross-entropy", "iou"), help="default: both")
    add("--set", type=setting, action="append", default=[], metavar="KEY=VALUE", help="any setting of train.yaml")


def run(call: Namespace) -> int:
    recipe = call.recipe
    if call.start_from and not recipe:
        require_extra("train", "Training", "torch", "monai")
        from ..networks.weights import ModelFile

        recipe = ModelFile(call.start_from).spec.network
    options = {
        "dataset_dir": call.data,
        "output_dir": call.output,
        "epochs": call.epochs,
        "fold": call.fold,
        "loss_name": call.loss,
        "start_from": call.start_from,
        "teacher": call.teacher,
    }
    given = {key: value for key, value in options.items() if value is not None}
    run_config("train.yaml", [recipe_file(recipe)] if recipe else [], dict(call.set) | given)
    return 0
