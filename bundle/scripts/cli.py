"""The command line's grammar. The work is in commands/."""

import argparse
import io
import json
import math
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from .errors import DermsegError, UsageError, first_cause
from .parts import parse_part
from .spec import SHIPPED, version

DATA = "a dataset: a folder as downloaded, images/ beside masks/, a MONAI datalist, or a CSV"
MODEL = "lite (the default), dsnet, a run folder or a model file"


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def length(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError
    return float(text)


def part(text: str) -> str:
    parse_part(text, "part")
    return text


def model(text: str) -> str | Path:
    if text in SHIPPED and Path(text, "model.pt").exists():
        raise argparse.ArgumentTypeError(f"{text} is both a shipped model and a run here; write ./{text} for the run")
    return text if text in SHIPPED else Path(text)


def page(text: str) -> Path:
    if not text.lower().endswith((".html", ".htm")):
        raise argparse.ArgumentTypeError(f"a report's name ends in .html, which {text} does not")
    return Path(text)


def setting(text: str) -> tuple[str, Any]:
    key, value = text.split("=", 1)
    try:
        return key, json.loads({"True": "true", "False": "false"}.get(value, value))
    except ValueError:
        return key, Path(value) if value.startswith(("$", "@", "%")) else value


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dermseg",
        description="Outlines the lesion in dermoscopy photos. For research, not diagnosis.",
        epilog="Exit status: 0 if all went well, 1 if some photos failed or a check found errors, 2 for a wrong call.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"dermseg {version()}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, data: bool = False, output: str | None = None) -> Any:
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if data:
            added.add_argument("data", type=Path, metavar="DATA", help=DATA)
        if output:
            added.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help=output)
        return added.add_argument

    add = command("predict", "write a mask for each photo, and lesions.csv", output="where to write; a rerun resumes")
    add("photos", type=Path, nargs="+", metavar="PHOTO_OR_FOLDER", help="folders are searched with their subfolders")
    add("--model", type=model, help=MODEL)
    add("--threads", type=count, metavar="N", help="cores to use (default: all)")
    add("--overlay", action="store_true", help="also save each photo with its outline")
    add("--crop", action="store_true", help="also save each lesion, cut out with a margin at full resolution")
    add("--probabilities", action="store_true", help="also save the probability maps")
    add("--dicom-seg", action="store_true", help="also save a DICOM Segmentation of each DICOM photo")
    add("--measure", action="store_true", help="add shape and colour measures to the table")
    add("--mm-per-pixel", type=length, metavar="MM", help="add measures in millimetres")
    add("--shard", type=part, metavar="K/N", help="do the K-th of N shares, counted from 1")
    add("--report", type=page, nargs="?", const=True, metavar="FILE.html", help="a gallery, least confident first")

    add = command("score", "score predicted masks against true ones, by the ISIC challenge's rules")
    add("predicted", type=Path, metavar="PREDICTED_DIR")
    add("truth", type=Path, metavar="TRUTH_DIR")
    add("--classes", type=Path, metavar="CSV", help="an ISIC, HAM10000 or PH2 table, or columns image and class")
    add("--json", action="store_true", help="print one JSON object")
    add("--report", type=page, metavar="FILE.html", help="write a page with tables, figures and a gallery")
    add("--photos", type=Path, metavar="DIR", help="the photos, for the report (default: those in TRUTH_DIR)")
    add("--missing", choices=("error", "empty", "skip"), default="error", help="what a missing prediction is")

    command("check", "list a dataset's splits, faults and repeated photos", data=True)

    add = command("train", "train a network with the bundle's train.yaml", True, "the run folder; a rerun resumes")
    add("--recipe", metavar="NAME", help="dsnet (the default), lite, teacher, dsnet-paper, msr-unet, unet or fcn8s")
    add("--epochs", type=count, metavar="N", help="passes over the photos (default: the recipe's)")
    add("--start-from", type=model, metavar="MODEL", help="begin with these weights: lite, dsnet or a run folder")
    add("--teacher", type=model, metavar="MODEL", help="also learn from this model's probabilities")
    add("--fold", type=part, metavar="K/N", help="validate on the K-th of N folds of the training photos")
    add("--loss", choices=("both", "cross-entropy", "iou"), help="default: both")
    add("--set", type=setting, action="append", default=[], metavar="KEY=VALUE", help="any setting of train.yaml")

    add = command("evaluate", "score a model with the bundle's evaluate.yaml", True, "for masks, tables and the report")
    add("--model", type=model, help=MODEL)
    splits = ("test", "validation", "val", "train", "held-out", "all")
    add("--split", choices=splits, help="default: the test split, else what the run held out, else all")
    add("--keep-seen", action="store_true", help="also score the photos that the model was trained on")

    add = command("compare", "train and score both papers' networks, beside their figures", True, "a rerun resumes")
    add("--epochs", type=count, metavar="N", help="for every run (default: each recipe's)")
    add("--only", action="append", default=[], metavar="NAME", help="a recipe, or RECIPE.LOSS; may be repeated")
    add("--set", type=setting, action="append", default=[], metavar="KEY=VALUE", help="any setting of train.yaml")

    add = command("practice", "draw a made-up dataset to try the commands on", output="a new folder")
    add("--count", type=count, default=60, metavar="N", help="default: 60")
    return parser


def limit_threads(call: argparse.Namespace) -> None:
    """These are read once, as NumPy and torch start. Predicting spends its threads on photos, not inside one."""
    if call.command == "predict":
        os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")


def main(arguments: Sequence[str] | None = None) -> int:
    call = build_parser().parse_args(arguments)
    limit_threads(call)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = import_module(f".commands.{call.command}", __package__).run(call)
        return status
    except KeyboardInterrupt:
        print("dermseg: interrupted; the same command goes on from here", file=sys.stderr)
        return 130
    except Exception as error:
        cause = first_cause(error, DermsegError) or first_cause(error, OSError)
        if not cause:
            raise
        print(f"dermseg: {cause}", file=sys.stderr)
        return 2 if isinstance(cause, UsageError) else 1
