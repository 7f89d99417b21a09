import json
import sys
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from pathlib import Path

import cv2

from ..datasets.names import first_few
from ..reports.pages import PAGE
from ..reports.scores import ALWAYS_WRITTEN, check_report, write_report, write_scores
from ..scoring.folders import Scoring, score_folders
from ..study.files import result_folder
from .arguments import add_label, page


def add_breakdowns(parser: ArgumentParser) -> None:
    add = parser.add_argument
    table = "a table with a row for each photo and the column image, such as ISIC's; it may give classes and patients"
    add("--table", "--classes", type=Path, metavar="CSV", help=table)
    add(
        "--by",
        action="append",
        default=[],
        metavar="COLUMN",
        help="also give the scores for each value in this column, such as site; may be repeated",
    )


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("predicted", type=Path, metavar="PREDICTED", help="the masks to score: a folder, or a file of polygons")
    add("truth", type=Path, metavar="TRUTH", help="the true masks: a folder, a file of polygons, or a dataset")
    add(
        "--baseline", type=Path, metavar="OTHER_PREDICTED", help="other masks to compare PREDICTED with, photo by photo"
    )
    unreviewed = "if PREDICTED is partly reviewed, also score the masks that nobody has decided on"
    add("--include-predicted", action="store_true", help=unreviewed)
    add_label(parser)
    add_breakdowns(parser)
    add("--json", action="store_true", help="print the scores as JSON")
    add("-o", "--output", type=Path, metavar="DIR", help="write tables, figures and a report to this folder")
    add("--report", type=page, metavar="FILE.html", help="write only the report and its figures")
    add("--photos", type=Path, metavar="DIR", help="the photos, for the report (default: those in TRUTH)")
    add(
        "--missing",
        choices=("error", "empty", "skip"),
        default="error",
        help="if a true mask has no prediction: stop (the default), score an empty mask, or skip the photo",
    )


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
