from argparse import ArgumentParser, Namespace

import cv2

from ..inference.segmenter import Segmenter
from ..reports.evaluation import Evaluation, evaluate
from ..reports.pages import PAGE
from .arguments import add_data, add_include_predicted, add_label, add_models, add_output, probability
from .score import add_breakdowns


def add_arguments(parser: ArgumentParser) -> None:
    add_data(parser)
    add_output(parser, "the folder for the predicted masks, the tables and the report")
    add_models(parser)
    add = parser.add_argument
    add(
        "--threshold",
        type=probability,
        metavar="T",
        help="the probability above which a pixel is lesion (default: the model's own)",
    )
    add(
        "--all-lesions",
        action="store_true",
        help="also keep smaller lesions, down to a fifth of the largest one's area",
    )
    splits = ("test", "validation", "val", "train", "held-out", "all")
    add(
        "--split",
        choices=splits,
        help="the photos to score (default: the test split, or else those that training held out, or else all)",
    )
    add("--keep-seen", action="store_true", help="also score the photos that the model was trained on")
    add_include_predicted(parser)
    add_label(parser)
    add_breakdowns(parser)


def run(call: Namespace) -> int:
    cv2.setNumThreads(0)  # Each photo has its own thread already.
    segmenter = Segmenter(call.model or "lite", threshold=call.threshold, all_lesions=call.all_lesions)
    with Evaluation(call.output, call.by, call.table) as evaluation:
        print(f"Model {segmenter.label}, on {segmenter.device}")
        card = evaluate(
            evaluation, call.data, segmenter, call.split, call.keep_seen, call.include_predicted, call.label
        )
    print(*card.all_notes(), card.text(), f"See {call.output / PAGE}", sep="\n")
    return 0
