import shlex
from argparse import ArgumentParser, Namespace

import cv2

from ..adaptation.adapt import adapt
from ..storage.models import SHIPPED
from .arguments import MODEL, add_data, add_include_predicted, add_label, add_output, model


def add_arguments(parser: ArgumentParser) -> None:
    add_data(parser)
    add_output(parser, "the folder for the adapted model")
    parser.add_argument("--model", type=model, help=MODEL)
    add_include_predicted(parser)
    add_label(parser)


def run(call: Namespace) -> int:
    cv2.setNumThreads(0)  # The threads go to photos.
    print(*adapt(call.data, call.output, call.model or "lite", call.include_predicted, call.label), sep="\n")
    folder = f"./{call.output}" if str(call.output) in SHIPPED else str(call.output)
    print(f"To use it:\n  dermseg predict PHOTOS -o MASKS --model {shlex.quote(folder)}")
    return 0
