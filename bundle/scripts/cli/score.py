import json
import sys
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from pathlib import Path

import cv2

from ..reports.scores import ALWAYS_WRITTEN, PAGE, write_report, write_scores
from ..scoring.folders import Scoring, score_folders
from ..storage.results import result_folder
from .arguments import page


def add_breakdowns(parser: ArgumentParser) -> None:
    add = parser.add_argument
    table = "classes, groups and other columns by photo: an ISIC, HAM10000 or PH2 table, or any with a column image"
    add("--table", "--classes", type=Path, metavar="CSV", help=table)
    add("--by", action="append", default=[], metavar="COLUMN", help="break the scores down by it; may be repeated")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("predicted", type=Path, metavar="PREDICTED", help="a folder of masks, or a file of polygons")
    add("truth", type=Path, metavar="TRUTH", help="the same, or a dataset")
    add("--baseline", type=Path, metavar="OTHER_PREDICTED", help="give the paired difference from these masks")
    add_breakdowns(parser)
    add("--json", action="store_true", help="print one JSON object")
    add("-o", "--output", type=Path, metavar="DIR", help="write the tables, figures and report that evaluate writes")
    add("--report", type=page, metavar="FILE.html", help="write the report and its figures alone")
    add("--photos", type=Path, metavar="DIR", help="the photos, for the report (default: those in TRUTH)")
    add("--missing", choices=("error", "empty", "skip"), default="error", help="what a missing prediction is")


def run(call: Namespace) -> int:
    cv2.setNumThreads(0)  # The threads go to photos.
    scoring = Scoring(call.predicted, call.truth, call.baseline, call.table, call.by, call.photos, call.missing)
    with ExitStack() as held:
        folder = held.enter_context(result_folder(call.output, "-scores", ALWAYS_WRITTEN)) if call.output else None
        card = score_folders(scoring, fully=bool(call.output or call.report))
        for note in card.notes:
            print(f"note: {note}", file=sys.stderr)
        print(json.dumps(card.summary()) if call.json else card.text())
        if folder:
            write_scores(folder, card, scoring)
            print(f"See {folder.path / PAGE}", file=sys.stderr if call.json else sys.stdout)
    if call.report:
        write_report(call.report, card, scoring)
    return 0
