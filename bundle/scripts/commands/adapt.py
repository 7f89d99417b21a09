"""The work of `dermseg adapt`."""

import shlex
from argparse import Namespace

import cv2

from ..adaptation.adapted_model import adapt
from ..storage.model_files import SHIPPED


def run(call: Namespace) -> int:
    cv2.setNumThreads(0)  # The threads go to photos.
    print(*adapt(call.data, call.output, call.model or "lite", call.include_predicted, call.label), sep="\n")
    folder = f"./{call.output}" if str(call.output) in SHIPPED else str(call.output)
    print(f"To use it:\n  dermseg predict PHOTOS -o MASKS --model {shlex.quote(folder)}")
    return 0
