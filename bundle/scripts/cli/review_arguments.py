"""The arguments of `review`."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

from ..review import LONGEST_NAME, USUAL_PORT
from .arguments import add_include_predicted, add_label, add_models, add_output, add_scale, add_wide


def port(text: str) -> int:
    if not 0 <= int(text) < 1 << 16:
        raise ValueError
    return int(text)


def name(text: str) -> str:
    if len(text) > LONGEST_NAME:
        raise ArgumentTypeError(f"a name has up to {LONGEST_NAME} characters")
    return text


def add_review_arguments(parser: ArgumentParser) -> None:
    add_output(parser, "the folder for the masks and your decisions; the same command continues where you stopped")
    add = parser.add_argument
    add("photos", type=Path, nargs="+", metavar="PHOTO_OR_FOLDER", help="folders are searched with their subfolders")
    add("--reviewer", type=name, metavar="NAME", help="recorded with each decision (default: your login name)")
    add("--port", type=port, metavar="N", help=f"on 127.0.0.1 (default: {USUAL_PORT}, or else a free one)")
    add("--no-browser", action="store_true", help="only print the link")
    existing = "check these existing masks, which are not changed; give it once for each reader to settle differences"
    add("--from", dest="sources", type=Path, action="append", default=[], metavar="MASKS", help=existing)
    add("--blind", action="store_true", help="make and show no prediction; the folder stays blind for good")
    add("--by-hand", action="store_true", help="with --blind: no clicks either, only the polygon and the brush")
    add_wide(parser)
    add_label(parser)
    add_include_predicted(parser)
    add_models(parser)
    add("--click-model", type=Path, metavar="RUN", help="a run of the recipe clicks, in place of the shipped network")
    add_scale(parser)
