"""The work of `dermseg evaluate`."""

from argparse import Namespace

import cv2

from ..evaluation import Evaluation, evaluate
from ..inference.segmenter import Segmenter
from ..reports.pages import PAGE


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
