from argparse import ArgumentParser, Namespace

from .arguments import MODEL, add_data, add_output, model
from .configs import run_config


def add_arguments(parser: ArgumentParser) -> None:
    add_data(parser)
    add_output(parser, "for masks, tables and the report")
    add = parser.add_argument
    add("--model", type=model, help=MODEL)
    splits = ("test", "validation", "val", "train", "held-out", "all")
    add("--split", choices=splits, help="default: the test split, else what the run held out, else all")
    add("--keep-seen", action="store_true", help="also score the photos that the model was trained on")


def run(call: Namespace) -> int:
    options = {"dataset_dir": call.data, "output_dir": call.output, "model": call.model or "lite"}
    run_config("evaluate.yaml", [], {**options, "split": call.split, "keep_seen": call.keep_seen})
    return 0
