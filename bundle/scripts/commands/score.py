"""The work of `dermseg score`."""

import json
import sys
from argparse import Namespace
from contextlib import ExitStack

import cv2

from ..datasets.photo_names import first_few
from ..reports.pages import PAGE
from ..reports.scores_report import ALWAYS_WRITTEN, check_report, write_report, write_scores
from ..scoring.mask_folders import Scoring, score_folders
from ..study.own_files import result_folder


def run(call: Namespace) -> int:
    cv2.setNumThreads(0)  # Each photo has its own thread already.
    scoring = Scoring(
        call.predicted,
        call.truth,
        call.baseline,
        call.table,
        call.by,
        call.photos,
        call.missing,
        call.label,
        call.include_predicted,
    )
    if call.report:
        check_report(call.report)
    with ExitStack() as held:
        folder = held.enter_context(result_folder(call.output, "score", ALWAYS_WRITTEN)) if call.output else None
        card = score_folders(scoring, fully=bool(call.output or call.report))
        for note in card.all_notes():
            print(f"note: {note}", file=sys.stderr)
        for error in first_few(card.errors):
            print(f"error: {error}", file=sys.stderr)
        print(json.dumps(card.summary()) if call.json else card.text())
        if folder:
            write_scores(folder, card, scoring)
            print(f"See {folder.path / PAGE}", file=sys.stderr if call.json else sys.stdout)
    if call.report:
        write_report(call.report, card, scoring)
    return 1 if card.errors else 0
