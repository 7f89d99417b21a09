"""The arguments of `train`, `compare`, `adapt` and `onnx`."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

from ..commands.run_config import recipes
from .arguments import MODEL, add_data, add_include_predicted, add_label, add_output, count, model, part, setting


def add_settings(parser: ArgumentParser) -> None:
    add = parser.add_argument
    meaning = "change a setting of train.yaml, such as batch_size=16; may be repeated"
    add("--set", type=setting, action="append", default=[], metavar="KEY=VALUE", help=meaning)
    meaning = "a YAML or JSON file that replaces parts of train.yaml, such as the network or the loss; may be repeated"
    add("--config", type=Path, action="append", default=[], metavar="FILE", help=meaning)


def add_train_arguments(parser: ArgumentParser) -> None:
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


PAPERS = """The papers are Hasan et al., "DSNet: Automatic Dermoscopic Skin Lesion Segmentation" (arXiv 1907.04305), for
the recipes dsnet-paper, unet and fcn8s, and Venkatesh et al., "A Deep Residual Architecture for Skin Lesion
Segmentation" (2018), for msr-unet. Their figures are for ISIC-2017. Without a GPU, use --scale and --only."""


def share(text: str) -> float:
    if not 0 < float(text) <= 1:
        raise ArgumentTypeError(f"give a number above 0 and up to 1, such as 0.5, not {text}")
    return float(text)


def add_compare_arguments(parser: ArgumentParser) -> None:
    parser.epilog = PAPERS
    add_data(parser)
    add_output(parser, "the folder for the runs and the table; the same command resumes")
    add = parser.add_argument
    add("--epochs", type=count, metavar="N", help="passes over the photos, for every run (default: each recipe's own)")
    smaller = "train at this share of each recipe's height and width, such as 0.5; masks are scored at their own size"
    add("--scale", type=share, metavar="SHARE", help=smaller)
    only = "run only this recipe, such as unet, or a recipe with one loss, such as unet.iou; may be repeated"
    add("--only", action="append", default=[], metavar="NAME", help=only)
    add_settings(parser)


def add_adapt_arguments(parser: ArgumentParser) -> None:
    add_data(parser)
    add_output(parser, "the folder for the adapted model")
    parser.add_argument("--model", type=model, help=MODEL)
    add_include_predicted(parser)
    add_label(parser)


def add_onnx_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=model, metavar="MODEL", help="dsnet, a run folder, or a .pt file")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE.onnx", help="a new file")
