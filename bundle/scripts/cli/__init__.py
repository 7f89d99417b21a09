"""The command line. It only parses: the work of each command is in `commands/`, and is imported when it is called."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from ..errors import DermsegError, UsageError, first_cause
from ..storage.model_files import version

COMMANDS = {
    "predict": "outline the lesion in each photo, and write the masks and lesions.csv",
    "review": "check each outline in the browser, and correct it with a click",
    "agree": "measure how well several readers' masks agree, and write their majority",
    "measure": "measure the size, shape and colour of lesions from their masks",
    "track": "compare each lesion's size between visits, in millimetres",
    "export": "write masks as PNG, COCO, labelme, CVAT, YOLO or GeoJSON",
    "check": "show how a dataset is read, and list its faults and repeated photos",
    "adapt": "fit a model to how loosely or tightly you draw, in seconds",
    "train": "train a network on your photos and masks",
    "evaluate": "run a model on a dataset, and score its masks",
    "score": "score predicted masks against true ones, by the ISIC challenge's rules",
    "compare": "reproduce two papers: DSNet (Hasan et al.) and a residual U-Net (Venkatesh et al.)",
    "onnx": "convert dsnet, or any .pt model, to an ONNX file that runs without torch",
    "practice": "draw a made-up dataset to try the commands on",
}
ARGUMENT_MODULES = {
    "predict_arguments": ("predict", "measure", "export"),
    "review_arguments": ("review",),
    "analysis_arguments": ("agree", "score", "evaluate", "track"),
    "dataset_arguments": ("check", "practice"),
    "training_arguments": ("train", "compare", "adapt", "onnx"),
}
# These work on several photos at once, each on one thread.
ONE_THREAD_A_PHOTO = ("predict", "review", "agree", "measure", "track", "export", "adapt", "score")
LONG_RUNNING = ("review", "train", "compare")
RESUMING = ("predict", *LONG_RUNNING)


def add_arguments(command: str, parser: argparse.ArgumentParser) -> None:
    module_name = next(name for name, commands in ARGUMENT_MODULES.items() if command in commands)
    module = import_module(f".{module_name}", __package__)
    getattr(module, f"add_{command}_arguments")(parser)


def build_parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dermseg",
        description="Outlines the lesion in dermoscopy and smartphone photos. For research, not diagnosis.",
        epilog="Exit status: 0 if all went well, 1 if some photos failed or a check found errors, 2 for a wrong call.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"dermseg {version()}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name == chosen:
            add_arguments(name, command)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if arguments is None else arguments
    chosen = words[0] if words else None
    if chosen in ONE_THREAD_A_PHOTO:  # Read once, as NumPy and torch start.
        os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")
    if chosen not in LONG_RUNNING:  # A full collection visits every row of a large dataset, and frees little.
        gc.set_threshold(*gc.get_threshold()[:2], 1000)
    call = build_parser(chosen).parse_args(words)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        command = import_module(f"..commands.{call.command}", __package__)
        status: int = command.run(call)
        return status
    except KeyboardInterrupt:
        advice = "; run the same command again to go on" if chosen in RESUMING else ""
        print(f"dermseg: interrupted{advice}", file=sys.stderr)
        return 130
    except Exception as error:
        cause = first_cause(error, DermsegError) or first_cause(error, OSError)
        if not cause:
            raise
        print(f"dermseg: {cause}", file=sys.stderr)
        return 2 if isinstance(cause, UsageError) else 1
