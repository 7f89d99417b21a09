import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..scoring.folders import score_folders
from ..storage.files import write_bytes
from ..storage.journal import Journal
from .arguments import page


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("predicted", type=Path, metavar="PREDICTED_DIR")
    add("truth", type=Path, metavar="TRUTH_DIR")
    add("--classes", type=Path, metavar="CSV", help="an ISIC, HAM10000 or PH2 table, or columns image and class")
    add("--json", action="store_true", help="print one JSON object")
    add("--report", type=page, metavar="FILE.html", help="write a page with tables, figures and a gallery")
    add("--photos", type=Path, metavar="DIR", help="the photos, for the report (default: those in TRUTH_DIR)")
    add("--missing", choices=("error", "empty", "skip"), default="error", help="what a missing prediction is")


def run(call: Namespace) -> int:
    card = score_folders(call.predicted, call.truth, call.classes, call.missing, bool(call.report), call.photos)
    for note in card.notes:
        print(f"note: {note}", file=sys.stderr)
    print(json.dumps(card.summary()) if call.json else card.text())
    if call.report:
        from ..reports.report import scores_page

        page, figures = scores_page(card)
        Journal(call.report.with_name(f"{call.report.stem}_figures")).write(figures)
        write_bytes(call.report, page)
    return 0
