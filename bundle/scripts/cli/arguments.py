"""The kinds of argument that several commands take."""

import argparse
import json
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..folds_and_shards import parse_part
from ..imaging.overlays import CROP_MARGIN
from ..storage.model_files import SHIPPED

DATA = "a dataset: a folder as downloaded, images/ beside masks/, a MONAI datalist, or a CSV"
MODEL = "lite (the default), dsnet, a folder that train or adapt wrote, or a model file"


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"give a whole number of 1 or more, not {text}")
    return int(text)


def length(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"give a number of millimetres above 0, such as 0.1, not {text}")


def probability(text: str) -> float:
    if not 0 < float(text) < 1:
        raise argparse.ArgumentTypeError(f"a threshold must be between 0 and 1, not {text}")
    return float(text)


def scale(text: str) -> float | Path:
    try:
        return Path(text) if Path(text).is_file() else length(text)
    except argparse.ArgumentTypeError:
        raise argparse.ArgumentTypeError(f"{text} is neither a number above 0 nor a file") from None


def part(text: str) -> str:
    parse_part(text, "part")
    return text


def model(text: str) -> str | Path:
    if text in SHIPPED and Path(text, "model.pt").exists():
        raise argparse.ArgumentTypeError(f"{text} is both a shipped model and a run here; write ./{text} for the run")
    return text if text in SHIPPED else Path(text)


def page(text: str) -> Path:
    if not text.lower().endswith((".html", ".htm")):
        raise argparse.ArgumentTypeError(f"a report's name must end in .html, not {text}")
    return Path(text)


def setting(text: str) -> tuple[str, Any]:
    key, value = text.split("=", 1)
    try:
        return key, json.loads({"True": "true", "False": "false"}.get(value, value))
    except ValueError:
        return key, Path(value) if value.startswith(("$", "@", "%")) else value


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help=DATA)


def add_output(parser: argparse.ArgumentParser, meaning: str) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help=meaning)


def add_models(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", type=model, action="append", help=f"{MODEL}; repeat it for an ensemble")


def add_wide(parser: argparse.ArgumentParser) -> None:
    meaning = "for photos of a back or a limb: every spot is a lesion, with a number of its own"
    parser.add_argument("--wide", action="store_true", help=meaning)
    meaning = "with --wide, the least diameter, such as 2mm or 12px; 0 lists every spot"
    parser.add_argument("--min-size", metavar="SIZE", help=meaning)


def add_include_predicted(parser: argparse.ArgumentParser) -> None:
    meaning = "also use the masks that dermseg predicted and nobody has reviewed"
    parser.add_argument("--include-predicted", action="store_true", help=meaning)


def add_label(parser: argparse.ArgumentParser) -> None:
    meaning = "the class to take as the lesion, where the masks have several: its name, or its value in the mask files"
    parser.add_argument("--label", metavar="NAME", help=meaning)


def add_scale(parser: argparse.ArgumentParser) -> None:
    meaning = "add measures in millimetres: one number, or a CSV with the columns image and mm_per_pixel"
    parser.add_argument("--mm-per-pixel", type=scale, metavar="MM_OR_CSV", help=meaning)
    meaning = "take each photo's scale from the ruler in it; MM is the length between the finest ticks, such as 0.1"
    parser.add_argument("--ruler", type=length, metavar="MM", help=meaning)


def add_pictures(parser: argparse.ArgumentParser) -> None:
    add_scale(parser)
    add = parser.add_argument
    add("--overlay", action="store_true", help="also save each photo with its outline")
    add("--crop", action="store_true", help="also save each lesion and its mask, cut out at full resolution")
    margin = f"the margin around a crop, as a share of the lesion's longer side (default: {CROP_MARGIN})"
    add("--crop-margin", type=float, default=CROP_MARGIN, metavar="SHARE", help=margin)
    add("--crop-square", action="store_true", help="make the crops square")
    add("--crop-size", type=count, metavar="PIXELS", help="make the crops square, with this side")
